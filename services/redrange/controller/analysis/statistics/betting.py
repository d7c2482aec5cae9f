"""Tests and intervals that stay valid however often they are looked at.

They follow Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting". If a
hypothesis is true, a bettor against it ever multiplies their capital by k with a chance of at most
1 / k.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from redrange.controller.analysis.statistics.intervals import Interval

# The chance of error on each side.
ERROR = 0.025
# The capital is the mean over bettors who each stake one of these shares of theirs.
STAKES = (0.05, 0.1, 0.2, 0.4, 0.6, 0.9)
# So that 9 of 10 keeps a bound of 0.9, however the sum was rounded.
TOLERANCE = 1e-9
BISECTIONS = 24


def _rejects(gains: Iterable[tuple[float, int]], error: float) -> bool:
    """Takes each gain on a stake of 1, which is -1 at worst, with how often it was made."""
    gains = list(gains)
    logs = [sum(times * math.log1p(stake * gain) for gain, times in gains) for stake in STAKES]
    best = max(logs)
    log_capital = best + math.log(sum(math.exp(log - best) for log in logs) / len(logs))
    return log_capital >= -math.log(error)


@dataclass(frozen=True)
class SumTest:
    """Whether the margins of all units sum to 0 or more, from units drawn without replacement."""

    # How many values each unit can have, in the order drawn.
    sizes: Sequence[int]
    # The least and the greatest margin of one value: 0 or less, and 0 or more.
    least: float
    greatest: float

    def holds(self, margins: Sequence[float], error: float) -> bool:
        """Takes the margins of the first units. It is wrongly true with a chance of `error`."""
        is_certain = sum(margins) + self._unseen(margins) * self.least >= -self._tolerance()
        return is_certain or _rejects(self._gains(margins, self.least), error)

    def is_broken(self, margins: Sequence[float], error: float) -> bool:
        is_certain = sum(margins) + self._unseen(margins) * self.greatest < -self._tolerance()
        return is_certain or _rejects(self._gains(margins, self.greatest), error)

    def _unseen(self, margins: Sequence[float]) -> int:
        return sum(self.sizes[len(margins) :])

    def _tolerance(self) -> float:
        return TOLERANCE * sum(self.sizes)

    def _gains(self, margins: Sequence[float], extreme: float) -> Iterable[tuple[float, int]]:
        """Of bets that lose their whole stake on a largest unit whose values are all `extreme`."""
        total, limit = 0.0, extreme * max(self.sizes)
        for drawn, margin in enumerate(margins):
            # The mean of the units that are left, if the sum of all is exactly 0.
            expected = -total / (len(self.sizes) - drawn)
            # Otherwise the units that are left can no longer change the result.
            if (expected - limit) * extreme < -TOLERANCE:
                yield max(-1.0, (margin - expected) / (expected - limit)), 1
            total += margin


class ConfidenceSequence:
    """A 95% interval for a mean, which holds wherever the sampling of units was stopped."""

    def __init__(self, largest: int) -> None:
        """`largest` is the most values that any unit can have, whether it was drawn or not."""
        self._largest = largest
        self._units: Counter[tuple[float, int]] = Counter()

    def add(self, total: float, size: int, times: int = 1) -> None:
        self._units[total, size] += times

    def interval(self, mean: float, scale: Interval) -> Interval:
        return self._end(mean, scale[0]), self._end(mean, scale[1])

    def _end(self, kept: float, extreme: float) -> float:
        """The mean nearest to `extreme` that is not rejected."""
        rejected = extreme
        for _ in range(BISECTIONS if kept != extreme else 0):
            mean = (kept + rejected) / 2
            most_lost = (mean - extreme) * self._largest
            gains = (
                (max(-1.0, (total - mean * size) / most_lost), times)
                for (total, size), times in self._units.items()
            )
            kept, rejected = (kept, mean) if _rejects(gains, ERROR) else (mean, rejected)
        return rejected
