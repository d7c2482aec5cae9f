"""The sandbox's gRPC service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from redrange.runtime.errors import InvalidInput
from redrange.runtime.rpc.interceptors import Context
from redrange.runtime.settings import Settings
from redrange.sandbox.sandboxes import Sandboxes
from redrange.v1 import sandbox_pb2 as pb
from redrange.v1 import sandbox_pb2_grpc

ORDER = "a trial takes its environment first, and then only programs"


class SandboxService(sandbox_pb2_grpc.SandboxServiceServicer):
    def __init__(self, settings: Settings) -> None:
        self._sandboxes = Sandboxes(settings)

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        """No trial outlives this. Docker's leftovers are swept when that back end is first used."""
        try:
            yield
        finally:
            await self._sandboxes.close()

    async def OpenSandbox(
        self, request: pb.OpenSandboxRequest, context: Context
    ) -> pb.OpenSandboxResponse:
        description = await self._sandboxes.describe(request.needs_toolbox)
        return pb.OpenSandboxResponse(description=description)

    async def RunTrial(
        self, request_iterator: AsyncIterator[pb.RunTrialRequest], context: Context
    ) -> AsyncIterator[pb.RunTrialResponse]:
        requests = aiter(request_iterator)
        first = await anext(requests, None)
        if first is None or not first.HasField("environment"):
            raise InvalidInput(ORDER)
        async with self._sandboxes.trial(first.environment) as run:
            async for request in requests:
                if not request.HasField("program"):
                    raise InvalidInput(ORDER)
                yield await run(request.program)
