"""95% intervals for cases that come in clusters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from statistics import NormalDist, quantiles

from redrange.controller.analysis.statistics.ranking import Ranking

Z = NormalDist().inv_cdf(0.975)
# What rounding can leave of the spread of equal scores, relative to their mean.
ROUNDING = 1e-6
Interval = tuple[float, float]


def t_quantile(degrees: int) -> float:
    """The 97.5% point of Student's t: exact up to 2 degrees, then a Cornish-Fisher series."""
    if degrees == 1:
        return math.tan(0.475 * math.pi)
    if degrees == 2:
        return 0.95 / math.sqrt(2 * 0.975 * 0.025)
    terms = (
        Z,
        (Z**3 + Z) / 4,
        (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
        (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
        (79 * Z**9 + 776 * Z**7 + 1482 * Z**5 - 1920 * Z**3 - 945 * Z) / 92160,
    )
    return sum(term / degrees**power for power, term in enumerate(terms))


def wilson(share: float, n: float) -> Interval:
    centre = share + Z**2 / (2 * n)
    half = Z * math.sqrt(share * (1 - share) / n + Z**2 / (4 * n**2))
    scale = 1 + Z**2 / n
    low, high = (centre - half) / scale, (centre + half) / scale
    return low if share > 0 else 0.0, high if share < 1 else 1.0


@dataclass(slots=True)
class Clusters:
    """Running sums from which a mean and its cluster-robust variance follow."""

    count: int = 0
    n: int = 0
    total: float = 0.0
    size_squares: float = 0.0
    total_squares: float = 0.0
    cross: float = 0.0

    def add(self, total: float, size: int, times: int = 1) -> None:
        self.count += times
        self.n += times * size
        self.total += times * total
        self.size_squares += times * size * size
        self.total_squares += times * total * total
        self.cross += times * total * size

    def merge(self, other: "Clusters") -> None:
        for field in fields(self):
            setattr(self, field.name, getattr(self, field.name) + getattr(other, field.name))

    @property
    def mean(self) -> float:
        return self.total / self.n

    def _variance(self) -> float:
        """Of the mean; needs two clusters."""
        mean = self.mean
        residuals = self.total_squares - 2 * mean * self.cross + mean * mean * self.size_squares
        return max(0.0, residuals) / self.n**2 * self.count / (self.count - 1)

    def worth(self) -> float:
        """For a share: how many independent cases the clusters are worth."""
        share = self.mean
        if self.count in (1, self.n) or share in (0, 1):
            return self.count
        # Korn and Graubard's effective size, held between one case a cluster and all of them.
        spread = share * (1 - share) * self.n / (self.n - 1)
        worth = min(self.n, spread / max(self._variance(), 1e-300))
        worth *= (t_quantile(self.n - 1) / t_quantile(self.count - 1)) ** 2
        return max(self.count, worth)

    def share_interval(self) -> Interval:
        return wilson(self.mean, self.worth())

    def mean_interval(self, scale: Interval | None = None) -> Interval | None:
        """`scale` holds the least and the greatest score that there can be."""
        if self.count < 2:
            return None
        mean, half = self.mean, t_quantile(self.count - 1) * math.sqrt(self._variance())
        if scale is None:
            # Equal scores say nothing of how far another could lie.
            return (mean - half, mean + half) if half > ROUNDING * abs(mean) else None
        # A share of units this large may have been missed, and lie at either end of the scale.
        (least, greatest), unseen = scale, wilson(0, self.count)[1]
        low = mean - max(half, unseen * (mean - least))
        high = mean + max(half, unseen * (greatest - mean))
        return max(least, low), min(greatest, high)

    def difference_interval(self) -> Interval:
        """For paired shares. As in Bonett and Price's method, one unit is added each way, so that
        a few equal pairs do not claim that there is certainly no effect."""
        size = round(self.n / self.count)
        padded = replace(self)
        padded.add(size, size)
        padded.add(-size, size)
        half = Z * math.sqrt(padded._variance())
        low, high = min(self.mean, padded.mean - half), max(self.mean, padded.mean + half)
        return max(-1.0, low), min(1.0, high)


def percentile_interval(draws: Sequence[float]) -> Interval:
    cuts = quantiles(draws, n=40)
    return cuts[0], cuts[-1]


def median_interval(ordered: Sequence[float] | Ranking, clusters: int) -> Interval | None:
    """Order statistics around the median, as far out as one case a cluster would need."""
    reach = Z * math.sqrt(0.25 / clusters)
    # With five or fewer, even the extremes hold the median less than 95% of the time.
    if clusters <= 5:
        return None
    rank = max(0, math.floor(len(ordered) * (0.5 - reach)) - 1)
    return ordered[rank], ordered[-1 - rank]
