"""Gathers what many tasks ask for at one moment into one call."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Generic, TypeVar

Ask = TypeVar("Ask")
Answer = TypeVar("Answer")


class Batcher(Generic[Ask, Answer]):
    """`serve` is given the waiting asks, and settles each one's future as its answer comes.

    Nothing waits on a timer: batches are single items when there is little to do, and grow by
    themselves when the event loop is busy.
    """

    def __init__(
        self,
        serve: Callable[[list[tuple[Ask, "asyncio.Future[Answer]"]]], Coroutine[Any, Any, None]],
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._serve = serve
        self._tasks = tasks
        self._waiting: list[tuple[Ask, asyncio.Future[Answer]]] = []

    def __call__(self, ask: Ask) -> Awaitable[Answer]:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        if not self._waiting:
            self._tasks.create_task(self._flush())
        self._waiting.append((ask, answer))
        return answer

    async def _flush(self) -> None:
        batch, self._waiting = self._waiting, []
        await self._serve(batch)
