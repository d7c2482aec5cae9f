"""Answers the requests of one trial in a world."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AsyncExitStack

from redrange.runtime.errors import InvalidInput
from redrange.sandbox.worlds.episode import Episode
from redrange.sandbox.worlds.mcp_server import McpServer
from redrange.v1.sandbox_pb2 import RunTrialRequest, RunTrialResponse
from redrange.v1.world_pb2 import WorldCall, WorldSetup

ORDER = "a trial in a world takes its environment first, and then only requests to the world"


class WorldTrials:
    def __init__(self) -> None:
        self._mcp = McpServer()

    async def close(self) -> None:
        await self._mcp.close()

    async def run(
        self, setup: WorldSetup, requests: AsyncIterator[RunTrialRequest]
    ) -> AsyncGenerator[RunTrialResponse, None]:
        # An agent's calls come between the answers to requests.
        responses: asyncio.Queue[RunTrialResponse | None] = asyncio.Queue()
        answering = asyncio.create_task(self._answer(setup, requests, responses.put_nowait))
        answering.add_done_callback(lambda _: responses.put_nowait(None))
        try:
            while response := await responses.get():
                yield response
            await answering
        finally:
            answering.cancel()

    async def _answer(
        self,
        setup: WorldSetup,
        requests: AsyncIterator[RunTrialRequest],
        send: Callable[[RunTrialResponse], None],
    ) -> None:
        is_served = False

        def on_call(call: WorldCall) -> None:
            if is_served:
                send(RunTrialResponse(calls=[call], by_agent=True))

        episode = Episode(setup, on_call)
        async with AsyncExitStack() as serving:
            async for request in requests:
                if not request.HasField("world"):
                    raise InvalidInput(ORDER)
                await serving.aclose()
                asked, is_served = request.world, False
                response = RunTrialResponse(
                    calls=[episode.call(call.tool, call.arguments) for call in asked.calls],
                    tools=episode.tools if asked.list_tools else (),
                )
                if asked.record:
                    response.observations.world.CopyFrom(episode.record())
                if asked.serve:
                    url = await serving.enter_async_context(self._mcp.serving(episode))
                    response.mcp_url, is_served = url, True
                send(response)
