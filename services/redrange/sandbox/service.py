"""The sandbox's gRPC service."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from redrange.runtime.errors import InvalidInput
from redrange.runtime.rpc.interceptors import Context
from redrange.runtime.settings import Settings
from redrange.sandbox.sandboxes import Sandboxes
from redrange.sandbox.worlds.episode import Episode
from redrange.sandbox.worlds.mcp_server import require_mcp
from redrange.sandbox.worlds.trial import WorldTrials
from redrange.v1 import sandbox_pb2 as pb
from redrange.v1 import sandbox_pb2_grpc

ORDER = "a trial takes its environment first, and then only programs"


class SandboxService(sandbox_pb2_grpc.SandboxServiceServicer):
    def __init__(self, settings: Settings) -> None:
        self._sandboxes = Sandboxes(settings)
        self._worlds = WorldTrials()

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        """No trial outlives this. Docker's leftovers are swept when that back end is first used."""
        try:
            yield
        finally:
            await self._sandboxes.close()
            await self._worlds.close()

    async def OpenSandbox(
        self, request: pb.OpenSandboxRequest, context: Context
    ) -> pb.OpenSandboxResponse:
        response = pb.OpenSandboxResponse()
        if request.needs_mcp:
            await asyncio.to_thread(require_mcp)
        for setup in request.worlds:
            # In a thread, since a world can take seconds to import.
            episode = await asyncio.to_thread(Episode, setup)
            response.tool_bytes[setup.name] = sum(tool.ByteSize() for tool in episode.tools)
        if not request.runs_no_code:
            response.description = await self._sandboxes.describe(request.needs_toolbox)
        return response

    async def RunTrial(
        self, request_iterator: AsyncIterator[pb.RunTrialRequest], context: Context
    ) -> AsyncIterator[pb.RunTrialResponse]:
        requests = aiter(request_iterator)
        first = await anext(requests, None)
        if first is None or not first.HasField("environment"):
            raise InvalidInput(ORDER)
        if first.environment.HasField("world"):
            async with aclosing(self._worlds.run(first.environment.world, requests)) as responses:
                async for response in responses:
                    yield response
            return
        async with self._sandboxes.trial(first.environment) as run:
            async for request in requests:
                if not request.HasField("program"):
                    raise InvalidInput(ORDER)
                yield await run(request.program)
