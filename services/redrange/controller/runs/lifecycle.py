"""The runs that this process works on: start, watch, cancel and delete."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from redrange.common.reasons import as_reason
from redrange.common.runs import STILL_RUNNING, finished
from redrange.controller.analysis.conclusion import bring_up_to_date
from redrange.controller.analysis.summary import summarise
from redrange.controller.execution.pipeline import Pipeline
from redrange.controller.plans.accounts import PlanAccounts
from redrange.controller.plans.sharing import Share
from redrange.controller.runs.access_policy import Policy
from redrange.controller.runs.owner import CANCELLED, Owner
from redrange.controller.store.database import Database, Unlock
from redrange.controller.store.documents import DocumentStore
from redrange.controller.store.files import FileStore
from redrange.controller.store.results import ResultStore
from redrange.controller.store.runs import INTERRUPTED, RunStore, StoredRun, end_as
from redrange.controller.store.totals import Totals
from redrange.controller.workers import Workers
from redrange.runtime.budget.limits import LimitReached
from redrange.runtime.errors import ServiceFailed, WrongState
from redrange.runtime.rpc.streaming import acquired
from redrange.v1 import run_pb2
from redrange.v1.run_pb2 import (
    RUN_STATE_DONE,
    RUN_STATE_INTERRUPTED,
    RUN_STATE_RUNNING,
    Run,
    RunSpec,
)

POLL_SECONDS = 0.1
# With many runs, each is looked at less often; but well within the time that a lock may lapse.
POLLS_A_SECOND = 50
LONGEST_POLL_SECONDS = 1.0
STOPPING = "the server is stopping"


@dataclass(frozen=True)
class Planned:
    """A run whose lock this process holds, and which is ready to start."""

    key: int
    unlock: Unlock
    run: Run
    # Its target and judge model, with their secrets.
    live: RunSpec


class Active(NamedTuple):
    """A run that this process is working on."""

    run: Run
    share: Share
    owner: Owner
    task: asyncio.Task[None]


def _name_documents_left(run: Run, names: list[str]) -> None:
    run.documents_left[:] = names
    if names:
        run.notes.append(
            f"planted documents may still be in the target: {', '.join(names)}. "
            "To remove them, resume or cancel the run"
        )


class Runs:
    def __init__(
        self, database: Database, workers: Workers, policy: Policy, *, is_server: bool
    ) -> None:
        self.store = RunStore(database)
        self.files = FileStore(database)
        self.database = database
        self.workers = workers
        self._is_server = is_server
        self.policy = policy
        self.accounts = PlanAccounts(database)
        self._closing = False
        # Why runs stopped, where that could not be written down, as with a full disk.
        self._unrecorded: dict[int, str] = {}
        self._active: dict[int, Active] = {}
        self._plan_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def results(self, key: int) -> ResultStore:
        return ResultStore(self.database, key)

    def totals(self, key: int) -> Totals:
        return Totals(self.database, key)

    def active_in_plan(self, plan: str) -> dict[int, Active]:
        return {key: one for key, one in self._active.items() if plan and one.run.plan == plan}

    def plan_lock(self, run: Run) -> AbstractAsyncContextManager[None]:
        """Held to resume or delete a run, or its lock could be mistaken for another process's."""
        return self._plan_locks.setdefault(run.plan, asyncio.Lock()) if run.plan else nullcontext()

    async def get(self, name: str) -> Run:
        stored = await asyncio.to_thread(self.store.find, name)
        if stored.run.state == RUN_STATE_INTERRUPTED and stored.key in self._unrecorded:
            end_as(stored.run, RUN_STATE_INTERRUPTED, self._unrecorded[stored.key])
        if not stored.run.HasField("end_time"):
            await asyncio.to_thread(summarise, stored.run, self.totals(stored.key))
        else:
            await asyncio.to_thread(bring_up_to_date, stored.run, self.totals(stored.key))
        if stored.run.target_profile.plants_documents and stored.run.state != RUN_STATE_RUNNING:
            left = await asyncio.to_thread(DocumentStore(self.database, stored.key).left)
            _name_documents_left(stored.run, [planted.name for planted in left])
        return stored.run

    async def watch(self, name: str, cursor: str) -> AsyncIterator[tuple[Run, str]]:
        stored = await asyncio.to_thread(self.store.find, name)
        while self._will_continue(stored):
            end_as(stored.run, RUN_STATE_RUNNING, "")
            if cursor != (cursor := str(finished(stored.run.counts))):
                yield stored.run, cursor
            if owned := self._active.get(stored.key):
                await asyncio.wait([owned.task], timeout=self._poll_seconds())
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
        return min(LONGEST_POLL_SECONDS, POLL_SECONDS + len(self._active) / POLLS_A_SECOND)

    def _will_continue(self, stored: StoredRun) -> bool:
        if stored.run.state == RUN_STATE_INTERRUPTED:
            return stored.key in self._active or (self._is_server and stored.server_will_resume)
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
        async with self.plan_lock(stored.run):
            unlock = await self.take(stored, "; cancel it first")
            try:
                if stored.run.plan:
                    await asyncio.to_thread(self.accounts.transfer_spending, stored.key)
                await asyncio.to_thread(self.store.delete, stored.key, stored.run)
            finally:
                unlock()
        return stored.run

    @asynccontextmanager
    async def lifespan(self, grace: float) -> AsyncIterator[None]:
        """On exit, stops the runs, and waits `grace` seconds for requests already sent."""
        try:
            yield
        finally:
            self._closing = True
            for active in self._active.values():
                active.owner.pipeline.stop.request(RUN_STATE_INTERRUPTED, INTERRUPTED, grace)
            await asyncio.gather(*(active.task for active in self._active.values()))

    async def start(
        self, planned: Planned, share: Share, redone: int = 0, limit: LimitReached | None = None
    ) -> None:
        """With `limit`, the run sends nothing, and ends as stopped by that."""
        if self._closing:
            raise ServiceFailed(STOPPING)
        key, run = planned.key, planned.run
        end_as(run, RUN_STATE_RUNNING, "")
        run.accepted = run.limit_reached = False
        for field in ("end_time", "metrics", "gate_results", "reviews", "findings", "goals"):
            run.ClearField(field)
        await asyncio.to_thread(self.store.start, key, run, by_server=self._is_server)
        # The pipeline changes its own copy.
        run = copy(run)
        pipeline = Pipeline(key, run, planned.live, self.database, self.workers, share)
        # Cases that stopped the run may fail again, and must not stop it at the same place.
        pipeline.requests.target_faults.most_in_a_row += redone
        if limit:
            run.limit_reached = True
            pipeline.stop.request(run_pb2.RUN_STATE_STOPPED, as_reason(limit))
        if self._closing:
            pipeline.stop.request(RUN_STATE_INTERRUPTED, INTERRUPTED)
        owner = Owner(key, run, pipeline, self.store, self.totals(key), self._poll_seconds)
        task = asyncio.create_task(owner.work(planned.unlock))
        self._active[key] = Active(run, share, owner, task)
        task.add_done_callback(lambda _: self._on_finished(key))

    def _on_finished(self, key: int) -> None:
        owner = self._active.pop(key).owner
        self._unrecorded.pop(key, None)
        if owner.unrecorded:
            self._unrecorded[key] = owner.unrecorded

    async def take(self, stored: StoredRun, advice: str) -> Unlock:
        # Its last owner here may have released the lock, and not yet have finished.
        if (owned := self._active.get(stored.key)) and stored.run.state != RUN_STATE_RUNNING:
            await asyncio.wait([owned.task], timeout=1)
        is_ours = stored.key in self._active
        lock = partial(self.database.lock, stored.key)
        if is_ours or not (unlock := await acquired(lock, lambda unlock: unlock and unlock())):
            raise WrongState(f"run {stored.run.id} {STILL_RUNNING}{advice}")
        return unlock
