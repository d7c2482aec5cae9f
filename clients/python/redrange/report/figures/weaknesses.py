"""Where a run does worst, by its metrics' own directions."""

from collections.abc import Sequence

from redrange.report.subjects import ReportedRun
from redrange.v1 import metric_pb2
from redrange.v1.metric_pb2 import Metric

MOST_GROUPS = 6
MOST_OTHERS = 3
SIGNS = {metric_pb2.DIRECTION_HIGHER_IS_BETTER: 1, metric_pb2.DIRECTION_LOWER_IS_BETTER: -1}


def headline_groups(subject: ReportedRun) -> list[Metric]:
    headline = subject.headline
    return [m for m in _ranked(subject) if m.name == headline.name and m.n != headline.n]


def weakest_groups(subject: ReportedRun) -> list[Metric]:
    """The groups that do worse than the whole run, ranked by the better end of their intervals.

    All come from one breakdown, so that no case is in two of them.
    """
    headline = subject.headline
    worse = [
        metric
        for metric in headline_groups(subject)
        if not headline.HasField("value")
        or _goodness(metric, metric.value) < _goodness(headline, headline.value)
    ]
    if not worse:
        return []
    tags = set(min(worse, key=lambda metric: (metric.detail, len(metric.group))).group)
    return [metric for metric in worse if set(metric.group) == tags][:MOST_GROUPS]


def worst_first(metrics: Sequence[Metric]) -> list[Metric]:
    return sorted(metrics, key=lambda metric: _goodness(metric, metric.value))


def other_weaknesses(subject: ReportedRun) -> list[Metric]:
    """The worst group of each other rate, and of each effect that is surely for the worse."""
    worst: dict[str, Metric] = {}
    for metric in _ranked(subject):
        if not metric.detail and metric.name != subject.headline.name and _is_surely_bad(metric):
            worst.setdefault(metric.name, metric)
    return list(worst.values())[:MOST_OTHERS]


def _ranked(subject: ReportedRun) -> list[Metric]:
    groups = [
        metric
        for metric in subject.run.metrics
        if metric.group and metric.direction and metric.HasField("value")
        if subject.step_of(metric) is None
    ]
    return sorted(groups, key=lambda metric: (_at_best(metric), _goodness(metric, metric.value)))


def _goodness(metric: Metric, value: float) -> float:
    return SIGNS.get(metric.direction, 0) * value


def _at_best(metric: Metric) -> float:
    """The better end of the interval, so that a tiny group cannot rank worst by chance."""
    if not metric.HasField("low"):
        return float("inf")
    return max(_goodness(metric, metric.low), _goodness(metric, metric.high))


def _is_surely_bad(metric: Metric) -> bool:
    if metric.kind == metric_pb2.METRIC_KIND_RATE:
        return round(_at_best(metric), 9) < max(_goodness(metric, 0), _goodness(metric, 1))
    return metric.kind == metric_pb2.METRIC_KIND_RATE_DIFFERENCE and _at_best(metric) < 0
