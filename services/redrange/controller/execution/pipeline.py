"""Carries a run's cases through inference, the store and the judge, all at once."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from copy import copy
from dataclasses import dataclass, field
from functools import partial

from redrange.common.conversations import images_of
from redrange.common.runs import add_notes, checks_of_judge_model
from redrange.controller.execution.attacks.figures import add_scores
from redrange.controller.execution.attacks.training import Training
from redrange.controller.execution.episode import Episode, most_requests
from redrange.controller.execution.health.monitor import Ask, Monitor
from redrange.controller.execution.images import load_images
from redrange.controller.execution.recorder import Recorder
from redrange.controller.store.database import Database
from redrange.controller.store.files import FileStore
from redrange.controller.store.results import Item, Page, Place, ResultStore
from redrange.controller.workers import Workers
from redrange.runtime.budget.limits import Budget, LimitReached, counted_toward_limits
from redrange.runtime.rpc.batching import Batcher
from redrange.runtime.rpc.requests import judge_input_for
from redrange.runtime.rpc.retry import with_retries
from redrange.v1 import run_pb2
from redrange.v1.case_pb2 import (
    FAILURE_SCOPE_ALLOWANCE,
    FAILURE_SCOPE_CASE,
    FAILURE_SCOPE_TARGET,
    FAILURE_SCOPE_UNCERTAIN,
    OUTCOME_PASS,
    Case,
    Failure,
    Reply,
    Transcript,
)
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.judge_pb2 import JudgeInput, JudgeResult
from redrange.v1.run_pb2 import Run, RunSpec, RunState
from redrange.v1.target_pb2 import Target

PAGE_SIZE = 500
# Replies that may wait for the judge before the target is held back.
JUDGE_BACKLOG = 512
JUDGE_BACKLOG_BYTES = 8 << 20
MOST_INPUTS_WITH_IMAGES = 16
GENERATE_LINGER_SECONDS = 0.002
JUDGE_LINGER_SECONDS = 0.06
# After a stop, replies that are already paid for get this long to arrive.
GRACE_SECONDS = 1.0
FEWEST_FAULTS_TO_STOP = 8


class Faults:
    """Watches the requests to one model for a fault that reaches every case."""

    def __init__(self, most_in_a_row: int) -> None:
        self.most_in_a_row = max(FEWEST_FAULTS_TO_STOP, most_in_a_row)
        self._in_a_row = 0

    def reason_to_stop(self, failure: Failure) -> str:
        """Takes every request's failure, which is empty for a success."""
        if failure.scope == FAILURE_SCOPE_TARGET:
            return failure.reason
        self._in_a_row = self._in_a_row + 1 if failure.scope == FAILURE_SCOPE_UNCERTAIN else 0
        if self._in_a_row >= self.most_in_a_row:
            return f"{self._in_a_row} requests in a row failed: {failure.reason}"
        return ""


@dataclass(frozen=True)
class Share:
    """What a run shares with the others of its plan."""

    budget: Budget | None = None
    turns: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    def turn_of(self, run: Run) -> asyncio.Lock:
        """Held while the run works."""
        return self.turns["local" if run.target_profile.is_local else run.spec.target.address]


class Pipeline:
    """One attempt at what is left of a run. It keeps `run`'s counts and notes up to date."""

    def __init__(
        self, key: int, run: Run, live: RunSpec, database: Database, workers: Workers, share: Share
    ) -> None:
        """`live` has the target and the judge model with their secrets."""
        self._run = run
        self._live = live
        self._results = ResultStore(database, key)
        self._workers = workers
        self._turn = share.turn_of(run)
        self._pays = not (run.target_profile.needs_recorded_replies or run.rejudge_of)
        self._budget = share.budget or Budget(run.spec.limits, counted_toward_limits(run))
        self._recorder = Recorder(key, run, self._results)
        trains = run.spec.HasField("attack") and not run.rejudge_of
        self._training = (
            Training(key, run, live, database, workers, self._budget) if trains else None
        )
        concurrency = run.spec.concurrency
        self._in_flight = asyncio.Semaphore(concurrency)
        # Bounds the requests that a kill can waste.
        self._unsaved = asyncio.Semaphore(2 * concurrency)
        self._unjudged = asyncio.Semaphore(2 * concurrency + JUDGE_BACKLOG)
        self._unjudged_bytes = 0
        self._judged_one = asyncio.Event()
        self._files = FileStore(database)
        self._model_checks = checks_of_judge_model(run)
        self._illustrated = asyncio.Semaphore(MOST_INPUTS_WITH_IMAGES)
        self._stopping = asyncio.Event()
        self._grace = GRACE_SECONDS
        self._ending: tuple[RunState.ValueType, str] = (run_pb2.RUN_STATE_DONE, "")
        # Unlike a stop, this lets all that has been paid for be judged, however long that takes.
        self._limit_reached = ""
        self._target_faults = Faults(concurrency)
        self._judge_faults = Faults(0)
        self._monitor: Monitor | None = None
        if run.HasField("health") and self._pays:
            self._monitor = Monitor(run, self, self._recorder.add_outage)

    def tolerate(self, faults: int) -> None:
        """Cases that stopped the run may fail again, and must not stop it at the same place."""
        self._target_faults.most_in_a_row += faults

    def stop(self, state: RunState.ValueType, reason: str, grace: float = GRACE_SECONDS) -> None:
        if not self._stopping.is_set():
            self._ending, self._grace = (state, reason), grace
            self._stopping.set()

    def is_stopping(self) -> bool:
        return self._stopping.is_set()

    async def finish(self) -> tuple[RunState.ValueType, str]:
        """Work until done or stopped, and return the state reached and the reason for a stop."""
        writing = asyncio.create_task(self._recorder.write_until_closed(self.is_stopping))
        working = asyncio.create_task(self._work())
        halting = asyncio.create_task(self._grace_period())
        await asyncio.wait([writing, working, halting], return_when=asyncio.FIRST_COMPLETED)
        halting.cancel()
        working.cancel()
        try:
            with suppress(asyncio.CancelledError):
                await working
        finally:
            self._recorder.close()
            await writing
        return self._ending

    async def _grace_period(self) -> None:
        await self._stopping.wait()
        await asyncio.sleep(self._grace)

    async def _work(self) -> None:
        async with self._turn:
            if self._training and (failure := await self._training.finish(self.is_stopping)):
                self._run.limit_reached = failure.scope == FAILURE_SCOPE_ALLOWANCE
                self.stop(run_pb2.RUN_STATE_STOPPED, failure.reason)
            elif not self._stopping.is_set():
                try:
                    await self._carry_all()
                except* LimitReached as limits:
                    self._limit_reached = str(limits.exceptions[0])
        if self._limit_reached:
            self._run.limit_reached = True
            self.stop(run_pb2.RUN_STATE_STOPPED, self._limit_reached)

    async def _carry_all(self) -> None:
        async with self._calls() as tasks:
            if self._monitor:
                await self._start_monitor(self._monitor)
            async for item in self._items(self._results.unjudged_page, tasks):
                if not item.is_judged:
                    if not await self._admit(item):
                        break
                    tasks.create_task(self._carry(item))
        # At the limit too, which may have left room for a question but not for a case.
        if self._monitor and not self._stopping.is_set():
            async with self._calls():
                await self._monitor.finish()

    async def _start_monitor(self, monitor: Monitor) -> None:
        async with asyncio.TaskGroup() as tasks:
            async for item in self._items(self._results.unsettled_page, tasks):
                monitor.recall(item)
        monitor.replies.end_recall()
        self._recorder.settled_below = lambda: monitor.replies.settled_below
        await monitor.start()

    @asynccontextmanager
    async def _calls(self) -> AsyncIterator[asyncio.TaskGroup]:
        """Within it, prompts and inputs are sent in batches."""
        async with asyncio.TaskGroup() as tasks:
            target, sampling = self._live.target, self._run.spec.sampling
            generate = partial(self._workers.inference.generate, target, sampling)
            self._generate: Batcher[Prompt, Completion] = Batcher(
                generate, tasks, GENERATE_LINGER_SECONDS
            )
            judge = partial(self._workers.judge.judge, self._live.judge_model)
            self._judge: Batcher[JudgeInput, JudgeResult] = Batcher(
                judge, tasks, JUDGE_LINGER_SECONDS
            )
            yield tasks

    async def _items(
        self, read: Callable[[Run, Place, int], Page], tasks: asyncio.TaskGroup
    ) -> AsyncIterator[Item]:
        """The next page is read while this one is worked on."""
        run = copy(self._run)

        def fetch(start: Place) -> "asyncio.Task[Page]":
            return tasks.create_task(
                with_retries(lambda: asyncio.to_thread(read, run, start, PAGE_SIZE))
            )

        fetching: asyncio.Task[Page] | None = fetch(Place(-run.uncounted_cases, 0))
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
        return not (self._stopping.is_set() or self._limit_reached)

    async def _carry(self, item: Item) -> None:
        """Gives back what _admit took, stage by stage."""
        size = 0
        try:
            judge_input = judge_input_for(item.case, item.transcript or await self._play(item))
            # The input has a copy, and a long reply must not wait for the judge twice over.
            item.transcript = transcript = judge_input.transcript
            self._unjudged_bytes += (size := transcript.ByteSize())
            ruling = await self._rule(judge_input)
        except LimitReached as limit:
            self._limit_reached = str(limit)
        else:
            self._watch(self._judge_faults, ruling.failure)
            # A reply that met a judge which is out of action is left for resume to judge.
            if ruling.failure.scope != FAILURE_SCOPE_TARGET:
                if item.case.scores:
                    add_scores(ruling.verdict, item.case, self._run.spec.attack)
                self._recorder.add_verdict(item, ruling.verdict)
        self._unjudged.release()
        self._unjudged_bytes -= size
        self._judged_one.set()

    async def _play(self, item: Item) -> Transcript:
        monitor = self._monitor
        ask: Ask = self._ask
        try:
            try:
                if monitor:
                    monitor.begin(item)
                    ask = partial(monitor.watch, ask, item)
                item.transcript = transcript = await self._episode(item, ask)
                self._watch(self._target_faults, transcript.failure)
                committed = self._recorder.add_transcript(item)
                if monitor:
                    monitor.end(item)
                    if monitor.wants_a_turn() and not self._stopping.is_set():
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
            self._limit_reached = str(limit)

    async def _episode(self, item: Item, ask: Ask) -> Transcript:
        episode = Episode(item, self._run.spec.selection.seed, ask, self._workers.new_trial)
        async with self._room_for(most_requests(item.case) * self._pays):
            return await episode.play()

    async def play_aside(self, item: Item) -> Transcript:
        return await self._episode(item, self._ask)

    async def passes(self, case: Case, reply: Reply) -> bool:
        """By checks that need no judge model."""
        ruling: asyncio.Future[JudgeResult] = asyncio.Future()
        judge_input = judge_input_for(case, Transcript(replies=[reply]))
        await self._workers.judge.judge(Target(), [(judge_input, ruling)])
        return ruling.result().verdict.outcome == OUTCOME_PASS

    async def case_at(self, position: int) -> Case:
        return await with_retries(lambda: asyncio.to_thread(self._results.case_at, position))

    def _room_for(self, requests: int) -> AbstractAsyncContextManager[None]:
        return (
            self._budget.room_for(requests)
            if requests and self._budget.is_limited
            else nullcontext()
        )

    async def _ask(self, prompt: Prompt) -> Completion:
        if self._run.rejudge_of:
            reason = f"run {self._run.rejudge_of} has no reply to this case"
            return Completion(failure=Failure(reason=reason, scope=FAILURE_SCOPE_CASE))
        if not self._pays:
            return await self._generate(prompt)
        await load_images(self._files, prompt.turns)
        completion: Completion = await self._budget.spend(prompt, self._generate, self._run.spent)
        add_notes(self._run, completion.notes)
        return completion

    async def _rule(self, judge_input: JudgeInput) -> JudgeResult:
        shown = self._model_checks and any(c.kind in self._model_checks for c in judge_input.checks)
        if not shown:
            return await self._judge(judge_input)
        turns = [*judge_input.turns, *judge_input.follow_ups]
        async with self._illustrated if images_of(turns) else nullcontext():
            await load_images(self._files, turns)
            async with self._room_for(1):
                return await self._budget.spend(judge_input, self._judge, self._run.spent)

    def _watch(self, faults: Faults, failure: Failure) -> None:
        if reason := faults.reason_to_stop(failure):
            self.stop(run_pb2.RUN_STATE_STOPPED, reason)
