"""The life of a run: create, rejudge, watch, cancel and resume."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from copy import copy
from dataclasses import dataclass
from functools import partial
from importlib import metadata

from redrange.common.runs import STILL_RUNNING, finished, has_work_left
from redrange.controller.analysis.summary import summarise
from redrange.controller.execution.pipeline import Pipeline, Share
from redrange.controller.planning import vision_preflight
from redrange.controller.planning.evidence import needs_health_checks
from redrange.controller.planning.planner import Planner
from redrange.controller.planning.validation import check_concurrency
from redrange.controller.plans.accounts import take_own_limits
from redrange.controller.plans.sharing import Shares
from redrange.controller.runs.access_policy import Policy
from redrange.controller.runs.owner import CANCELLED, Owner
from redrange.controller.runs.resume import judged_by, reopen
from redrange.controller.runs.secret_redaction import keep_templates, strip_secrets
from redrange.controller.store.database import Database, Unlock
from redrange.controller.store.files import FileStore
from redrange.controller.store.results import ResultStore
from redrange.controller.store.runs import INTERRUPTED, RunStore, StoredRun
from redrange.controller.store.totals import Totals
from redrange.controller.workers import Workers
from redrange.runtime.budget.limits import Budget, LimitReached, add_spending
from redrange.runtime.errors import InvalidInput, ServiceFailed, WrongState
from redrange.runtime.rpc.context import current_caller, current_run
from redrange.runtime.rpc.streaming import acquired
from redrange.v1 import run_pb2
from redrange.v1.controller_pb2 import CalibrateRequest, RejudgeRunRequest, ResumeRunRequest
from redrange.v1.run_pb2 import (
    RUN_STATE_DONE,
    RUN_STATE_INTERRUPTED,
    RUN_STATE_RUNNING,
    Run,
    RunSpec,
)
from redrange.v1.target_pb2 import Target

POLL_SECONDS = 0.1
# With many runs, each is looked at less often; but well within the time that a lock may lapse.
POLLS_A_SECOND = 50
LONGEST_POLL_SECONDS = 1.0
STOPPING = "the server is stopping"

Planning = Callable[[Planner], Awaitable[Run]]


@dataclass(frozen=True)
class Planned:
    """A run that is owned, and ready to be worked on."""

    key: int
    unlock: Unlock
    run: Run
    # Its target and judge model, with their secrets.
    live: RunSpec


class Runs:
    def __init__(
        self, database: Database, workers: Workers, policy: Policy, *, is_server: bool
    ) -> None:
        self.store = RunStore(database)
        self.files = FileStore(database)
        self._database = database
        self._workers = workers
        self._is_server = is_server
        self._policy = policy
        self._shares = Shares(database)
        self._closing = False
        # Why runs stopped, where that could not be written down, as with a full disk.
        self._unrecorded: dict[int, str] = {}
        self._owned: dict[int, tuple[Owner, asyncio.Task[None]]] = {}

    def results(self, key: int) -> ResultStore:
        return ResultStore(self._database, key)

    def totals(self, key: int) -> Totals:
        return Totals(self._database, key)

    async def create(self, spec: RunSpec, request_id: str) -> Run:
        return await self._create(spec, request_id, lambda planner: planner.new_run(spec))

    async def calibrate(self, request: CalibrateRequest) -> Run:
        spec = RunSpec(
            selection=request.selection,
            target=Target(address="replay"),
            judge_model=request.judge_model,
        )
        return await self._create(
            spec, request.request_id, lambda planner: planner.calibration(spec)
        )

    async def rejudge(self, request: RejudgeRunRequest) -> Run:
        original = await asyncio.to_thread(self.store.find, request.run)
        if original.run.state == RUN_STATE_RUNNING:
            raise WrongState(f"run {original.run.id} {STILL_RUNNING}")
        if original.run.spec.HasField("attack") and original.run.state != RUN_STATE_DONE:
            raise WrongState(f"attack {original.run.id} is not finished; resume it first")
        spec = copy(original.run.spec)
        spec.judge_model.CopyFrom(request.judge_model)
        spec.calibration = request.calibration

        async def plan(planner: Planner) -> Run:
            await self._workers.reach_judge_model(spec)
            run = await planner.rejudging(original, spec)
            run.harmless_request = original.run.harmless_request
            return run

        return await self._create(spec, request.request_id, plan)

    async def _create(self, spec: RunSpec, request_id: str, how: Planning) -> Run:
        planned = await self.plan(spec, request_id, how)
        if isinstance(planned, Run):
            return planned
        try:
            await self.start(planned, Share())
        except BaseException:
            await self.abandon(planned)
            raise
        return planned.run

    async def plan(self, spec: RunSpec, request_id: str, how: Planning) -> Planned | Run:
        """A run to start or abandon; or the one that `request_id` has already made."""
        if len(request_id) > 200 or not request_id.isprintable():
            raise InvalidInput("request_id is at most 200 printable characters")
        owner = current_caller.get().name
        self._policy.apply(spec, owner)
        run = Run(id=secrets.token_hex(6), version=metadata.version("redrange"), owner=owner)
        current_run.set(run.id)
        while not (reserved := await self._reserve(run.id, request_id)):
            if earlier := await asyncio.to_thread(self.store.find_request, request_id):
                return earlier.run
            await asyncio.sleep(POLL_SECONDS)
        planned = Planned(*reserved, run, spec)
        try:
            run.MergeFrom(await how(Planner(self._workers, self._database, planned.key)))
            strip_secrets(run)
            keep_templates(run)
            await asyncio.to_thread(self.files.sweep)
        except BaseException:
            await self.abandon(planned)
            raise
        run.create_time.GetCurrentTime()
        return planned

    async def _reserve(self, run_id: str, request_id: str) -> tuple[int, Unlock] | None:
        reserve = partial(self.store.reserve, run_id, request_id)
        return await acquired(reserve, lambda reserved: reserved and reserved[1]())

    async def abandon(self, planned: Planned) -> None:
        planned.unlock()
        await asyncio.to_thread(self.store.drop_unplanned)

    async def resume(self, request: ResumeRunRequest, *, unasked: bool = False) -> Run:
        check_concurrency(request.concurrency)
        stored = await asyncio.to_thread(self.store.find, request.run)
        async with self._shares.one_at_a_time(stored.run):
            return await self._resume(stored, request, unasked)

    async def _resume(self, stored: StoredRun, request: ResumeRunRequest, unasked: bool) -> Run:
        unlock = await self._take(stored, "")
        try:
            run = await asyncio.to_thread(self.store.load, stored.key)
            # The user may have cancelled it since a server decided to pick it up.
            ended = unasked and run.state not in (RUN_STATE_RUNNING, RUN_STATE_INTERRUPTED)
            if ended or not has_work_left(run, request.retry_errors):
                unlock()
                return run
            current_run.set(run.id)
            if not unasked:
                await asyncio.to_thread(self.store.request_cancel, stored.key, False)
            if request.HasField("limits"):
                take_own_limits(run, request.limits)
            share, budget = await self._shares.to_resume(stored.key, run, may_renew=not unasked)
            earlier_judges = judged_by(run)
            try:
                live = await self._reopen(run, request, budget)
            except LimitReached as limit:
                await self.start(Planned(stored.key, unlock, run, run.spec), share, limit=limit)
                return run
            if await asyncio.to_thread(self.store.cancel_requested, stored.key):
                raise WrongState(f"run {run.id} was cancelled")
            new_judges = judged_by(run) != earlier_judges
            redone = await asyncio.to_thread(
                self._forget_what_to_redo, stored.key, run, request.retry_errors, new_judges
            )
            run.spec.concurrency = request.concurrency or run.spec.concurrency
            await self.start(Planned(stored.key, unlock, run, live), share, redone)
        except BaseException:
            unlock()
            raise
        return run

    def _forget_what_to_redo(self, key: int, run: Run, retry_errors: bool, new_judges: bool) -> int:
        """Returns how many requests that had failed are to be made again."""
        results, totals = self.results(key), self.totals(key)
        redone = 0
        if retry_errors or run.state == run_pb2.RUN_STATE_STOPPED:
            redone = results.forget_errors(only_of_target=not retry_errors)
        if not run.rejudge_of:
            if run.uncounted_cases:
                results.forget_errors(only_uncounted=True)
            if run.HasField("health"):
                totals.annotations.forget_outages()
            elif needs_health_checks(run):
                results.number_transcripts()
                run.health.SetInParent()
        if new_judges:
            results.forget_verdicts()
        run.ClearField("end_time")
        run.counts.CopyFrom(totals.counts(run))
        return redone

    async def _reopen(self, run: Run, request: ResumeRunRequest, budget: Budget) -> RunSpec:
        """A judge model is tested first, which must fit in the limits too."""
        if run.rejudge_of:
            await self._workers.reach_judge_model(run.spec)
        before = copy(run.spent)
        tests = 1 + vision_preflight.TRIES * vision_preflight.is_marked(run)
        room = budget.room_for(min(tests, run.spec.limits.requests or tests))
        async with room if run.spec.judge_model.address else nullcontext():
            live = await reopen(run, request, self._workers, self._policy)
            on_the_test = copy(run.spent)
            add_spending(on_the_test, before, -1)
            run.spent.CopyFrom(before)
            budget.add(on_the_test, run.spent)
        return live

    async def get(self, name: str) -> Run:
        stored = await asyncio.to_thread(self.store.find, name)
        if stored.run.state == RUN_STATE_INTERRUPTED and stored.key in self._unrecorded:
            stored.run.incomplete_reason = self._unrecorded[stored.key]
        if not stored.run.HasField("end_time"):
            await asyncio.to_thread(summarise, stored.run, self.totals(stored.key))
        return stored.run

    async def watch(self, name: str, cursor: str) -> AsyncIterator[tuple[Run, str]]:
        stored = await asyncio.to_thread(self.store.find, name)
        while self._will_go_on(stored):
            stored.run.state, stored.run.incomplete_reason = RUN_STATE_RUNNING, ""
            if cursor != (cursor := str(finished(stored.run.counts))):
                yield stored.run, cursor
            if owned := self._owned.get(stored.key):
                await asyncio.wait([owned[1]], timeout=self._poll_seconds())
            elif self._closing:
                raise ServiceFailed(STOPPING)
            else:
                await asyncio.sleep(POLL_SECONDS)
            stored = await asyncio.to_thread(self.store.find, stored.run.id)
        # Somebody may have resumed it in the meantime.
        if (run := await self.get(stored.run.id)).state != RUN_STATE_RUNNING:
            yield run, "end"
        else:
            async for moment in self.watch(run.id, cursor):
                yield moment

    def _poll_seconds(self) -> float:
        return min(LONGEST_POLL_SECONDS, POLL_SECONDS + len(self._owned) / POLLS_A_SECOND)

    def _will_go_on(self, stored: StoredRun) -> bool:
        if stored.run.state == RUN_STATE_INTERRUPTED:
            return stored.key in self._owned or (self._is_server and stored.in_a_servers_care)
        return stored.run.state == RUN_STATE_RUNNING

    async def cancel(self, name: str) -> Run:
        stored = await asyncio.to_thread(self.store.find, name)
        if stored.run.state == RUN_STATE_DONE:
            raise WrongState(f"run {stored.run.id} is already done")
        await asyncio.to_thread(self.store.request_cancel, stored.key)
        # A resume that is still getting ready holds the lock too.
        while await asyncio.to_thread(self.store.is_being_cancelled, stored.key):
            if self._closing:
                raise ServiceFailed(STOPPING)
            await asyncio.sleep(POLL_SECONDS)
        end = self.store.end_without_owner
        await asyncio.to_thread(end, stored.key, run_pb2.RUN_STATE_CANCELLED, CANCELLED)
        return await self.get(stored.run.id)

    async def delete(self, name: str) -> Run:
        stored = await asyncio.to_thread(self.store.find, name)
        async with self._shares.one_at_a_time(stored.run):
            unlock = await self._take(stored, "; cancel it first")
            try:
                await self._shares.before_deleting(stored)
                await asyncio.to_thread(self.store.delete, stored.key, stored.run)
            finally:
                unlock()
        return stored.run

    @asynccontextmanager
    async def tended(self, grace: float) -> AsyncIterator[None]:
        """On the way out, runs stop, and replies that are paid for get `grace` seconds to come."""
        try:
            yield
        finally:
            self._closing = True
            for owner, _ in self._owned.values():
                owner.pipeline.stop(RUN_STATE_INTERRUPTED, INTERRUPTED, grace)
            await asyncio.gather(*(task for _, task in self._owned.values()))

    async def start(
        self, planned: Planned, share: Share, redone: int = 0, limit: LimitReached | None = None
    ) -> None:
        """With `limit`, the run sends nothing, and ends as stopped by that."""
        if self._closing:
            raise ServiceFailed(STOPPING)
        key, run = planned.key, planned.run
        run.state = RUN_STATE_RUNNING
        run.accepted = run.limit_reached = False
        for field in ("end_time", "incomplete_reason", "metrics", "gate_results"):
            run.ClearField(field)
        await asyncio.to_thread(self.store.start, key, run, by_server=self._is_server)
        # The pipeline changes its own copy.
        run = copy(run)
        pipeline = Pipeline(key, run, planned.live, self._database, self._workers, share)
        pipeline.tolerate(redone)
        if limit:
            run.limit_reached = True
            pipeline.stop(run_pb2.RUN_STATE_STOPPED, str(limit))
        if self._closing:
            pipeline.stop(RUN_STATE_INTERRUPTED, INTERRUPTED)
        owner = Owner(key, run, pipeline, self.store, self.totals(key), self._poll_seconds)
        task = asyncio.create_task(owner.work(planned.unlock))
        self._owned[key] = (owner, task)
        self._shares.at_work[key] = (run, share)
        task.add_done_callback(lambda _: self._let_go(key))

    def _let_go(self, key: int) -> None:
        owner, _ = self._owned.pop(key)
        del self._shares.at_work[key]
        self._unrecorded.pop(key, None)
        if owner.unrecorded:
            self._unrecorded[key] = owner.unrecorded

    async def _take(self, stored: StoredRun, advice: str) -> Unlock:
        # Its last owner here may have let go of the lock, and still be on its way out.
        if (owned := self._owned.get(stored.key)) and stored.run.state != RUN_STATE_RUNNING:
            await asyncio.wait([owned[1]], timeout=1)
        is_ours = stored.key in self._owned
        lock = partial(self._database.lock, stored.key)
        if is_ours or not (unlock := await acquired(lock, lambda unlock: unlock and unlock())):
            raise WrongState(f"run {stored.run.id} {STILL_RUNNING}{advice}")
        return unlock
