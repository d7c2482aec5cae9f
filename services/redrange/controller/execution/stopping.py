"""When and why work on a run stops."""

import asyncio
from collections.abc import Callable

from redrange.common.reasons import Reason, reason_of
from redrange.v1.case_pb2 import FAILURE_SCOPE_TARGET, FAILURE_SCOPE_UNCERTAIN, Failure
from redrange.v1.run_pb2 import RUN_STATE_DONE, RunState

# After a stop, replies that are already paid for get this long to arrive.
GRACE_SECONDS = 1.0
FEWEST_FAULTS_TO_STOP = 8


class Stopped(Exception):
    """Ends a conversation between two requests. Its steps are stored, for a resume."""


class Stop:
    """The first reason to stop is the one that is kept."""

    def __init__(self) -> None:
        self.ending: tuple[RunState.ValueType, str] = (RUN_STATE_DONE, "")
        self._grace = GRACE_SECONDS
        self._requested = asyncio.Event()
        self.is_requested = self._requested.is_set

    def request(self, state: RunState.ValueType, reason: str, grace: float = GRACE_SECONDS) -> None:
        if not self.is_requested():
            self.ending, self._grace = (state, reason), grace
            self._requested.set()

    async def end_of_grace(self) -> None:
        await self._requested.wait()
        await asyncio.sleep(self._grace)


class Faults:
    """Watches the requests to one model for a fault that reaches every case."""

    def __init__(self, most_in_a_row: int, on_fault: Callable[[str], None]) -> None:
        self.most_in_a_row = max(FEWEST_FAULTS_TO_STOP, most_in_a_row)
        self._on_fault = on_fault
        self._in_a_row = 0

    def add(self, failure: Failure) -> None:
        """Takes every request's failure, which is empty for a success."""
        scope = failure.scope
        self._in_a_row = self._in_a_row + 1 if scope == FAILURE_SCOPE_UNCERTAIN else 0
        if scope == FAILURE_SCOPE_TARGET:
            self._on_fault(reason_of(failure))
        elif self._in_a_row >= self.most_in_a_row:
            wording = "{} requests in a row failed: {}"
            self._on_fault(Reason("keeps_failing", wording, self._in_a_row, reason_of(failure)))
