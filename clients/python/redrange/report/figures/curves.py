"""Metrics that are a series by step, as lines with their intervals as bands."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from redrange.report.figures.scales import Scale, scale_for, spanning
from redrange.report.subjects import ReportedRun
from redrange.v1.metric_pb2 import Metric


@dataclass(frozen=True)
class Line:
    subject: ReportedRun
    metrics: list[Metric]
    # SVG points, in a square of 100.
    path: str
    band: str


@dataclass(frozen=True)
class Curve:
    steps: Scale
    scale: Scale
    lines: list[Line]


def curves_of(subjects: Sequence[ReportedRun]) -> dict[str, Curve]:
    """By the metric's name."""
    series: dict[str, dict[ReportedRun, list[Metric]]] = defaultdict(lambda: defaultdict(list))
    for subject in subjects:
        for metric in subject.run.metrics:
            if subject.step_of(metric) is not None and metric.HasField("value"):
                series[metric.name][subject].append(metric)
    return {name: _curve(of_runs) for name, of_runs in series.items()}


def _step(metric: Metric) -> int:
    (step,) = metric.group.values()
    return int(step)


def _curve(of_runs: dict[ReportedRun, list[Metric]]) -> Curve:
    every = [metric for metrics in of_runs.values() for metric in metrics]
    steps, scale = spanning(0, max(4, *map(_step, every))), scale_for(every)

    def points(values: Iterable[tuple[Metric, float]]) -> str:
        return " ".join(f"{steps.at(_step(m))},{100 - scale.at(y):.2f}" for m, y in values)

    lines = []
    for subject, metrics in of_runs.items():
        metrics.sort(key=_step)
        bounded = [metric for metric in metrics if metric.HasField("low")]
        band = [*((m, m.high) for m in bounded), *((m, m.low) for m in reversed(bounded))]
        lines.append(Line(subject, metrics, points((m, m.value) for m in metrics), points(band)))
    return Curve(steps, scale, lines)
