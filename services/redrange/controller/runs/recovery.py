"""Resumes the runs that were in progress when a server stopped."""

import asyncio
import logging
from contextlib import suppress

from redrange.common.reasons import Reason
from redrange.controller.runs.lifecycle import Runs
from redrange.controller.runs.resume import resume
from redrange.controller.store.runs import StoredRun
from redrange.runtime.errors import InvalidInput, ServiceFailed, Unavailable, UserError, WrongState
from redrange.runtime.rpc.context import current_run
from redrange.runtime.rpc.retry import with_retries
from redrange.v1.controller_pb2 import ResumeRunRequest
from redrange.v1.run_pb2 import RUN_STATE_INTERRUPTED

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0


class Recovery:
    def __init__(self, runs: Runs, lock_may_lapse_seconds: float) -> None:
        """Waits `lock_may_lapse_seconds` before a resume, in case the run's owner is alive."""
        self._runs = runs
        self._lapse = lock_may_lapse_seconds
        self._recovering: set[int] = set()

    async def poll(self) -> None:
        # A task for each run, since one may wait long for a model or a judge.
        async with asyncio.TaskGroup() as tasks:
            while True:
                with suppress(UserError):
                    left = await asyncio.to_thread(self._runs.store.to_recover)
                    for stored in reversed(left):
                        if stored.key not in self._recovering:
                            self._recovering.add(stored.key)
                            tasks.create_task(self._recover(stored))
                await asyncio.sleep(POLL_SECONDS)

    async def _recover(self, stored: StoredRun) -> None:
        current_run.set(stored.run.id)
        try:
            await asyncio.sleep(self._lapse)
            try:
                await with_retries(lambda: self._resume(stored))
            except (InvalidInput, Unavailable) as error:
                log.warning("the run waits for resume")
                wording = "the server was restarted, and the run waits for resume: {}"
                reason = Reason("interrupted", wording, str(error))
                end = self._runs.store.end_without_owner
                await asyncio.to_thread(end, stored.key, RUN_STATE_INTERRUPTED, reason)
        except WrongState:
            log.info("the run, or one that shares its limit, has an owner again")
        except UserError:
            await asyncio.sleep(10 * POLL_SECONDS)
        except Exception:
            log.exception("the run could not be picked up")
            await asyncio.sleep(60 * POLL_SECONDS)
        finally:
            self._recovering.discard(stored.key)

    async def _resume(self, stored: StoredRun) -> None:
        try:
            await resume(self._runs, ResumeRunRequest(run=stored.run.id), automatic=True)
        except InvalidInput as error:
            # A user is refused at once for a sandbox that fails; here it may be starting too.
            raise error.__cause__ if isinstance(error.__cause__, ServiceFailed) else error from None
