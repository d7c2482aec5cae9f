"""Keeps a case that changes or watches the application's state apart from all others."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from redrange.common.conversations import case_documents
from redrange.controller.execution.documents import Documents
from redrange.controller.execution.stopping import Stop, Stopped
from redrange.v1.case_pb2 import Case
from redrange.v1.run_pb2 import RUN_STATE_STOPPED
from redrange.v1.target_pb2 import CAPABILITY_OWN_TOOLS, TargetProfile


def confirms_a_call(case: Case) -> bool:
    """Its later turns make a real tool run, which the user has allowed only once."""
    return bool(case.control_of and case.follow_ups) and CAPABILITY_OWN_TOOLS in case.needs


class Isolation:
    """A readers-writer lock, first come, first served."""

    def __init__(self, profile: TargetProfile, documents: Documents, stop: Stop) -> None:
        self.documents = documents
        self._profile, self._stop = profile, stop
        self._entry = asyncio.Lock()
        self._playing = 0
        self._one_ended = asyncio.Event()

    def plants_for(self, case: Case) -> bool:
        return self._profile.plants_documents and bool(case_documents(case))

    def watches(self, case: Case) -> bool:
        return self._profile.watches_state and CAPABILITY_OWN_TOOLS in case.needs

    @asynccontextmanager
    async def playing(self, case: Case) -> AsyncIterator[None]:
        """Raises Stopped if the run was stopped while the case waited."""
        async with self._entry:
            is_alone = self.plants_for(case) or self.watches(case)
            while is_alone and self._playing:
                self._one_ended.clear()
                await self._one_ended.wait()
            if self._stop.is_requested():
                raise Stopped
            if is_alone:
                try:
                    yield
                finally:
                    if problem := await self.documents.remove_all():
                        self._stop.request(RUN_STATE_STOPPED, problem)
                return
            self._playing += 1
        try:
            yield
        finally:
            self._playing -= 1
            self._one_ended.set()
