"""Calls from one service to another: error translation, batched calls and two-way streams."""

import asyncio
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, LiteralString, NamedTuple, TypeVar

import grpc
from google.protobuf.message import Message

from redrange.common.reasons import Reason
from redrange.common.transport import ANSWERED, M, in_batches
from redrange.runtime.errors import InvalidInput, ServiceFailed, Unavailable, WrongState
from redrange.runtime.rpc.retry import with_retries

Answer = TypeVar("Answer")

WENT_AWAY = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
# What grpc.aio puts in place of the status when a write finds its connection broken.
WRITE_FAILED = (grpc.StatusCode.INTERNAL, "Internal error from Core")
MOST_IN_A_CALL = 1000


class Link(NamedTuple):
    """A channel to a service, with the metadata that authenticates its calls."""

    channel: grpc.aio.Channel
    metadata: tuple[tuple[str, str], ...]
    # The service is in another process, and may have replicas.
    is_remote: bool = False


@contextmanager
def calling(service: LiteralString) -> Iterator[None]:
    """Turns a gRPC error into InvalidInput, WrongState, Unavailable or ServiceFailed."""
    try:
        yield
    except grpc.aio.AioRpcError as error:
        if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
            raise InvalidInput(error.details()) from None
        if error.code() == grpc.StatusCode.FAILED_PRECONDITION:
            raise WrongState(error.details()) from None
        went_away = error.code() in WENT_AWAY or (error.code(), error.details()) == WRITE_FAILED
        if went_away and ANSWERED not in (error.trailing_metadata() or ()):
            raise Unavailable(
                f"the {service} service cannot be reached: {error.details()}"
            ) from None
        wording = "the " + service + " service failed: {}"
        raise ServiceFailed(Reason("service_failed", wording, str(error.details()))) from None


async def answer_all(
    service: LiteralString,
    call: Callable[[list[M]], Any],
    field: str,
    asks: list[tuple[M, "asyncio.Future[Answer]"]],
    *,
    pieces: int = 1,
    longest_silence: float | None = None,
) -> None:
    """Resolve each ask's future from the indexed answers in the `field` of what `call` streams.

    The asks go in up to `pieces` calls side by side, or more if they are too large for so few.
    A call that sends nothing for `longest_silence` seconds is made again.
    `asks` is emptied: a future holds its answer, which must not last until the slowest one comes.
    """
    attempt = partial(_answer, service, call, field, longest_silence)
    most = min(MOST_IN_A_CALL, math.ceil(len(asks) / pieces))
    sizes = [len(batch) for batch in in_batches((ask for ask, _ in asks), most)]
    waiting = dict(enumerate(asks))
    asks.clear()
    calls = [
        with_retries(partial(attempt, waiting, range(start, end)))
        for start, end in pairwise(accumulate(sizes, initial=0))
    ]
    await (calls[0] if len(calls) == 1 else asyncio.gather(*calls))
    if not all(answer.done() for _, answer in waiting.values()):
        raise ServiceFailed(f"the {service} service left part of a batch unanswered")


async def _answer(
    service: LiteralString,
    call: Callable[[list[M]], Any],
    field: str,
    longest_silence: float | None,
    waiting: dict[int, tuple[M, "asyncio.Future[Answer]"]],
    batch: range,
) -> None:
    """Asks only for what has not been answered, so it can be done again."""
    places = [place for place in batch if place in waiting and not waiting[place][1].done()]
    if not places:
        return
    stream = call([waiting[place][0] for place in places])
    try:
        with calling(service):
            async with asyncio.timeout(longest_silence) as silence:
                async for response in stream:
                    if longest_silence:
                        silence.reschedule(asyncio.get_running_loop().time() + longest_silence)
                    for answer in getattr(response, field):
                        ask = waiting.pop(places[answer.index], None)
                        if ask and not ask[1].done():
                            ask[1].set_result(answer)
    except TimeoutError:
        raise Unavailable(
            f"the {service} service has been silent for {longest_silence:g} s"
        ) from None
    finally:
        stream.cancel()


class StreamingCall:
    """A two-way stream, which is opened when the first request is sent."""

    def __init__(self, service: LiteralString, start_call: Callable[[], Any]) -> None:
        self._service = service
        self._start_call = start_call
        self._call: Any = None

    async def send(self, request: Message) -> None:
        # A write to a call that has failed only says that; the read says why.
        with calling(self._service), suppress(asyncio.InvalidStateError):
            if self._call is None:
                self._call = self._start_call()
            await self._call.write(request)

    async def receive(self) -> Any:
        with calling(self._service):
            response = await self._call.read()
        if response is grpc.aio.EOF:
            raise Unavailable(f"the {self._service} service ended its call early")
        return response

    def close(self) -> None:
        if self._call is not None:
            self._call.cancel()
