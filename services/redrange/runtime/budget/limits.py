"""Holds the requests and tokens of a run, or of all a plan's runs, to the user's limits."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from copy import copy
from typing import TypeVar

from redrange.common.reasons import Reason
from redrange.v1.case_pb2 import FAILURE_SCOPE_ALLOWANCE, Part, Turn
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.judge_pb2 import JudgeInput, JudgeResult
from redrange.v1.run_pb2 import Run
from redrange.v1.spending_pb2 import Spending

Ask = TypeVar("Ask", Prompt, JudgeInput)
Answer = TypeVar("Answer", Completion, JudgeResult)

CHARACTERS_A_TOKEN = 4
TOKENS_AN_IMAGE = 800
TOKENS_A_TURN = 4
# Far from the limit, an ask is allowed its retries at once; near it, one request at a time.
LARGEST_GRANT = 32
GRANTS_AHEAD = 256


class LimitReached(Exception):
    """Nothing is in flight, and what is left is not enough."""


def tokens_in(parts: Sequence[Part]) -> int:
    """An estimate."""
    return TOKENS_A_TURN + sum(
        TOKENS_AN_IMAGE if part.HasField("image") else part.ByteSize() // CHARACTERS_A_TOKEN
        for part in parts
    )


def prompt_tokens(turns: Sequence[Turn]) -> int:
    return sum(tokens_in(turn.parts) for turn in turns)


def add_spending(total: Spending, more: Spending, times: int = 1) -> None:
    total.requests += times * more.requests
    total.tokens += times * more.tokens


def counted_toward_limits(run: Run) -> Spending:
    counted = copy(run.spent)
    add_spending(counted, run.spent_under_earlier_limits, -1)
    return counted


class Budget:
    """Requests never pass their limit. Tokens can, by what the last replies were underestimated."""

    def __init__(self, limits: Spending, already: Spending | None = None) -> None:
        self._limits = limits
        self.is_limited = bool(limits.requests or limits.tokens)
        self._most_requests = limits.requests or math.inf
        self._most_tokens = limits.tokens or math.inf
        self._spent = Spending()
        self._spent.MergeFrom(already or Spending())
        self._held = Spending()
        self._promised = 0
        # The most tokens that one ask has cost.
        self._dearest = 0
        self._changed = asyncio.Event()

    def requests_left(self) -> int:
        """0 if there is no limit."""
        return max(0, self._limits.requests - self._spent.requests)

    def require(self, requests: int, tokens: int = 1) -> None:
        spent = self._spent
        if spent.requests + requests > self._most_requests:
            wording = "the limit of {} requests is reached"
            raise LimitReached(Reason("limit", wording, self._limits.requests))
        if spent.tokens + tokens > self._most_tokens:
            wording = "the limit of {} tokens is reached"
            raise LimitReached(Reason("limit", wording, self._limits.tokens))

    def add(self, spent: Spending, ledger: Spending) -> None:
        add_spending(self._spent, spent)
        add_spending(ledger, spent)

    @asynccontextmanager
    async def room_for(self, requests: int) -> AsyncIterator[None]:
        """So that a conversation is not begun unless it can be ended."""
        while self._promised and self._promised + requests > self._requests_free():
            await self._changed.wait()
        self.require(requests)
        self._promised += requests
        try:
            yield
        finally:
            self._promised -= requests
            self._wake()

    async def spend(
        self, ask: Ask, call: Callable[[Ask], Awaitable[Answer]], ledger: Spending
    ) -> Answer:
        """Make the call, again with a larger allowance if it runs out. Raises LimitReached."""
        if not self.is_limited:
            answer = await call(ask)
            add_spending(ledger, answer.spent)
            return answer
        wanted = 1
        while True:
            grant = await self._hold(wanted, prompt_tokens(ask.turns))
            ask.allowance = grant.requests if self._limits.requests else 0
            try:
                answer = await call(ask)
                self.add(answer.spent, ledger)
                self._dearest = max(self._dearest, answer.spent.tokens)
            finally:
                add_spending(self._held, grant, -1)
                self._wake()
            if answer.failure.scope != FAILURE_SCOPE_ALLOWANCE:
                return answer
            wanted = 2 * grant.requests

    async def _hold(self, requests: int, tokens_read: int) -> Spending:
        while True:
            tokens = max(tokens_read, self._dearest)
            if not self._held.requests:
                self.require(requests)
                break
            # Until a reply has been seen, one request could cost anything.
            known = self._dearest or not self._limits.tokens
            fits = known and self._spent.tokens + self._held.tokens + tokens <= self._most_tokens
            if fits and requests <= self._requests_free():
                break
            await self._changed.wait()
        ample = int(min(LARGEST_GRANT, self._requests_free() / GRANTS_AHEAD))
        grant = Spending(requests=max(requests, ample), tokens=tokens)
        add_spending(self._held, grant)
        return grant

    def _requests_free(self) -> float:
        return self._most_requests - self._spent.requests - self._held.requests

    def _wake(self) -> None:
        changed, self._changed = self._changed, asyncio.Event()
        changed.set()
