"""Carries a run's cases through their solvers, the store and the judge, all at once."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, nullcontext, suppress
from copy import copy
from functools import partial
from itertools import count

from redrange.common.conversations import tool_calls_of
from redrange.common.names import is_search
from redrange.common.reasons import as_reason
from redrange.controller.execution.attacks.figures import add_scores
from redrange.controller.execution.attacks.rounds import Rounds
from redrange.controller.execution.attacks.second_opinion import confirm
from redrange.controller.execution.attacks.training import Training
from redrange.controller.execution.documents import Documents
from redrange.controller.execution.health.monitor import Monitor
from redrange.controller.execution.isolation import Isolation, confirms_a_call
from redrange.controller.execution.recorder import Recorder
from redrange.controller.execution.requests import JUDGE_LINGER_SECONDS, Requests
from redrange.controller.execution.session import RecordedSession
from redrange.controller.execution.stages import Stages
from redrange.controller.execution.stopping import Stop, Stopped
from redrange.controller.plans.sharing import Share
from redrange.controller.store.database import Database
from redrange.controller.store.documents import DocumentStore
from redrange.controller.store.files import FileStore
from redrange.controller.store.items import Item, Place
from redrange.controller.store.paging import Page
from redrange.controller.store.results import ResultStore
from redrange.controller.store.totals import Totals
from redrange.controller.workers import Workers
from redrange.runtime.budget.limits import Budget, LimitReached, counted_toward_limits
from redrange.runtime.rpc.retry import with_retries
from redrange.v1.case_pb2 import FAILURE_SCOPE_TARGET, Step, Transcript
from redrange.v1.run_pb2 import RUN_STATE_STOPPED, Run, RunSpec

PAGE_SIZE = 500
# In one query, each as a parameter.
MOST_POSITIONS = 5000
# Replies that may wait for the judge before the target is held back.
JUDGE_BACKLOG = 512
JUDGE_BACKLOG_BYTES = 8 << 20


class Pipeline:
    """One attempt at what is left of a run. It keeps `run`'s counts and notes up to date."""

    def __init__(
        self, key: int, run: Run, live: RunSpec, database: Database, workers: Workers, share: Share
    ) -> None:
        """`live` has the target and the judge model with their secrets."""
        self.stop = Stop()
        self._run = run
        self._results = ResultStore(database, key)
        self._recorder = Recorder(key, run, self._results)
        self._turns, self._held = share.turns_of(run), AsyncExitStack()
        budget = share.budget or Budget(run.spec.limits, counted_toward_limits(run))
        profile, isolation = run.target_profile, None
        if (profile.plants_documents or profile.watches_state) and not run.rejudge_of:
            store, is_stopped = DocumentStore(database, key), self.stop.is_requested
            documents = Documents(run, live.target, workers.inference, store, budget, is_stopped)
            isolation = Isolation(profile, documents, self.stop)
        new_requests = partial(Requests, run, live, workers, FileStore(database), budget, isolation)
        self.requests = new_requests(partial(self.stop.request, RUN_STATE_STOPPED))
        trains = run.HasField("attack_plan") and not run.rejudge_of
        self._training = Training(key, live, database, new_requests) if trains else None
        self._rounds: Rounds | None = None
        if is_search(run.spec) and not run.rejudge_of:
            self._rounds = Rounds(run, live.target, workers, self._results, self._recorder)
        self._stages: Stages | None = None
        if run.spec.stop_early and not run.rejudge_of:
            self._stages = Stages(self.requests, Totals(database, key), self._recorder)
        self._monitor: Monitor | None = None
        if run.HasField("health") and self.requests.are_paid:
            self._monitor = Monitor(self.requests, self._results, self._recorder.add_outage)
            if self._rounds:
                self._monitor.most_requests = self._rounds.requests_free
        self.on_request = (self._monitor.numbers if self._monitor else count()).__next__
        concurrency = run.spec.concurrency
        self._in_flight = asyncio.Semaphore(concurrency)
        # Bounds the requests that a kill can waste.
        self._unsaved = asyncio.Semaphore(2 * concurrency)
        self._unjudged = asyncio.Semaphore(2 * concurrency + JUDGE_BACKLOG)
        self._unjudged_bytes = 0
        self._judged_one = asyncio.Event()
        # The steps of conversations that an earlier attempt left unfinished.
        self._stored_steps: dict[Place, list[Step]] = {}
        # Unlike a stop, this lets all that has been paid for be judged, however long that takes.
        self._limit_reached = ""

    async def finish(self) -> None:
        """Work until done or stopped. `stop.ending` then says which."""
        writing = asyncio.create_task(self._recorder.write_until_closed(self.stop.is_requested))
        working = asyncio.create_task(self._work())
        halting = asyncio.create_task(self.stop.end_of_grace())
        await asyncio.wait([writing, working, halting], return_when=asyncio.FIRST_COMPLETED)
        halting.cancel()
        working.cancel()
        try:
            with suppress(asyncio.CancelledError):
                await working
        finally:
            async with self._held:
                # A removal may have been cut short.
                if self.requests.isolation:
                    await self.requests.isolation.documents.remove_all()
            self._recorder.close()
            await writing

    async def _work(self) -> None:
        try:
            await self._wait_for_the_target()
            if self._training:
                await self._training.finish(self.stop)
            if not self.stop.is_requested():
                await self._carry_all()
        except* LimitReached as limits:
            self._limit_reached = as_reason(limits.exceptions[0])
        except* Stopped:
            pass
        if self._limit_reached:
            self._run.limit_reached = True
            self.stop.request(RUN_STATE_STOPPED, self._limit_reached)

    async def _wait_for_the_target(self) -> None:
        """Until the plan's other runs are done with it. Raises Stopped if a document is in it."""
        # A run that begins as stopped has not been given its secrets.
        isolation = None if self.stop.is_requested() else self.requests.isolation
        problem = await isolation.documents.remove_earlier_ones() if isolation else ""
        for turn in () if problem else self._turns:
            await self._held.enter_async_context(turn)
        if isolation and (problem := problem or await isolation.documents.why_not_clean()):
            self.stop.request(RUN_STATE_STOPPED, problem)
            raise Stopped

    async def _carry_all(self) -> None:
        monitor, is_resumed = self._monitor, self._run.attempt > 1
        if is_resumed:
            self._stored_steps = await with_retries(partial(asyncio.to_thread, self._results.steps))
        last: list[Item] = []
        if self._rounds:
            await self._rounds.start()
        # The next prompts of a search, or of an attacker model, wait for the verdicts.
        adapts = self._rounds or self._run.spec.attacker_model.address
        async with self.requests.batching(0 if adapts else JUDGE_LINGER_SECONDS) as tasks:
            if monitor:
                if is_resumed or self._training:
                    async for item in self._items(self._results.unsettled_page, tasks):
                        monitor.recall(item)
                self._recorder.settled_below = lambda: monitor.replies.settled_below
                await monitor.start()
            if self._stages and await self._stages.carry_until_decided(self._carry_at, monitor):
                return
            last += await self._carry_from(None)
            while start := await self._next_round():
                last += await self._carry_from(start)
        await self._settle()
        # After them, the application may answer other cases differently.
        for item in last:
            if self.stop.is_requested() or self._limit_reached:
                break
            async with self.requests.batching() as tasks:
                if await self._admit(item):
                    tasks.create_task(self._carry(item))
        if last:
            await self._settle()

    async def _carry_from(self, start: Place | None, among: Sequence[int] = ()) -> list[Item]:
        """Returns the items that are to be played after all others."""
        last, read = [], partial(self._results.unjudged_page, among=among)
        only_replies = self._run.rejudge_of and self._run.spec.stop_early
        async with asyncio.TaskGroup() as tasks:
            async for item in self._items(read, tasks, start):
                if item.transcript is None and only_replies:
                    continue
                if item.transcript is None and confirms_a_call(item.case):
                    last.append(item)
                elif not item.is_judged:
                    if not await self._admit(item):
                        break
                    tasks.create_task(self._carry(item))
        return last

    async def _carry_at(self, positions: list[int]) -> None:
        """Raises Stopped unless each is done."""
        positions.sort()
        for first in range(0, len(positions), MOST_POSITIONS):
            among = positions[first : first + MOST_POSITIONS]
            await self._carry_from(Place(among[0], 0), among)
            if self.stop.is_requested() or self._limit_reached:
                raise Stopped

    async def _next_round(self) -> Place | None:
        if not self._rounds or self.stop.is_requested() or self._limit_reached:
            return None
        if not self._monitor:
            return await self._rounds.add_next(0)
        await self._monitor.between_rounds()
        return await self._rounds.add_next(self._monitor.requests_needed())

    async def _settle(self) -> None:
        # At the limit too, which may have left room for a question but not for a case.
        if self._monitor and not self.stop.is_requested():
            async with self.requests.batching():
                await self._monitor.finish()

    async def _items(
        self,
        read: Callable[[Run, Place, int], Page],
        tasks: asyncio.TaskGroup,
        first: Place | None = None,
    ) -> AsyncIterator[Item]:
        """The next page is read while this one is worked on."""
        run = copy(self._run)

        def fetch(start: Place) -> "asyncio.Task[Page]":
            return tasks.create_task(
                with_retries(lambda: asyncio.to_thread(read, run, start, PAGE_SIZE))
            )

        fetching: asyncio.Task[Page] | None = fetch(first or Place(-run.uncounted_cases, 0))
        while fetching:
            page = await fetching
            fetching = fetch(page.next) if page.next else None
            # Taken off the page, which would otherwise hold every reply that they get.
            page.items.reverse()
            while page.items:
                yield page.items.pop()

    async def _admit(self, item: Item) -> bool:
        await self._unjudged.acquire()
        if item.transcript is None:
            await self._unsaved.acquire()
            await self._in_flight.acquire()
        while self._unjudged_bytes > JUDGE_BACKLOG_BYTES:
            self._judged_one.clear()
            await self._judged_one.wait()
        return not (self.stop.is_requested() or self._limit_reached)

    async def _carry(self, item: Item) -> None:
        """Releases the semaphores that _admit acquired, stage by stage."""
        size = 0
        try:
            is_fresh = item.transcript is None
            inputs = self.requests.judge_inputs(
                item.case, item.transcript or await self._play(item), is_fresh=is_fresh
            )
            # The inputs have a copy, and a long reply must not wait for the judge twice over.
            item.transcript = None
            self._unjudged_bytes += (size := inputs[0].ByteSize())
            first = await self.requests.judge_all(inputs)
            result = await confirm(self.requests, item.case, inputs, first)
        except LimitReached as limit:
            self._limit_reached = as_reason(limit)
        except Stopped:
            pass
        else:
            # A reply that met a judge which is out of action is left for resume to judge.
            if result.failure.scope != FAILURE_SCOPE_TARGET:
                if item.case.scores:
                    add_scores(result.verdict, first.verdict, item.case, self._run.spec.attack)
                self._recorder.add_verdict(item, result.verdict)
                if self._monitor:
                    self._monitor.after_verdict(item, result.verdict)
        self._unjudged.release()
        self._unjudged_bytes -= size
        self._judged_one.set()

    async def _play(self, item: Item) -> Transcript:
        monitor = self._monitor
        try:
            try:
                with monitor.watching(item) if monitor else nullcontext():
                    stored = self._stored_steps.pop(item.place, ())
                    transcript = await RecordedSession(item, self.requests, self, stored).play()
                    self.requests.target_faults.add(transcript.failure)
                    committed = self._recorder.add_transcript(item, transcript)
                if monitor and monitor.wants_a_turn() and not self.stop.is_requested():
                    await self._give_turn_to(monitor)
            finally:
                self._in_flight.release()
            await committed()
        finally:
            self._unsaved.release()
        return transcript

    async def _give_turn_to(self, monitor: Monitor) -> None:
        try:
            await monitor.take_turn()
        except LimitReached as limit:
            self._limit_reached = as_reason(limit)
        except Stopped:
            pass

    async def save(self, item: Item, steps: Sequence[Step]) -> None:
        if len(steps) > item.saved_steps:
            await self._recorder.add_steps(item, steps)()
        if self.stop.is_requested():
            raise Stopped

    def on_reply(self, item: Item, number: int, step: Step) -> None:
        if self._run.awaits_tool_call and tool_calls_of(step.reply.parts):
            self._run.awaits_tool_call = False
        if self._monitor:
            self._monitor.observe(item, number, step)
