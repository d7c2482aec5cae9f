"""Waits for a service or a database that has gone away."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from redrange.runtime.errors import Unavailable

log = logging.getLogger(__name__)

T = TypeVar("T")

# Long enough for a container to be scheduled again, and to load its model.
MAX_WAIT_SECONDS = 300
RETRY_SECONDS = 0.5
WARNING_SECONDS = 30

_last_warning = -float("inf")


async def with_retries(
    work: Callable[[], Awaitable[T]], giving_up: Callable[[], bool] = lambda: False
) -> T:
    """Retries the work while a service that it needs is unavailable, up to a time limit."""
    deadline = None
    while True:
        began = time.monotonic()
        try:
            return await work()
        except Unavailable as error:
            now = time.monotonic()
            # A long attempt shows that the service came back meanwhile, so the wait restarts.
            if deadline is None or now - began > MAX_WAIT_SECONDS / 5:
                deadline = now + MAX_WAIT_SECONDS
            if now > deadline or giving_up():
                raise
            _warn(error, now)
        await asyncio.sleep(RETRY_SECONDS)


def _warn(error: Unavailable, now: float) -> None:
    global _last_warning
    if now - _last_warning > WARNING_SECONDS:
        _last_warning = now
        log.warning("waiting up to %d s, as %s", MAX_WAIT_SECONDS, error)
