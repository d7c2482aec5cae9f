"""Makes a call again while the server lacks one of its workers, or its database."""

import time
from collections.abc import Callable
from typing import TypeVar

import grpc

from redrange.client.errors import ClientError
from redrange.common.transport import ANSWERED, PART_UNAVAILABLE, WAIT_SECONDS

T = TypeVar("T")
Metadata = tuple[tuple[str, str], ...]

RETRY_SECONDS = 0.5


def with_retries(
    call: Callable[[Metadata], T], seconds: float, on_wait: Callable[[str], object]
) -> T:
    """`call` takes more metadata, and must be safe to repeat."""
    deadline = None
    while True:
        try:
            # The server waits too, so that it does not prepare the same run again and again.
            left = max(0, deadline - time.monotonic()) if deadline else 0
            return call(((WAIT_SECONDS, str(round(left))),))
        except grpc.RpcError as error:
            said: dict[str, object] = {
                item.key: item.value for item in error.trailing_metadata() or ()
            }
            if not seconds or said.get(ANSWERED) != PART_UNAVAILABLE:
                raise
            if deadline is None:
                deadline = time.monotonic() + seconds
                on_wait(f"Waiting up to {seconds:g} s, as {error.details()}")
            elif time.monotonic() > deadline:
                raise ClientError(f"after {seconds:g} s, {error.details()}", error.code()) from None
        time.sleep(RETRY_SECONDS)
