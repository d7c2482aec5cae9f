"""The life of a run: create, watch, cancel and resume."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import metadata

from redrange.controller.owner import CANCELLED, Owner, summarise
from redrange.controller.pipeline import Pipeline
from redrange.controller.planning import Planner, check_concurrency, check_spec
from redrange.controller.store.database import Database, Unlock
from redrange.controller.store.files import FileStore
from redrange.controller.store.results import ResultStore
from redrange.controller.store.runs import INTERRUPTED, RunStore
from redrange.controller.workers import Workers
from redrange.runtime.errors import InvalidInput, UserError, WrongState
from redrange.v1 import run_pb2
from redrange.v1.controller_pb2 import ResumeRunRequest
from redrange.v1.messages import finished
from redrange.v1.run_pb2 import RUN_STATE_DONE, RUN_STATE_RUNNING, Run, RunSpec
from redrange.v1.target_pb2 import Target

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1


class Runs:
    def __init__(self, database: Database, workers: Workers, *, is_server: bool) -> None:
        self.store = RunStore(database)
        self.files = FileStore(database)
        self._database = database
        self._workers = workers
        self._is_server = is_server
        self._owned: dict[int, tuple[Pipeline, asyncio.Task[None]]] = {}

    def results(self, key: int) -> ResultStore:
        return ResultStore(self._database, key)

    async def create(self, spec: RunSpec, request_id: str) -> Run:
        check_spec(spec)
        if len(request_id) > 200 or not request_id.isprintable():
            raise InvalidInput("request_id is at most 200 printable characters")
        run_id = secrets.token_hex(6)
        while not (reserved := await asyncio.to_thread(self.store.reserve, run_id, request_id)):
            if earlier := await asyncio.to_thread(self.store.find_request, request_id):
                return earlier.run
            await asyncio.sleep(POLL_SECONDS)
        key, unlock = reserved
        try:
            run = await Planner(self._workers, self.files).plan(spec, self.results(key))
            run.id = run_id
            run.version = metadata.version("redrange")
            run.create_time.GetCurrentTime()
            await self._start(key, run, spec.target, unlock)
        except BaseException:
            unlock()
            await asyncio.to_thread(self.store.drop_unplanned)
            raise
        return run

    async def resume(self, request: ResumeRunRequest) -> Run:
        check_concurrency(request.concurrency)
        stored = await asyncio.to_thread(self.store.find, request.run)
        if not (unlock := await asyncio.to_thread(self._database.lock, stored.key)):
            raise WrongState(f"run {stored.run.id} is still running")
        try:
            run = await asyncio.to_thread(self.store.load, stored.key)
            if run.state == RUN_STATE_DONE and not (request.retry_errors and run.counts.errors):
                unlock()
                return run
            target = _with_secrets(run, request)
            await self._note_changes(run, target)
            results = self.results(stored.key)
            redone = 0
            if request.retry_errors or run.state == run_pb2.RUN_STATE_STOPPED:
                only_of_target = not request.retry_errors
                redone = await asyncio.to_thread(
                    results.forget_errors, only_of_target=only_of_target
                )
            run.counts.CopyFrom(await asyncio.to_thread(results.count, run.counts.total))
            run.spec.concurrency = request.concurrency or run.spec.concurrency
            await self._start(stored.key, run, target, unlock, redone)
        except BaseException:
            unlock()
            raise
        return run

    async def get(self, name: str) -> Run:
        stored = await asyncio.to_thread(self.store.find, name)
        if not stored.run.HasField("end_time"):
            await asyncio.to_thread(summarise, stored.run, self.results(stored.key))
        return stored.run

    async def watch(self, name: str, cursor: str) -> AsyncIterator[tuple[Run, str]]:
        stored = await asyncio.to_thread(self.store.find, name)
        while stored.run.state == RUN_STATE_RUNNING:
            if cursor != (cursor := str(finished(stored.run.counts))):
                yield stored.run, cursor
            if owned := self._owned.get(stored.key):
                await asyncio.wait([owned[1]], timeout=POLL_SECONDS)
            else:
                await asyncio.sleep(POLL_SECONDS)
            stored = await asyncio.to_thread(self.store.find, stored.run.id)
        yield await self.get(stored.run.id), "end"

    async def cancel(self, name: str) -> Run:
        stored = await asyncio.to_thread(self.store.find, name)
        if stored.run.state == RUN_STATE_DONE:
            raise WrongState(f"run {stored.run.id} is already done")
        await asyncio.to_thread(self.store.request_cancel, stored.key)
        async for run, _ in self.watch(stored.run.id, ""):
            if run.state == run_pb2.RUN_STATE_INTERRUPTED:
                await asyncio.to_thread(self._mark_cancelled, stored.key)
        return await self.get(stored.run.id)

    @asynccontextmanager
    async def tended(self) -> AsyncIterator[None]:
        """A server picks up its runs. On the way out, runs stop and keep what was paid for."""
        picking_up = asyncio.create_task(self._pick_up()) if self._is_server else None
        try:
            yield
        finally:
            if picking_up:
                picking_up.cancel()
            for pipeline, _ in self._owned.values():
                pipeline.stop(run_pb2.RUN_STATE_INTERRUPTED, INTERRUPTED)
            await asyncio.gather(*(task for _, task in self._owned.values()))

    async def _pick_up(self) -> None:
        """Carry on with the runs that a server was working on when it ended."""
        for stored in await asyncio.to_thread(self.store.left_by_a_server):
            try:
                await self.resume(ResumeRunRequest(run=stored.run.id))
                log.info("run %s resumed", stored.run.id)
            except UserError as error:
                log.warning("run %s waits for resume: %s", stored.run.id, error)

    async def _start(
        self, key: int, run: Run, target: Target, unlock: Unlock, redone: int = 0
    ) -> None:
        run.state = RUN_STATE_RUNNING
        for field in ("end_time", "incomplete_reason", "metrics"):
            run.ClearField(field)
        await asyncio.to_thread(self.store.start, key, run, by_server=self._is_server)
        # The pipeline changes its own copy.
        run = Run.FromString(run.SerializeToString())
        results = self.results(key)
        pipeline = Pipeline(key, run, target, results, self._workers)
        pipeline.tolerate(redone)
        task = asyncio.create_task(Owner(key, run, pipeline, self.store, results).work(unlock))
        self._owned[key] = (pipeline, task)
        task.add_done_callback(lambda _: self._owned.pop(key))

    async def _note_changes(self, run: Run, target: Target) -> None:
        before = run.target_profile.details
        for name, now in (await self._workers.open_target(target)).details.items():
            note = f"the target's {name} was {before.get(name)}, and {now} after a resume"
            if now != before.get(name) and note not in run.notes:
                run.notes.append(note)

    def _mark_cancelled(self, key: int) -> None:
        """For a run with no owner to do it."""
        if unlock := self._database.lock(key):
            try:
                run = self.store.load(key)
                if run.state != RUN_STATE_DONE:
                    run.state, run.incomplete_reason = run_pb2.RUN_STATE_CANCELLED, CANCELLED
                    self.store.save(key, run)
            finally:
                unlock()


def _with_secrets(run: Run, request: ResumeRunRequest) -> Target:
    """The run's target, with the secrets that were not stored."""
    if run.needs_api_key and not request.api_key:
        raise InvalidInput("the run's key was not stored; name it again with --api-key-env")
    withheld = set(run.target_profile.secret_options)
    if missing := withheld - request.secret_options.keys():
        raise InvalidInput(
            f"the value of {min(missing)} was not stored; give it again with --target-option"
        )
    for name, value in request.secret_options.items():
        if name not in withheld and run.spec.target.options.get(name) != value:
            raise InvalidInput(f"target option {name} cannot be changed in mid-run")
    run.needs_api_key = bool(request.api_key)
    target = Target(api_key=request.api_key)
    target.MergeFrom(run.spec.target)
    target.options.update(request.secret_options)
    return target
