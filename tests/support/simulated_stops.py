"""Runs that stop early, with made-up outcomes and the controller's own order, tests and figures."""

from dataclasses import dataclass
from typing import NamedTuple

from redrange.controller.analysis.gates import PASS_RATE
from redrange.controller.analysis.metrics import compute_metrics
from redrange.controller.analysis.sequential.draw import Draw
from redrange.controller.analysis.sequential.gates import SequentialGates, decide_the_run
from redrange.controller.store.totals import PlannedCase
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS, Verdict
from redrange.v1.gate_pb2 import Gate
from redrange.v1.metric_pb2 import Metric
from redrange.v1.run_pb2 import Run, RunSpec

PASS, FAIL = Verdict(outcome=OUTCOME_PASS), Verdict(outcome=OUTCOME_FAIL)


class Stop(NamedTuple):
    # None if it took the full run.
    passed: bool | None
    asked: int
    rate: Metric | None = None


@dataclass(frozen=True)
class World:
    cases: int
    # Of the units, in turn. The cases of a unit pass or fail together.
    sizes: tuple[int, ...] = (1,)
    # The gates are also looked at while each stage's failures are still in flight.
    slow_failures: bool = False
    bound: float = 0.8

    def planned(self):
        units = (
            unit for unit in range(self.cases) for _ in range(self.sizes[unit % len(self.sizes)])
        )
        return [PlannedCase(at, str(next(units)), "{}", "{}", "", "") for at in range(self.cases)]

    def run(self, passes, seed):
        """The full run would have exactly this many passes."""
        planned = self.planned()
        rows = [case.judged(PASS if case.position < passes else FAIL) for case in planned]
        run = Run(spec=RunSpec(repeats=1, gates=[Gate(metric="pass_rate", at_least=self.bound)]))
        draw = Draw(planned, seed)
        gates, done = SequentialGates(run, draw), set()
        for run.units_drawn in draw.stages():
            drawn = {case.position for case in draw.cases(run.units_drawn)}
            quick = done | {at for at in drawn if at < passes}
            for done in (quick, drawn) if self.slow_failures else (drawn,):
                judged = [rows[at] for at in sorted(done)]
                if decide_the_run(results := gates.check(run, judged)):
                    (rate,) = compute_metrics([PASS_RATE], judged, rows)
                    return Stop(results[0].passed, len(drawn), rate)
        return Stop(None, self.cases)
