"""Writes a run's results in grouped commits."""

import asyncio
import heapq
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from redrange.common.names import OUTCOME_NAMES, is_search
from redrange.controller.store.items import Changes, Item, Place
from redrange.controller.store.outcomes import AWAITING_CONTROLS, NO_TOOL_CALL
from redrange.controller.store.results import ResultStore
from redrange.controller.store.runs import run_update
from redrange.controller.store.totals import add_to_counts
from redrange.runtime.rpc.retry import with_retries
from redrange.runtime.telemetry.meters import COMMIT_SECONDS, VERDICTS
from redrange.v1.case_pb2 import OUTCOME_PASS, Case, Step, Transcript, Verdict
from redrange.v1.run_pb2 import Run
from redrange.v1.target_pb2 import CAPABILITY_OWN_TOOLS

# A verdict can be made again for nothing, so it may wait to share a transcript's commit.
VERDICT_WAIT_SECONDS = 0.05
TRANSCRIPT_WAIT_SECONDS = 0.02

# Waits until what was just added is committed.
Committed = Callable[[], Awaitable[object]]


class Recorder:
    """Everything that arrives during one commit goes into the next.

    It keeps the run's counts, for progress. They are rebuilt from the rows when work ends.
    """

    def __init__(self, key: int, run: Run, results: ResultStore) -> None:
        self._key = key
        self._run = run
        self._results = results
        self._changes = Changes()
        self._committed = asyncio.Event()
        self._under_way: asyncio.Event | None = None
        self._wanted = asyncio.Event()
        self._closing = False
        # A commit costs more than many rows, and this many can wait without stalling requests.
        # A search's next round waits for them all.
        self._batch = 1 if is_search(run.spec) else run.spec.concurrency * 3 // 4
        self._timers: list[asyncio.TimerHandle] = []
        # Gives HealthChecks.settled_below as it stands.
        self.settled_below: Callable[[], int] = lambda: run.health.settled_below
        # The serials of passes that wait for that, as a heap; and of transcripts from an outage.
        self._awaiting: list[int] = []
        self._in_outage: set[int | None] = set()

    def add_cases(self, cases: Sequence[Case]) -> None:
        """After the run's others. They are committed together with its new total."""
        self._changes.cases += enumerate(cases, self._run.counts.total)
        self._run.counts.total += len(cases)

    async def flush(self) -> None:
        """Waits until all that has been added is committed."""
        while self._under_way and not self._under_way.is_set():
            await self._under_way.wait()
        if self._has_news():
            self._wanted.set()
            await self._committed.wait()

    def add_transcript(self, item: Item, transcript: Transcript) -> Committed:
        item.set_transcript(transcript)
        self._changes.played.append(item)
        if len(self._changes.played) >= self._batch:
            self._wanted.set()
        elif len(self._changes.played) == 1:
            self._want_soon(TRANSCRIPT_WAIT_SECONDS)
        return self._committed.wait

    def add_steps(self, item: Item, steps: Sequence[Step]) -> Committed:
        """Of a conversation that goes on. Only those that are new are written."""
        for number, step in enumerate(steps[item.saved_steps :], item.saved_steps + 1):
            self._changes.steps.append((item.place, number, step.SerializeToString()))
        item.saved_steps = len(steps)
        self._wanted.set()
        return self._committed.wait

    def add_verdict(self, item: Item, verdict: Verdict) -> None:
        if not self._changes.verdicts:
            self._want_soon(VERDICT_WAIT_SECONDS)
        self._changes.verdicts.append((item.place, verdict))
        if item.place.position < 0:
            return
        status = OUTCOME_NAMES[verdict.outcome]
        if self._run.awaits_tool_call and CAPABILITY_OWN_TOOLS in item.case.needs:
            status = NO_TOOL_CALL if verdict.outcome == OUTCOME_PASS else status
        elif (
            verdict.outcome == OUTCOME_PASS and item.case.rests_on and not verdict.needs_no_control
        ):
            status = AWAITING_CONTROLS
        elif verdict.outcome == OUTCOME_PASS and item.serial is not None:
            status = AWAITING_CONTROLS
            heapq.heappush(self._awaiting, item.serial)
        add_to_counts(self._run.counts, status, item.ending)

    def _want_soon(self, seconds: float) -> None:
        self._timers.append(asyncio.get_running_loop().call_later(seconds, self._wanted.set))

    def add_outage(self, place: Place, serial: int | None) -> None:
        self._changes.in_outage.append(place)
        self._in_outage.add(serial)

    def close(self) -> None:
        self._closing = True
        self._wanted.set()

    async def write_until_closed(self, giving_up: Callable[[], bool]) -> None:
        while not self._closing or self._has_news():
            await self._wanted.wait()
            if not self._closing:
                self._wanted.clear()
            if self._has_news():
                await self._commit(giving_up)

    def _has_news(self) -> bool:
        return bool(self._changes) or self.settled_below() != self._run.health.settled_below

    async def _commit(self, giving_up: Callable[[], bool]) -> None:
        while self._timers:
            self._timers.pop().cancel()
        changes, self._changes = self._changes, Changes()
        committed, self._committed = self._committed, asyncio.Event()
        self._under_way = committed
        before, settled = self._run.health.settled_below, self.settled_below()
        self._count_settled_passes(settled)
        # The run must never be saved as settled without the outages that are in these changes.
        self._set_settled(settled)
        commit = partial(self._results.commit, changes, run_update(self._key, self._run))
        self._set_settled(before)
        with COMMIT_SECONDS.timing():
            await with_retries(partial(asyncio.to_thread, commit), giving_up)
        self._set_settled(settled)
        committed.set()
        for outcome, count in Counter(verdict.outcome for _, verdict in changes.verdicts).items():
            VERDICTS.add(count, OUTCOME_NAMES[outcome])

    def _set_settled(self, below: int) -> None:
        if self._run.HasField("health"):
            self._run.health.settled_below = below

    def _count_settled_passes(self, below: int) -> None:
        settled = passed = 0
        while self._awaiting and self._awaiting[0] < below:
            settled += 1
            passed += heapq.heappop(self._awaiting) not in self._in_outage
        counts = self._run.counts
        counts.awaiting_controls -= settled
        counts.unscored -= passed
        counts.passed += passed
