"""Counts the requests that one prompt or input costs, retries included, and holds them down."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from redrange.common.reasons import Reason
from redrange.v1.case_pb2 import FAILURE_SCOPE_ALLOWANCE, Failure
from redrange.v1.spending_pb2 import Spending


class RequestCapReached(Exception):
    """The work needs a request more than it was allowed. Its caller may allow more."""

    failure = Failure(
        **Reason("limit", "the limit on requests is reached").fields, scope=FAILURE_SCOPE_ALLOWANCE
    )


class RequestCounter:
    def __init__(self, requests: int) -> None:
        """0 sets no limit."""
        self._requests = requests
        self.spent = Spending()

    def left(self) -> int:
        """0 if there is no limit. Raises RequestCapReached if nothing is left."""
        if self._requests and self.spent.requests >= self._requests:
            raise RequestCapReached
        return max(0, self._requests - self.spent.requests)


_current: ContextVar[RequestCounter] = ContextVar("allowance")


@contextmanager
def counting_requests(requests: int) -> Iterator[RequestCounter]:
    token = _current.set(allowance := RequestCounter(requests))
    try:
        yield allowance
    finally:
        _current.reset(token)


@contextmanager
def uninterrupted(requests: int) -> Iterator[None]:
    """For work that must not be done twice: it starts only if so many are left, and then ends."""
    outer = current_counter()
    if requests and 0 < outer.left() < requests:
        raise RequestCapReached
    with counting_requests(0) as inner:
        try:
            yield
        finally:
            outer.spent.requests += inner.spent.requests


def current_counter() -> RequestCounter:
    return _current.get(None) or RequestCounter(0)


def count_request() -> None:
    """A target that retries calls this before every try. Raises RequestCapReached."""
    allowance = current_counter()
    allowance.left()
    allowance.spent.requests += 1
