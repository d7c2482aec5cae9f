"""The run that a task works for, and how that travels with calls to other services."""

import re
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, cast

import grpc

RUN_KEY = "redrange-run"
RUN_ID = re.compile("[0-9a-f]{12}")

current_run: ContextVar[str] = ContextVar("run", default="")


def set_current_run(named: object) -> None:
    """Work for the run that a call's metadata names. It goes into logs, so only an id will do."""
    current_run.set(named if isinstance(named, str) and RUN_ID.fullmatch(named) else "")


def with_run_metadata(channel: grpc.aio.Channel) -> grpc.aio.Channel:
    """A channel for stubs, whose calls name the run of the task that makes them."""
    return cast(grpc.aio.Channel, _RunMetadataChannel(channel))


class _RunMetadataChannel:
    """gRPC's client interceptors would put a task, and a second stream, around every call."""

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._channel = channel

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._channel, name)
        if not name.startswith(("unary_", "stream_")):
            return found
        return lambda *args, **kwargs: _with_run(found(*args, **kwargs))


def _with_run(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, metadata: Sequence[tuple[str, str]] = (), **kwargs: Any) -> Any:
        if run := current_run.get():
            metadata = (*metadata, (RUN_KEY, run))
        return method(*args, metadata=metadata, **kwargs)

    return call


@dataclass(frozen=True)
class Caller:
    # Owns the runs and files that it makes.
    name: str
    # An operator may call the workers, and sees everybody's runs.
    is_operator: bool


# Whoever has REDRANGE_TOKEN, or uses a stack that asks for nothing; and the stack itself.
OPERATOR = Caller("", is_operator=True)

current_caller: ContextVar[Caller] = ContextVar("caller", default=OPERATOR)
