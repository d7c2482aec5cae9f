"""A transcript as it is made: adds steps, stores them, replays stored ones, and notes its end."""

import asyncio
from collections.abc import Awaitable, Sequence
from itertools import takewhile
from typing import Protocol, TypeVar

from redrange.common.reasons import Reason
from redrange.controller.execution.stopping import Stopped
from redrange.controller.store.items import Item
from redrange.runtime.budget.limits import LimitReached
from redrange.runtime.errors import UserError
from redrange.solvers.solver import Node
from redrange.v1.case_pb2 import FAILURE_SCOPE_CASE, OUTCOME_ERROR, Failure, Step, Transcript

T = TypeVar("T")


class Listener(Protocol):
    async def save(self, item: Item, steps: Sequence[Step]) -> None:
        """Store the steps after `item.saved_steps`. Raises Stopped if no request is to follow."""

    def on_request(self) -> int:
        """Returns the request's number."""

    def on_reply(self, item: Item, number: int, step: Step) -> None: ...


class EndOfCase(BaseException):
    """Not an Exception, so that a solver which retries does not catch it."""


def _request_of(step: Step) -> tuple[object, ...]:
    note = step.verdict.reason if not step.checks else ""
    return step.parent, step.turns, step.checks, step.brief, note


def _first_to_replay(stored: Sequence[Step]) -> int:
    """A retry begins afresh if the solver gave up before it had asked the target anything."""
    first = 1
    for number, step in enumerate(takewhile(lambda step: not step.HasField("reply"), stored), 1):
        if step.verdict.outcome == OUTCOME_ERROR:
            first = number + 1
    return first


class Recording:
    def __init__(self, item: Item, listener: Listener | None, stored: Sequence[Step]) -> None:
        """Without a listener, nothing is stored."""
        self._item, self._listener = item, listener
        self.is_stored = listener is not None
        self.transcript = Transcript(steps=stored)
        # The numbers of the stored steps that the solver has not asked for again.
        self._to_replay = list(range(_first_to_replay(stored), len(stored) + 1))
        item.saved_steps = len(stored)
        # Raised again at the end, in case the solver caught it.
        self.interruption: Exception | None = None

    @property
    def has_ended(self) -> bool:
        return bool(self.interruption) or self.transcript.HasField("failure")

    def requests_paid(self) -> int:
        """Those whose answers are yet to be replayed."""
        results = [self.transcript.steps[n - 1].WhichOneof("result") for n in self._to_replay]
        return results.count("reply") + results.count("written")

    def require_open(self) -> None:
        if self.has_ended:
            raise EndOfCase

    def replayed(self, asked: Step) -> Node | None:
        self.require_open()
        for number in self._to_replay:
            step = self.transcript.steps[number - 1]
            if _request_of(step) == _request_of(asked):
                self._to_replay.remove(number)
                return Node(number, step)
        return None

    def add(self, step: Step) -> Node:
        steps = self.transcript.steps
        steps.append(step)
        return Node(len(steps), steps[-1])

    async def store(self) -> None:
        """Raises Stopped if no request is to follow."""
        if self._listener:
            await self._listener.save(self._item, self.transcript.steps)

    async def save(self) -> None:
        """Ends the case if no request is to follow."""
        await self.noting_stops(self.store())

    async def noting_stops(self, work: Awaitable[T]) -> T:
        try:
            return await work
        except (LimitReached, Stopped, UserError) as interruption:
            self.interruption = interruption
            raise EndOfCase from None
        except asyncio.CancelledError:
            # The reply could have been a failure, and nobody will see it.
            self.solver_failed("it cancelled a request")
            raise

    def solver_failed(self, cause: str) -> EndOfCase:
        reason = Reason("solver_failed", "the solver failed: {}", cause)
        return self.fail(Failure(**reason.fields, scope=FAILURE_SCOPE_CASE))

    def fail(self, failure: Failure, at: Node | None = None) -> EndOfCase:
        at = at or self.add(Step(turns=self._item.case.turns[-1:]))
        self.transcript.last = at.number
        self.transcript.failure.CopyFrom(failure)
        return EndOfCase()
