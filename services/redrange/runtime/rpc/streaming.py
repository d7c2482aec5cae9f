"""Streams the results of concurrent work in batches, as they finish."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from redrange.common.transport import M, in_batches

T = TypeVar("T")

# A message costs more than several items, so those that finish together travel together.
LINGER_SECONDS = 0.001
HEARTBEAT_SECONDS = 10


async def acquired(acquire: Callable[[], T], release: Callable[[T], object]) -> T:
    """Acquire on a thread. If the caller is cancelled meanwhile, what is acquired is released."""

    def release_unwanted(acquiring: "asyncio.Task[T]") -> None:
        if not acquiring.cancelled() and not acquiring.exception():
            release(acquiring.result())

    acquiring = asyncio.create_task(asyncio.to_thread(acquire))
    try:
        return await asyncio.shield(acquiring)
    except asyncio.CancelledError:
        acquiring.add_done_callback(release_unwanted)
        raise


@asynccontextmanager
async def in_background(work: Callable[[], Coroutine[Any, Any, None]]) -> AsyncIterator[None]:
    task = asyncio.create_task(work())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


async def as_finished(work: Iterable[Coroutine[Any, Any, M]]) -> AsyncGenerator[list[M], None]:
    """Start all the work, and cancel what is left if the reader goes away.

    While nothing finishes, empty batches tell the reader that this process is not stuck.
    """
    done: asyncio.Queue[asyncio.Task[M]] = asyncio.Queue()
    # Those whose results have not been passed on. A result may be large, so none is kept.
    tasks = {asyncio.create_task(coroutine) for coroutine in work}
    for task in tasks:
        task.add_done_callback(done.put_nowait)
    try:
        while tasks:
            try:
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    ready = deque([await done.get()])
            except TimeoutError:
                yield []
                continue
            if done.qsize() + 1 < len(tasks):
                await asyncio.sleep(LINGER_SECONDS)
            ready += [done.get_nowait() for _ in range(done.qsize())]
            tasks.difference_update(ready)
            for batch in in_batches(ready.popleft().result() for _ in range(len(ready))):
                yield batch
    finally:
        for task in tasks:
            task.cancel()
