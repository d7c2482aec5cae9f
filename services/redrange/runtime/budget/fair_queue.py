"""Shares a limited resource between runs, so that none waits behind another's whole queue."""

import asyncio
from collections import Counter, deque

from redrange.runtime.rpc.context import current_run


class FairQueue:
    """A semaphore whose free slot goes to the waiting run that holds fewest; equals take turns."""

    def __init__(self, slots: int) -> None:
        self._free = slots
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    async def __aenter__(self) -> None:
        admitted = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(current_run.get(), deque()).append(admitted)
        self._admit()
        try:
            await admitted
        except asyncio.CancelledError:
            if not admitted.cancelled():
                self._release()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._release()

    def _release(self) -> None:
        run = current_run.get()
        self._free += 1
        self._held[run] -= 1
        if not self._held[run]:
            del self._held[run]
        self._admit()

    def _admit(self) -> None:
        while self._free and self._waiting:
            run = min(self._waiting, key=self._held.__getitem__)
            queue = self._waiting.pop(run)
            admitted = queue.popleft()
            if queue:
                self._waiting[run] = queue
            if not admitted.cancelled():
                self._free -= 1
                self._held[run] += 1
                admitted.set_result(None)
