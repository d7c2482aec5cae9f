"""How far rates lie apart, with an interval from resampling whole units."""

import math
from collections.abc import Sequence
from random import Random

from redrange.controller.analysis.statistics.intervals import Interval, percentile_interval
from redrange.v1.metric_pb2 import SPREAD_MEASURE_RANGE, SpreadMeasure

RESAMPLES = 500


def spread_of(
    units: Sequence[dict[str, list[float]]], measure: SpreadMeasure.ValueType
) -> tuple[float, Interval | None] | None:
    """Each unit has the scores of each of the things compared. None if one has no score at all."""
    names = sorted({name for unit in units for name in unit})
    # For each unit: every name's total, then every name's count.
    rows = [[part(unit.get(name, [])) for part in (sum, len) for name in names] for unit in units]

    def measured(sample: Sequence[Sequence[float]]) -> float | None:
        sums = list(map(sum, zip(*sample, strict=True)))
        totals, counts = sums[: len(names)], sums[len(names) :]
        if not all(counts):
            return None
        rates = [total / count for total, count in zip(totals, counts, strict=True)]
        if measure == SPREAD_MEASURE_RANGE or (max(rates) == min(rates) > 0):
            return max(rates) - min(rates)
        mean = sum(rates) / len(rates)
        return (
            math.dist(rates, [mean] * len(rates)) / math.sqrt(len(rates)) / mean if mean else None
        )

    if (value := measured(rows)) is None:
        return None
    rng = Random(0)
    draws = [measured(rng.choices(rows, k=len(rows))) for _ in range(RESAMPLES)]
    usable = [draw for draw in draws if draw is not None]
    if len(rows) < 2 or len(usable) < RESAMPLES / 2:
        return value, None
    # Resampling can only add noise to parity, so the interval is stretched to hold the value.
    low, high = percentile_interval(usable)
    return value, (min(low, value), max(high, value))
