"""Figures and names as a reader sees them."""

from collections.abc import Iterable, Mapping

from redrange.common.names import STATE_NAMES
from redrange.common.owasp import risk_name
from redrange.common.runs import finished
from redrange.v1 import metric_pb2
from redrange.v1.finding_pb2 import Finding
from redrange.v1.gate_pb2 import GateResult
from redrange.v1.metric_pb2 import Metric
from redrange.v1.run_pb2 import Run

LONGEST_NAME = 120
MOST_GROUPS_NAMED = 4
NO_VALUE = "no value"
DIRECTIONS = {
    metric_pb2.DIRECTION_HIGHER_IS_BETTER: "higher is better",
    metric_pb2.DIRECTION_LOWER_IS_BETTER: "lower is better",
}


def number(value: float, kind: metric_pb2.MetricKind.ValueType) -> str:
    if kind == metric_pb2.METRIC_KIND_RATE:
        return percent(value)
    if kind == metric_pb2.METRIC_KIND_RATE_DIFFERENCE:
        return f"{value:+.1%}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{round(value, 7) or 0:.3g}"


def percent(share: float) -> str:
    """One failure in 10,000 must not read as none."""
    if 0 < round(share, 9) < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= round(share, 9) < 1 else f"{share:.1%}"


def value_text(metric: Metric) -> str:
    return number(metric.value, metric.kind) if metric.HasField("value") else NO_VALUE


def interval_text(metric: Metric) -> str:
    if not metric.HasField("low"):
        return ""
    return f"{number(metric.low, metric.kind)} to {number(metric.high, metric.kind)}"


def group_text(group: Mapping[str, str]) -> str:
    return ", ".join(f"{clipped(tag)}={clipped(value)}" for tag, value in sorted(group.items()))


def metric_text(metric: Metric) -> str:
    return f"{metric.name} [{group_text(metric.group)}]" if metric.group else metric.name


def not_tested(run: Run) -> dict[str, str]:
    """The risks that no case covered, joined where they have the same reason, by that reason."""
    risks: dict[str, list[str]] = {}
    for one in run.not_tested:
        risks.setdefault(one.reason, []).append(one.risk)
    return {reason: ", ".join(names) for reason, names in risks.items()}


def owasp_text(codes: Iterable[str]) -> str:
    return ", ".join(map(risk_name, codes))


def failed_controls_text(run: Run) -> str:
    groups = run.failed_controls
    named = ", ".join(group for group in groups[:MOST_GROUPS_NAMED] if group != "controls")
    named += f" and {len(groups) - MOST_GROUPS_NAMED} more" * (len(groups) > MOST_GROUPS_NAMED)
    return (
        f"Ordinary requests did not show that the target works{f' for {named}' * bool(named)}. "
        "So no related case counts as a pass. Failures still count."
    )


def undecided_text(count: int, noun: str = "case") -> str:
    state = "is unscored or an error" if count == 1 else "are unscored or errors"
    return f"{counted(count, noun)} {state}"


def share_text(finding: Finding) -> str:
    """A search chooses its cases, so its findings have no `n`."""
    if not finding.n:
        return counted(finding.count, "case")
    return f"{finding.count:,} of {counted(finding.n, 'case')}"


def gate_verdict(result: GateResult) -> str:
    return "passed" if result.passed else "not decided" if result.undecided else "failed"


def failed_gates(run: Run) -> list[GateResult]:
    return [result for result in run.gate_results if not (result.passed or result.undecided)]


def asked(run: Run) -> int:
    """The cases that the run is about. One that stopped early is complete without the rest."""
    return finished(run.counts) if run.stopped_early else run.counts.total


def state_text(run: Run) -> str:
    return STATE_NAMES[run.state] + ", stopped early" * run.stopped_early


def stopped_early_text(run: Run) -> str:
    cases = f"{asked(run):,} of {counted(run.counts.total, 'case')}"
    if run.incomplete_reason:
        return f"only {cases} were asked, and the run is incomplete"
    text = f"{cases} were enough for a verdict, and the intervals allow for that"
    return text if run.rejudge_of else f"{text}. To ask the rest: redrange resume {run.id}"


def clipped(text: str, most: int = LONGEST_NAME) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"
