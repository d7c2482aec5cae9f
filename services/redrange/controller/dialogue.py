"""A streaming call to a worker that answers one request after another."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import grpc
from google.protobuf.message import Message

from redrange.runtime.errors import Away
from redrange.runtime.rpc.calls import calling


class Dialogue:
    """The call starts with the first request."""

    def __init__(self, service: str, start_call: Callable[[], Any]) -> None:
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
            raise Away(f"the {self._service} service ended its call early")
        return response

    def close(self) -> None:
        if self._call is not None:
            self._call.cancel()
