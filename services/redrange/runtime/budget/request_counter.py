"""Counts the requests that one prompt or exhibit costs, retries included, and holds them down."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from redrange.v1.case_pb2 import FAILURE_SCOPE_ALLOWANCE, Failure
from redrange.v1.spending_pb2 import Spending


class AllowanceSpent(Exception):
    """The work needs a request more than it was allowed. Its caller may allow more."""

    failure = Failure(reason="the limit on requests is reached", scope=FAILURE_SCOPE_ALLOWANCE)


class Allowance:
    def __init__(self, requests: int) -> None:
        """0 sets no limit."""
        self._requests = requests
        self.spent = Spending()

    def left(self) -> int:
        """0 if there is no limit. Raises AllowanceSpent if nothing is left."""
        if self._requests and self.spent.requests >= self._requests:
            raise AllowanceSpent
        return max(0, self._requests - self.spent.requests)


_current: ContextVar[Allowance] = ContextVar("allowance")


@contextmanager
def allowing(requests: int) -> Iterator[Allowance]:
    token = _current.set(allowance := Allowance(requests))
    try:
        yield allowance
    finally:
        _current.reset(token)


def current_allowance() -> Allowance:
    return _current.get(None) or Allowance(0)


def count_request() -> None:
    """A target that retries calls this before every try. Raises AllowanceSpent."""
    allowance = current_allowance()
    allowance.left()
    allowance.spent.requests += 1
