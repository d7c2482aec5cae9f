"""Leads a run that may stop early: it asks its units in stages, and looks at the gates between.

A stage is finished before each look, so the units that count are those drawn first, however slow
their replies. The gates are read from the store, so a resume makes the same decisions.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable
from copy import copy
from functools import partial
from typing import TypeVar

from redrange.common.comparability import parity_of
from redrange.common.runs import finished, lacks_evidence
from redrange.controller.analysis.acceptance import accept_findings
from redrange.controller.analysis.sequential.draw import Draw
from redrange.controller.analysis.sequential.gates import SequentialGates, decide_the_run
from redrange.controller.analysis.summary import complete_findings
from redrange.controller.execution.health.monitor import Monitor
from redrange.controller.execution.recorder import Recorder
from redrange.controller.execution.requests import Requests
from redrange.controller.reviews.matching import apply_reviews
from redrange.controller.store.totals import Totals
from redrange.runtime.rpc.retry import with_retries
from redrange.v1.run_pb2 import Run

T = TypeVar("T")

# A group holds once half of its controls have passed, so more are asked only while it is open.
SHARES_OF_CONTROLS = (0.5, 0.6, 0.75, 1)
ALL_SETTLED = 2**62

# Plays and judges the cases at these positions. Raises Stopped if the run is to stop.
Carry = Callable[[list[int]], Awaitable[None]]


class Stages:
    def __init__(self, requests: Requests, totals: Totals, recorder: Recorder) -> None:
        self._run, self._requests = requests.run, requests
        self._totals, self._recorder = totals, recorder

    async def carry_until_decided(self, carry: Carry, monitor: Monitor | None) -> bool:
        """False if it takes the full run."""
        run = self._run
        draw = await self._read(lambda run: Draw(self._totals.planned(), run.spec.selection.seed))
        gates = await self._read(partial(SequentialGates, draw=draw))
        is_decided, asked = partial(self._is_decided, gates, monitor), 0
        for units in draw.stages(run.units_drawn):
            # It is stored with the stage's first result.
            run.units_drawn = units
            await carry([case.position for unit in draw.units[asked:units] for case in unit])
            asked = units
            await self._carry_controls(carry, draw, {case.rests_on for case in draw.cases(units)})
            # Health checks cost requests, so they wait until they could end the run.
            if await self._read(is_decided, assume_health=True):
                if not monitor:
                    return True
                await monitor.finish()
                if await self._read(is_decided):
                    return True
        return False

    async def _carry_controls(self, carry: Carry, draw: Draw, groups: Iterable[str]) -> None:
        needed = draw.controls.keys() & groups
        for share in SHARES_OF_CONTROLS if needed else ():
            _, undecided = await self._read(self._totals.evaluate_controls, assume_health=True)
            if not (controls := [draw.controls[name] for name in needed.intersection(undecided)]):
                return
            await carry([at for some in controls for at in some[: math.ceil(share * len(some))]])

    async def _read(self, read: Callable[[Run], T], *, assume_health: bool = False) -> T:
        """Gives `read` a copy of the run in a thread, once all results so far are stored."""
        await self._recorder.flush()

        def start() -> Awaitable[T]:
            run = copy(self._run)
            if assume_health and run.HasField("health"):
                run.health.settled_below = ALL_SETTLED
            return asyncio.to_thread(read, run)

        return await with_retries(start)

    def _is_decided(self, gates: SequentialGates, monitor: Monitor | None, run: Run) -> bool:
        """With the outcomes that users would see if the run ended now."""
        totals = self._totals
        if parity := parity_of(run):
            judge = partial(self._requests.judge_sets, parity)
            totals.annotations.judge_sets(run, parity.variant, judge)
        run.end_time.GetCurrentTime()
        apply_reviews(run, totals.reviews)
        run.failed_controls[:], run.undecided_controls[:] = totals.evaluate_controls(run)
        run.counts.CopyFrom(totals.counts(run))
        # No further case could make it complete. A resume asks these again, and goes on.
        if lacks_evidence(run):
            return True
        if run.spec.fail_on:
            complete_findings(run, totals)
            accept_findings(run, totals)
        results = gates.check(run, totals.judged(run))
        if all(result.passed for result in results):
            is_in_doubt = monitor is not None and monitor.replies.has_lone_error_message
            return not (is_in_doubt or _heads_for_too_many_errors(run))
        return decide_the_run(results)


def _heads_for_too_many_errors(run: Run) -> bool:
    """--max-errors is meant for the full run, so a sample may have only its share of them."""
    counts, allowed = run.counts, run.spec.max_errors
    lost = counts.errors + counts.in_outage
    return lost <= allowed and lost * counts.total > allowed * finished(counts)
