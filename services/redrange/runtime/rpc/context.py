"""The caller and the run that a task works for. Calls to other services carry the run's id."""

import re
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, cast

import grpc

RUN_KEY = "redrange-run"
RUN_ID = re.compile("[0-9a-f]{12}")


@dataclass(frozen=True)
class Caller:
    # Owns the runs and files that it makes.
    name: str
    # An operator may call the workers, and sees everybody's runs.
    is_operator: bool


# The holder of REDRANGE_TOKEN, any user of a server without tokens, and the services themselves.
OPERATOR = Caller("", is_operator=True)

current_caller: ContextVar[Caller] = ContextVar("caller", default=OPERATOR)
current_run: ContextVar[str] = ContextVar("run", default="")


def set_current_run(named: object) -> None:
    """Takes the run's id from a call's metadata. It goes into logs, so other text is dropped."""
    current_run.set(named if isinstance(named, str) and RUN_ID.fullmatch(named) else "")


def with_run_metadata(channel: grpc.aio.Channel) -> grpc.aio.Channel:
    """Wraps a channel so that each call carries the current run's id."""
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
