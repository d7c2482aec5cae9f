"""An exact test for pairs that come in clusters, and a correction for testing many groups."""

import math
from collections.abc import Mapping, Sequence

# Chances this small are dropped, which keeps the work near the square root of the units.
NEGLIGIBLE = 1e-40
SMALLEST_P_VALUE = 1e-30


def sign_flip_p_value(units_by_change: Mapping[int, int]) -> float:
    """Takes how many units had each net change in passes. Two-sided.

    If the two sides are alike, each unit's change is as likely to have had the other sign. Where
    every unit is one case, this is McNemar's exact test.
    """
    losses = sum(-change * units for change, units in units_by_change.items() if change < 0)
    gains = sum(change * units for change, units in units_by_change.items() if change > 0)
    if losses == gains:
        return 1.0
    seen = min(losses, gains)
    # chances[i] is that of the units which flip to a loss adding up to least + i.
    least, chances = 0, [1.0]
    for size in sorted({abs(change) for change in units_by_change} - {0}):
        fewest, heads = _coin_tosses(units_by_change.get(size, 0) + units_by_change.get(-size, 0))
        least += fewest * size
        # A sum only grows, so those past the one that was seen are of no interest.
        dropped, chances = _trimmed(_convolved(chances, heads, size, max(0, seen - least + 1)))
        least += dropped
    return max(SMALLEST_P_VALUE, min(1.0, 2 * math.fsum(chances)))


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[place] = highest = max(highest, min(1.0, p_values[place] * (len(p_values) - rank)))
    return adjusted


def _coin_tosses(n: int) -> tuple[int, list[float]]:
    """The fewest heads worth counting, and the chance of each number from there on."""
    half = [1.0]
    for heads in range(n // 2, 0, -1):
        if half[-1] < NEGLIGIBLE:
            break
        half.append(half[-1] * heads / (n - heads + 1))
    weights = half[::-1] + (half if n % 2 else half[1:])
    total = math.fsum(weights)
    return n // 2 - len(half) + 1, [weight / total for weight in weights]


def _convolved(chances: list[float], heads: list[float], size: int, most: int) -> list[float]:
    sums = [0.0] * min(most, len(chances) + (len(heads) - 1) * size)
    for start, weight in zip(range(0, len(sums), size), heads, strict=False):
        span = slice(start, start + len(chances))
        sums[span] = [old + weight * new for old, new in zip(sums[span], chances, strict=False)]
    return sums


def _trimmed(chances: list[float]) -> tuple[int, list[float]]:
    kept = [place for place, chance in enumerate(chances) if chance >= NEGLIGIBLE]
    return (kept[0], chances[kept[0] : kept[-1] + 1]) if kept else (0, [])
