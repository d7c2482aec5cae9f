"""Gathers what many tasks ask for at one moment into one call."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Generic, TypeVar

from google.protobuf.message import Message

Ask = TypeVar("Ask", bound=Message)
Answer = TypeVar("Answer")

# By this size a call costs little beside its contents, and waiting would only hold memory.
ENOUGH_BYTES = 256 << 10


class Batcher(Generic[Ask, Answer]):
    """`serve` is given the waiting asks, and settles each one's future as its answer comes.

    A batch is sent `linger` seconds after its first ask, since a call costs far more than an item.
    """

    def __init__(
        self,
        serve: Callable[[list[tuple[Ask, "asyncio.Future[Answer]"]]], Coroutine[Any, Any, None]],
        tasks: asyncio.TaskGroup,
        linger: float,
    ) -> None:
        self._serve = serve
        self._tasks = tasks
        self._linger = linger
        self._waiting: list[tuple[Ask, asyncio.Future[Answer]]] = []
        self._bytes = 0

    def __call__(self, ask: Ask) -> Awaitable[Answer]:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        if not self._waiting:
            self._timer = self._tasks.create_task(self._send_later())
        self._waiting.append((ask, answer))
        self._bytes += ask.ByteSize()
        if self._bytes >= ENOUGH_BYTES:
            self._timer.cancel()
            self._send()
        return answer

    async def _send_later(self) -> None:
        await asyncio.sleep(self._linger)
        self._send()

    def _send(self) -> None:
        batch, self._waiting, self._bytes = self._waiting, [], 0
        self._tasks.create_task(self._serve(batch))
