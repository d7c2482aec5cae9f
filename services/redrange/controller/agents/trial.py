"""The controller's end of one trial in the sandbox service."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from redrange.runtime.calls import calling
from redrange.runtime.errors import ServiceFailed
from redrange.v1.sandbox_pb2 import RunTrialRequest, RunTrialResponse
from redrange.v1.trial_pb2 import Environment, Program


class Trial:
    """The sandbox is made for the first program, so an agent that runs nothing costs none."""

    def __init__(self, start_call: Callable[[], Any], environment: Environment) -> None:
        self._start_call = start_call
        self._environment = environment
        self._call: Any = None

    async def run(self, program: Program) -> RunTrialResponse:
        with calling("sandbox"):
            # A write to a call that has failed only says that; the read says why.
            with suppress(asyncio.InvalidStateError):
                if self._call is None:
                    self._call = self._start_call()
                    await self._call.write(RunTrialRequest(environment=self._environment))
                await self._call.write(RunTrialRequest(program=program))
            response = await self._call.read()
        if not isinstance(response, RunTrialResponse):
            raise ServiceFailed("the sandbox service ended the trial early")
        return response

    def close(self) -> None:
        if self._call is not None:
            self._call.cancel()
