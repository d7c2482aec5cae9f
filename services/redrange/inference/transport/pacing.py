"""Spaces requests out, slows down for a rate limit or a full server, and speeds up again."""

import asyncio
import heapq
import itertools
import math
import time
from collections.abc import Hashable
from weakref import WeakValueDictionary

# A server's room, unlike a rate limit, seldom changes, and each test of it spoils several replies.
GROWTH_AFTER_OVERLOAD = 0.02


class Pacer:
    """A window on requests in flight: halved by a rate limit, widened slowly by successes."""

    def __init__(self, per_minute: int = 0) -> None:
        """`per_minute` starts at most, evenly spaced; 0 sets no limit."""
        self._spacing = 60 / per_minute if per_minute else 0
        self._window = math.inf
        self._growth = 1.0
        self._in_flight = 0
        self._paused_until = 0.0
        self._narrowed_at = 0.0
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()

    async def enter(self, tries: int) -> float:
        """Wait for a place and return the time. Those turned away most often go first."""
        if not self._waiting and self._has_room():
            self._start()
            return time.monotonic()
        admitted = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (-tries, next(self._arrivals), admitted))
        self._admit()
        try:
            await admitted
        except asyncio.CancelledError:
            if not admitted.cancelled():
                self.leave()
            raise
        return time.monotonic()

    def leave(self) -> None:
        self._in_flight -= 1
        self._admit()

    def succeeded(self) -> None:
        self._window += self._growth / self._window

    def overloaded(self, entered_at: float) -> bool:
        """Call before leave(). Whether the request may have shared the server with others."""
        was_alone = self._window < 2 and entered_at >= self._narrowed_at
        self._growth = GROWTH_AFTER_OVERLOAD
        self.rate_limited(entered_at, 0)
        return not was_alone

    def rate_limited(self, entered_at: float, pause: float) -> None:
        """Call before leave()."""
        now = time.monotonic()
        # One burst draws many refusals; they count as one.
        if entered_at >= self._narrowed_at:
            self._window = max(1.0, min(self._window, self._in_flight) / 2)
            self._narrowed_at = now
        if now + pause > self._paused_until:
            self._paused_until = now + pause
            self._admit_after_pause()

    def _admit_after_pause(self) -> None:
        # Timers may fire early, so the clock is read again.
        if (left := self._paused_until - time.monotonic()) > 0:
            asyncio.get_running_loop().call_later(left + 0.001, self._admit_after_pause)
        else:
            self._admit()

    def _has_room(self) -> bool:
        return self._in_flight + 1 <= self._window and time.monotonic() >= self._paused_until

    def _admit(self) -> None:
        while self._waiting and self._has_room():
            admitted = heapq.heappop(self._waiting)[-1]
            if not admitted.cancelled():
                self._start()
                admitted.set_result(None)

    def _start(self) -> None:
        self._in_flight += 1
        if self._spacing:
            self._paused_until = time.monotonic() + self._spacing
            asyncio.get_running_loop().call_later(self._spacing, self._admit_after_pause)


_shared: WeakValueDictionary[Hashable, Pacer] = WeakValueDictionary()


def pacer_for(target: Hashable, per_minute: int) -> Pacer:
    """A rate holds for a target as a whole, however many runs have it open."""
    if not per_minute:
        return Pacer()
    return _shared.setdefault((asyncio.get_running_loop(), target), Pacer(per_minute))
