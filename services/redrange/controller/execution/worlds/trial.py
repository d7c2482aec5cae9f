"""The controller's end of one trial in a world."""

from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial

from redrange.runtime.rpc.calls import StreamingCall
from redrange.runtime.rpc.retry import with_retries
from redrange.v1.case_pb2 import Tool
from redrange.v1.sandbox_pb2 import RunTrialRequest, RunTrialResponse, WorldRequest
from redrange.v1.trial_pb2 import Environment
from redrange.v1.world_pb2 import WorldCall, WorldRecord, WorldSetup


class WorldTrial:
    """The same calls always give the same world, so one that is closed or lost is made again."""

    def __init__(self, new_call: Callable[[], StreamingCall], setup: WorldSetup) -> None:
        self._new_call, self.setup = new_call, setup
        # All of the episode's. Those that the open world has not had go with the next request.
        self.calls: list[WorldCall] = []
        self._made = 0
        # Once the agent has had the tools, an attack in their descriptions has been shown.
        self.has_listed = False
        self._call: StreamingCall | None = None

    async def tools(self) -> Sequence[Tool]:
        response = await self._ask(WorldRequest(list_tools=True))
        self.has_listed = True
        return response.tools

    async def call(self, calls: Sequence[WorldCall]) -> Sequence[WorldCall]:
        self.calls += calls
        return (await self._ask(WorldRequest())).calls[-len(calls) :]

    async def record(self) -> WorldRecord:
        record = (await self._ask(WorldRequest(record=True))).observations.world
        for recorded, call in zip(record.calls, self.calls, strict=False):
            recorded.conversation = call.conversation
        return record

    async def serve(self) -> str:
        return (await self._ask(WorldRequest(serve=True))).mcp_url

    async def calls_by_agent(self) -> AsyncIterator[WorldCall]:
        """Until the address is dead. The caller adds each to `calls`."""
        assert self._call
        while (response := await self._call.receive()).by_agent:
            for call in response.calls:
                self._made += 1
                yield call
        self.has_listed = response.observations.world.tools_listed

    async def stop_serving(self) -> None:
        assert self._call
        await self._call.send(RunTrialRequest(world=WorldRequest(record=True)))

    def close(self) -> None:
        if self._call:
            self._call.close()
        self._call, self._made = None, 0

    async def _ask(self, wanted: WorldRequest) -> RunTrialResponse:
        return await with_retries(partial(self._ask_once, wanted))

    async def _ask_once(self, wanted: WorldRequest) -> RunTrialResponse:
        request = RunTrialRequest(world=wanted)
        request.world.calls.extend(self.calls[self._made :])
        try:
            if not self._call:
                self._call = self._new_call()
                await self._call.send(RunTrialRequest(environment=Environment(world=self.setup)))
                request.world.list_tools |= self.has_listed
            await self._call.send(request)
            response: RunTrialResponse = await self._call.receive()
        except BaseException:
            self.close()
            raise
        self._made = len(self.calls)
        return response
