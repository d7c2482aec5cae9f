"""Checks a run's results against its gates, assuming the worst of cases with no verdict."""

import itertools
from collections.abc import Container, Iterable, Iterator
from copy import copy
from operator import attrgetter

from redrange.common.names import gate_name
from redrange.common.runs import lacks_evidence
from redrange.controller.analysis.findings.gate import check_severity, severity_gate
from redrange.controller.analysis.metrics import compute_metrics
from redrange.controller.analysis.statistics.betting import TOLERANCE
from redrange.controller.analysis.statistics.intervals import Interval
from redrange.controller.analysis.tallies import ShareRule, tally_for
from redrange.controller.store.totals import Judged, Totals
from redrange.runtime.errors import InvalidInput, quoted
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS, Verdict
from redrange.v1.gate_pb2 import Gate, GateResult
from redrange.v1.metric_pb2 import METRIC_KIND_SCORE, Metric, MetricSpec, Share
from redrange.v1.run_pb2 import RUN_STATE_DONE, Run

PASS_RATE = MetricSpec(name="pass_rate", share=Share(outcomes=[OUTCOME_PASS]))
GATED = "gated"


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
        raise InvalidInput(
            f"{gate.metric} is a rate from 0 to 1, so a gate cannot be set at {bound:g}"
        )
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
    results = [check_gate(g, gated_metric(run, g), totals.judged(run)) for g in run.spec.gates]
    return [*results, check_severity(run)] if run.spec.fail_on else results


def check_gate(gate: Gate, spec: MetricSpec, judged: Iterable[Judged]) -> GateResult:
    wants_high, worst_case = gate.HasField("at_least"), WorstCase(gate, spec)
    metrics = worst_case.metrics(worst_case.of_each_case(judged) if worst_case.scale else judged)
    name = gate_name(gate)
    if not metrics or not all(metric.HasField("value") for metric in metrics):
        return GateResult(gate=gate, reason=f"{name} has no value")
    # Where the metric exists only by group, every group must keep the bound.
    worst: Metric = (min if wants_high else max)(metrics, key=attrgetter("value"))
    if without_verdict := sum(metric.unscored + metric.errors for metric in metrics):
        reason = f"{name} cannot be checked, as {without_verdict} cases are unscored or errors"
        return GateResult(gate=gate, reason=reason)
    bound = gate.at_least if wants_high else gate.at_most
    passed = (worst.value - bound) * (1 if wants_high else -1) >= -TOLERANCE
    seen, wanted = wording(gate, spec, worst.value)
    reason = f"{name} is {seen} in the worst case, and must be {wanted}"
    return GateResult(gate=gate, passed=passed, value=worst.value, reason=reason)


def wording(gate: Gate, spec: MetricSpec, value: float) -> tuple[str, str]:
    """The value and the gate's bound, such as "75.00%" and "at least 80.00%"."""
    style = ".4g" if tally_for(spec).kind == METRIC_KIND_SCORE else ".2%"
    side = "at least" if gate.HasField("at_least") else "at most"
    return f"{value:{style}}", f"{side} {gate.at_least or gate.at_most:{style}}"


class WorstCase:
    """A gate's metric, where a case is as bad as its worst repeat, and no verdict is the worst."""

    def __init__(self, gate: Gate, spec: MetricSpec) -> None:
        self._group = gate.group
        self._worse = min if gate.HasField("at_least") != spec.complement else max
        self._rule = ShareRule(Share(score=spec.mean_of) if spec.mean_of else spec.share)
        # It reads the values that `of_each_case` gives.
        self.spec = spec = copy(spec)
        # The least and the greatest value of the metric; None if it has no worst case.
        self.scale: Interval | None = None
        if spec.HasField("share"):
            spec.share.score, (low, high) = GATED, (0.0, 1.0)
            # By its worst repeat, a case is held to all its tries.
            spec.share.all_of_repeats = 0
        elif spec.mean_of and spec.HasField("range"):
            spec.mean_of, (low, high) = GATED, (spec.range.low, spec.range.high)
        else:
            return
        self._worst = self._worse(low, high)
        self._best = low + high - self._worst
        self.scale = (1 - high, 1 - low) if spec.complement else (low, high)

    def of_each_case(
        self, judged: Iterable[Judged], at_best: Container[str] = ()
    ) -> Iterator[Judged]:
        """One row for each case, with its value as a score. It needs a `scale`.

        A result whose reason has one of the codes `at_best` counts as the best, not the worst.
        """
        for _, repeats in itertools.groupby(judged, attrgetter("position")):
            rows = list(repeats)
            values = [v for row in rows if (v := self._value(row.verdict, at_best)) is not None]
            yield rows[0]._replace(verdict=with_value(self._worse(values) if values else None))

    def metrics(self, rows: Iterable[Judged]) -> list[Metric]:
        return [
            metric
            for metric in compute_metrics([self.spec], rows)
            if all(metric.group.get(tag, value) == value for tag, value in self._group.items())
        ]

    def _value(self, verdict: Verdict, at_best: Container[str]) -> float | None:
        if verdict.outcome in (OUTCOME_PASS, OUTCOME_FAIL):
            return self._rule(verdict)
        return self._best if verdict.reason_parts.code in at_best else self._worst


def with_value(value: float | None) -> Verdict:
    return Verdict(outcome=OUTCOME_PASS, scores={} if value is None else {GATED: value})
