"""Owns one run for one attempt: works on it, obeys `cancel`, and records how it ended."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from redrange.common.comparability import parity_of
from redrange.common.names import STATE_NAMES
from redrange.common.reasons import Reason, as_reason, reason_of
from redrange.common.runs import finished
from redrange.controller.analysis.conclusion import conclude
from redrange.controller.execution.pipeline import Pipeline
from redrange.controller.reviews.matching import apply_reviews
from redrange.controller.store.database import Unlock
from redrange.controller.store.runs import TAKEN_OVER, RunStore, end_as
from redrange.controller.store.totals import Totals
from redrange.runtime.errors import ServiceFailed, UserError, WrongState
from redrange.runtime.rpc.context import current_run
from redrange.runtime.rpc.retry import with_retries
from redrange.runtime.telemetry.meters import RUNS_AT_WORK, RUNS_ENDED
from redrange.v1.case_pb2 import OUTCOME_UNSCORED, Verdict
from redrange.v1.judge_pb2 import CaseSet
from redrange.v1.metric_pb2 import Parity
from redrange.v1.run_pb2 import RUN_STATE_CANCELLED, RUN_STATE_DONE, RUN_STATE_STOPPED, Run

log = logging.getLogger(__name__)

CANCELLED = Reason("cancelled", "the run was cancelled")
SET_NOT_JUDGED = Reason("set_not_judged", "the cases that it is compared with are not all judged")


class Owner:
    def __init__(
        self,
        key: int,
        run: Run,
        pipeline: Pipeline,
        runs: RunStore,
        totals: Totals,
        poll_seconds: Callable[[], float],
    ) -> None:
        self.pipeline = pipeline
        self._key = key
        self._run = run
        self._runs = runs
        self._totals = totals
        self._poll_seconds = poll_seconds
        # Why the run stopped, if the store could not be told.
        self.unrecorded = ""

    async def work(self, unlock: Unlock) -> None:
        run = self._run
        current_run.set(run.id)
        log.info("run started, with %s", _progress(run))
        RUNS_AT_WORK.add(1)
        try:
            await self._work(unlock)
        finally:
            state, reason = STATE_NAMES[run.state], reason_of(run, "incomplete_reason")
            # What a reason quotes may come from a prompt, so it is not logged.
            why = reason and reason.redacted()
            RUNS_AT_WORK.add(-1)
            RUNS_ENDED.add(1, state)
            log.info("run ended as %s, with %s%s", state, _progress(run), why and f": {why}")

    async def _work(self, unlock: Unlock) -> None:
        run = self._run
        watching = asyncio.create_task(self._poll_for_stop())
        try:
            await self.pipeline.finish()
            end_as(run, *self.pipeline.stop.ending)
        except Exception as error:
            end_as(run, RUN_STATE_STOPPED, _explain(error))
        finally:
            watching.cancel()
        try:
            await with_retries(
                lambda: asyncio.to_thread(self._record_end), self.pipeline.stop.is_requested
            )
        except WrongState:
            log.warning("run %s: %s", run.id, TAKEN_OVER)
        except Exception as error:
            self.unrecorded = f"its results could not be stored: {_explain(error)}"
            log.info("run %s: %s", run.id, self.unrecorded)
        finally:
            await asyncio.to_thread(unlock)

    def _record_end(self) -> None:
        run = self._run
        if not self._runs.still_owns(self._key):
            raise WrongState(TAKEN_OVER)
        if parity := parity_of(run):
            self._totals.annotations.judge_sets(
                run, parity.variant, partial(self._judge_sets, parity)
            )
        run.end_time.GetCurrentTime()
        apply_reviews(run, self._totals.reviews)
        conclude(run, self._totals)
        self._runs.save(self._key, run)

    def _judge_sets(self, parity: Parity, sets: Sequence[CaseSet]) -> Sequence[Verdict]:
        """Called from a thread. If the judge is unavailable, the sets wait for a resume."""
        run, pipeline = self._run, self.pipeline
        try:
            return pipeline.requests.judge_sets(parity, sets, pipeline.stop.is_requested)
        except ServiceFailed as error:
            if run.state == RUN_STATE_DONE:
                end_as(run, RUN_STATE_STOPPED, as_reason(error))
            return [Verdict(outcome=OUTCOME_UNSCORED, **SET_NOT_JUDGED.fields)] * len(sets)

    async def _poll_for_stop(self) -> None:
        while True:
            await asyncio.sleep(self._poll_seconds())
            # The pipeline reports a database that remains unavailable.
            with suppress(UserError):
                if not await asyncio.to_thread(self._runs.still_owns, self._key):
                    return self.pipeline.stop.request(RUN_STATE_STOPPED, TAKEN_OVER, grace=0)
                if await asyncio.to_thread(self._runs.cancel_requested, self._key):
                    return self.pipeline.stop.request(RUN_STATE_CANCELLED, CANCELLED)


def _explain(error: Exception) -> str:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ServiceFailed):
        log.info("%s", error)
    if isinstance(error, UserError):
        return as_reason(error)
    log.error("a run failed", exc_info=error)
    return Reason("internal_error", "internal error ({}); see the log", type(error).__name__)


def _progress(run: Run) -> str:
    return f"{finished(run.counts)} of {run.counts.total} cases finished"
