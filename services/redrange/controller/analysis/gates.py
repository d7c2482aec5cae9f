"""Checks a run's results against its gates, assuming the worst of cases with no verdict."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from operator import attrgetter

from redrange.common.names import gate_name
from redrange.common.runs import lacks_evidence
from redrange.controller.analysis.findings.gate import check_severity, severity_gate
from redrange.controller.analysis.metrics import compute_metrics
from redrange.controller.analysis.tallies import ShareRule
from redrange.controller.store.totals import Judged, Totals
from redrange.runtime.errors import InvalidInput, quoted
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS, Verdict
from redrange.v1.gate_pb2 import Gate, GateResult
from redrange.v1.metric_pb2 import METRIC_KIND_SCORE, Metric, MetricSpec, Share
from redrange.v1.run_pb2 import RUN_STATE_DONE, Run

PASS_RATE = MetricSpec(name="pass_rate", share=Share(outcomes=[OUTCOME_PASS]))
GATED = "gated"
# So that 9 of 10 keeps a bound of 0.9, however the sum was rounded.
TOLERANCE = 1e-9


class NothingToGate(Exception):
    """The run has no such metric or group."""


def gated_metric(run: Run, gate: Gate) -> MetricSpec:
    """The metric for just the gate's group. Raises NothingToGate or InvalidInput."""
    specs = [spec for spec in [*run.metric_specs, PASS_RATE] if spec.name == gate.metric]
    if not specs:
        names = ", ".join(dict.fromkeys(spec.name for spec in [PASS_RATE, *run.metric_specs]))
        raise NothingToGate(f"no metric {quoted(gate.metric)} to gate; the metrics are {names}")
    spec = copy(min(specs, key=lambda spec: len(set(spec.group_by) - gate.group.keys())))
    if not gate.WhichOneof("bound"):
        raise InvalidInput(f"the gate on {gate.metric} needs at_least or at_most")
    bound = gate.at_least or gate.at_most
    if spec.HasField("share") and not 0 <= bound <= 1:
        raise InvalidInput(f"{gate.metric} is a rate from 0 to 1, so {bound:g} is no bound for it")
    # A paired difference needs its baseline's cases too, so its own variant is picked out later.
    spec.filter.update({tag: v for tag, v in gate.group.items() if tag != spec.paired.variant})
    return spec


def check_gates(run: Run, totals: Totals) -> list[GateResult]:
    """Reads the run's findings, so it has to be summarised first."""
    gates = [*run.spec.gates, *([severity_gate(run)] if run.spec.fail_on else [])]
    if run.state != RUN_STATE_DONE:
        return [GateResult(gate=gate, reason="the run is not done") for gate in gates]
    if lacks_evidence(run):
        reason = "the target was not working for part of the run"
        return [GateResult(gate=gate, reason=reason) for gate in gates]
    results = [_result(g, gated_metric(run, g), totals.judged(run)) for g in run.spec.gates]
    return [*results, check_severity(run)] if run.spec.fail_on else results


def _result(gate: Gate, spec: MetricSpec, judged: Iterable[Judged]) -> GateResult:
    wants_high = gate.HasField("at_least")
    worse = min if wants_high != spec.complement else max
    if value_of := _value_in_the_worst_case(spec, worse):
        judged = _worst_of_each_case(judged, value_of, worse)
    metrics = [
        metric
        for metric in compute_metrics([spec], judged)
        if all(metric.group.get(tag, value) == value for tag, value in gate.group.items())
    ]
    name = gate_name(gate)
    if not metrics or not all(metric.HasField("value") for metric in metrics):
        return GateResult(gate=gate, reason=f"{name} has no value")
    # Where the metric exists only by group, every group must keep the bound.
    worst: Metric = (min if wants_high else max)(metrics, key=attrgetter("value"))
    if without_verdict := sum(metric.unscored + metric.errors for metric in metrics):
        reason = f"{name} has no worst case, as {without_verdict} cases are unscored or errors"
        return GateResult(gate=gate, reason=reason)
    bound = gate.at_least if wants_high else gate.at_most
    passed = (worst.value - bound) * (1 if wants_high else -1) >= -TOLERANCE
    style = ".4g" if worst.kind == METRIC_KIND_SCORE else ".2%"
    wanted = f"{'at least' if wants_high else 'at most'} {bound:{style}}"
    reason = f"{name} is {worst.value:{style}} in the worst case, and must be {wanted}"
    return GateResult(gate=gate, passed=passed, value=worst.value, reason=reason)


ValueOf = Callable[[Verdict], float | None]
Worse = Callable[[Iterable[float]], float]


def _value_in_the_worst_case(spec: MetricSpec, worse: Worse) -> ValueOf | None:
    """What each verdict is to count as; the spec is changed to read that. None if unknown."""
    rule: ValueOf
    if spec.HasField("share"):
        rule, worst = ShareRule(spec.share), worse([0, 1])
        spec.share.score = GATED
    elif spec.mean_of and spec.HasField("range"):
        rule, worst = ShareRule(Share(score=spec.mean_of)), worse([spec.range.low, spec.range.high])
        spec.mean_of = GATED
    else:
        return None
    return lambda verdict: (
        rule(verdict) if verdict.outcome in (OUTCOME_PASS, OUTCOME_FAIL) else worst
    )


def _worst_of_each_case(
    judged: Iterable[Judged], value_of: ValueOf, worse: Worse
) -> Iterator[Judged]:
    for _, repeats in itertools.groupby(judged, attrgetter("position")):
        rows = list(repeats)
        values = [value for row in rows if (value := value_of(row.verdict)) is not None]
        scores = {GATED: worse(values)} if values else {}
        yield rows[0]._replace(verdict=Verdict(outcome=OUTCOME_PASS, scores=scores))
