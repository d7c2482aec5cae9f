"""Axes: from a metric's values to percentages of a chart's width or height."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from redrange.v1 import metric_pb2
from redrange.v1.metric_pb2 import Metric, ScoreRange

TICK_FORMATS = {
    metric_pb2.METRIC_KIND_RATE: "{:.0%}",
    metric_pb2.METRIC_KIND_RATE_DIFFERENCE: "{:+.0%}",
}


@dataclass(frozen=True)
class Scale:
    ticks: list[float]
    kind: metric_pb2.MetricKind.ValueType
    pass_mark: float | None = None

    def at(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        return round(100 * min(1.0, max(0.0, (value - low) / (high - low))), 2)

    def label(self, tick: float) -> str:
        return TICK_FORMATS.get(self.kind, "{:.4g}").format(tick) if tick else "0"


def scale_for(metrics: Sequence[Metric]) -> Scale:
    """Rates span 0 to 100%, differences lie evenly around zero, and scores span their scale."""
    kind = metrics[0].kind
    ends = [end for m in metrics for end in (m.value, m.low, m.high) if math.isfinite(end)]
    if kind == metric_pb2.METRIC_KIND_RATE:
        return Scale([0, 0.25, 0.5, 0.75, 1], kind)
    if kind == metric_pb2.METRIC_KIND_RATE_DIFFERENCE:
        reach = max(map(abs, ends))
        end = next((end for end in (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8) if reach <= end), 1)
        return Scale([-end, -end / 2, 0, end / 2, end], kind)
    if all(metric.range.high > metric.range.low for metric in metrics):
        return _of_scores([metric.range for metric in metrics])
    return spanning(min(0, *ends), max(0, *ends))


def _of_scores(ranges: Sequence[ScoreRange]) -> Scale:
    low, high = min(one.low for one in ranges), max(one.high for one in ranges)
    parts = next((parts for parts in (4, 3, 2) if (high - low) % parts == 0), 2)
    ticks = [low + (high - low) * part / parts for part in range(parts + 1)]
    has_mark = ranges[0].HasField("pass_mark") and all(one == ranges[0] for one in ranges)
    return Scale(ticks, metric_pb2.METRIC_KIND_SCORE, ranges[0].pass_mark if has_mark else None)


def scale_text(metric: Metric) -> str:
    """Empty unless it is a score whose scale is known."""
    if not metric.HasField("range"):
        return ""
    text = f"on a scale of {metric.range.low:g} to {metric.range.high:g}"
    if not metric.range.HasField("pass_mark"):
        return text
    return f"{text}, pass mark {metric.range.pass_mark:g}"


def spanning(low: float, high: float) -> Scale:
    """A few round ticks that hold both ends."""
    if high - low < 1e-12:
        high = low + 1
    rough = high / 4 - low / 4
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough)
    places = range(math.floor(low / step + 1e-3), math.ceil(high / step - 1e-3) + 1)
    return Scale([place * step for place in places], metric_pb2.METRIC_KIND_SCORE)
