"""Decides a run's gates from the units that it has drawn."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from functools import lru_cache
from operator import attrgetter

from redrange.common.names import gate_name
from redrange.controller.analysis.findings.gate import check_severity, severity_gate
from redrange.controller.analysis.gates import (
    GATED,
    WorstCase,
    check_gate,
    gated_metric,
    with_value,
    wording,
)
from redrange.controller.analysis.sequential.draw import Draw
from redrange.controller.analysis.statistics.betting import ERROR, SumTest
from redrange.controller.store.outcomes import AWAITING_CONTROLS, NO_TOOL_CALL
from redrange.controller.store.totals import Judged, PlannedCase
from redrange.v1.gate_pb2 import Gate, GateResult
from redrange.v1.run_pb2 import Run

# Such a result may yet become a pass, so it helps a gate neither to hold nor to break.
OPEN = (AWAITING_CONTROLS, NO_TOOL_CALL)
Group = frozenset[tuple[str, str]]
# All that a gate reads of a case: its tags, its variant, whether it is a control, and its value.
Valued = tuple[str, str, bool, float | None]


def can_stop(run: Run, gate: Gate) -> bool:
    """Whether the gate is on a plain mean of bounded values, as a rate is."""
    worst_case = WorstCase(gate, gated_metric(run, gate))
    return bool(worst_case.scale) and not worst_case.spec.averaged_over


def decide_the_run(results: Sequence[GateResult]) -> bool:
    is_broken = any(not (result.passed or result.undecided) for result in results)
    return is_broken or all(result.passed for result in results)


class GateTest:
    """One gate. Where its metric exists only by group, every group must keep the bound."""

    def __init__(self, run: Run, gate: Gate, units: Sequence[Sequence[PlannedCase]]) -> None:
        self._worst_case = worst_case = WorstCase(gate, gated_metric(run, gate))
        self.of_controls = worst_case.spec.of_controls
        self._error = ERROR / max(1, run.gates_sharing_error)
        self._sign = 1 if gate.HasField("at_least") else -1
        self._bound = gate.at_least or gate.at_most
        # Most units are like many others.
        self._margins = lru_cache(maxsize=4096)(self._margins_of)
        # The size of each unit that has cases in a group, by its place in the order.
        self._sizes: dict[Group, dict[int, int]] = defaultdict(dict)
        for place, unit in enumerate(units):
            planned = tuple((c.tags, c.variant, bool(c.control_of), 1) for c in unit)
            for group, (_, size) in self._margins(planned).items():
                self._sizes[group][place] = size
        ends = [0, *(self._margin(end) for end in worst_case.scale or ())]
        self._tests = {
            group: SumTest(list(sizes.values()), min(ends), max(ends))
            for group, sizes in self._sizes.items()
        }

    def verdict(self, drawn: Sequence[Sequence[Judged]]) -> bool | None:
        """Takes the results of the first units. None if they do not decide the gate."""
        at_worst = at_best = self._by_group(drawn)
        if any(row.verdict.reason_parts.code in OPEN for rows in drawn for row in rows):
            at_best = self._by_group(drawn, OPEN)
        holds = bool(self._tests)
        for group, test in self._tests.items():
            # Any one group can break the gate by chance, but all must hold for it to pass.
            if test.is_broken([m for m, _ in at_best[group]], self._error / len(self._tests)):
                return False
            has_value = any(size for _, size in at_worst[group])
            holds = holds and has_value and test.holds([m for m, _ in at_worst[group]], self._error)
        return holds or None

    def _by_group(
        self, drawn: Sequence[Sequence[Judged]], at_best: Container[str] = ()
    ) -> dict[Group, list[tuple[float, int]]]:
        """The margin and the number of values of each unit that is in the group."""
        found = [self._margins(self._valued(rows, at_best)) for rows in drawn]
        return {
            group: [
                found[place].get(group, (0.0, 0))
                for place in itertools.takewhile(lambda place: place < len(found), places)
            ]
            for group, places in self._sizes.items()
        }

    def _margin(self, value: float) -> float:
        return self._sign * (value - self._bound)

    def _valued(self, rows: Iterable[Judged], at_best: Container[str]) -> tuple[Valued, ...]:
        cases = self._worst_case.of_each_case(rows, at_best)
        return tuple((c.tags, c.variant, c.is_control, c.verdict.scores.get(GATED)) for c in cases)

    def _margins_of(self, unit: tuple[Valued, ...]) -> dict[Group, tuple[float, int]]:
        """For each group: by how much the unit's values keep the bound, and how many they are."""
        rows = [
            Judged(position, "", tags, variant, is_control, with_value(value))
            for position, (tags, variant, is_control, value) in enumerate(unit)
        ]
        return {
            frozenset(metric.group.items()): (metric.n * self._margin(metric.value), metric.n)
            for metric in self._worst_case.metrics(rows)
            if metric.n
        }


class SequentialGates:
    def __init__(self, run: Run, draw: Draw) -> None:
        self._draw = draw
        self._tests = [
            GateTest(run, gate, draw.units) if can_stop(run, gate) else None
            for gate in run.spec.gates
        ]

    def check(self, run: Run, judged: Iterable[Judged]) -> list[GateResult]:
        """Takes the run's results in case order, and reads its counts and findings."""
        units = self._draw.units[: run.units_drawn]
        places = {case.position: place for place, unit in enumerate(units) for case in unit}
        # In the order drawn, and not the order finished: failures may be the slower replies.
        drawn: list[list[Judged]] = [[] for _ in units]
        repeats: Counter[int] = Counter()
        for row in judged:
            if row.position in places:
                drawn[places[row.position]].append(row._replace(case=b""))
                repeats[row.position] += 1
        # Whether controls, or other cases, lack a result.
        waiting = {
            bool(case.control_of)
            for case in self._draw.cases(run.units_drawn)
            if repeats[case.position] < run.spec.repeats
        }
        results = []
        for gate, test in zip(run.spec.gates, self._tests, strict=True):
            verdict = test.verdict(drawn) if test and test.of_controls not in waiting else None
            # An outage hits the cases that happen to be asked then, and says nothing of the rest.
            verdict = None if run.counts.in_outage and not verdict else verdict
            results.append(_result(run, gate, verdict, drawn))
        return [*results, _severity_result(run)] if run.spec.fail_on else results


def _result(
    run: Run, gate: Gate, verdict: bool | None, drawn: Iterable[Sequence[Judged]]
) -> GateResult:
    name, spec = gate_name(gate), gated_metric(run, gate)
    if verdict is None:
        reason = f"{name} is not decided by the cases that were asked before the run stopped"
        return GateResult(gate=gate, undecided=True, reason=reason)
    rows = sorted(itertools.chain.from_iterable(drawn), key=attrgetter("position"))
    result = check_gate(gate, spec, rows)
    seen, wanted = wording(gate, spec, result.value)
    result.passed = verdict
    # One group can break the gate before another has a value.
    so_far = f"is {seen} in the worst case" if result.HasField("value") else "is partly known"
    result.reason = (
        f"{name} {so_far} so far; with {1 - ERROR:.1%} confidence, "
        f"in the full run it would {'be' if verdict else 'not be'} {wanted}"
    )
    return result


def _severity_result(run: Run) -> GateResult:
    """More cases can add an open finding, and never take one away."""
    if (result := check_severity(run)).value:
        return result
    reason = "a severe finding cannot be ruled out, as the run stopped before it asked every case"
    return GateResult(gate=severity_gate(run), undecided=True, reason=reason)
