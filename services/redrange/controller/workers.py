"""The controller's calls to the other services."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar

from redrange.common.transport import in_batches
from redrange.controller.execution.sandbox_trial import Trial
from redrange.controller.execution.worlds.trial import WorldTrial
from redrange.runtime.errors import InvalidInput, ServiceFailed, Unavailable
from redrange.runtime.rpc.calls import Link, StreamingCall, calling
from redrange.runtime.rpc.inference_client import InferenceClient
from redrange.runtime.rpc.judge_client import JudgeClient
from redrange.v1 import questions_pb2
from redrange.v1.attacker_pb2 import OpenAttackRequest, OpenAttackResponse
from redrange.v1.attacker_pb2_grpc import AttackerServiceStub
from redrange.v1.case_pb2 import Case
from redrange.v1.questions_pb2_grpc import QuestionsServiceStub
from redrange.v1.run_pb2 import Run, RunSpec
from redrange.v1.sandbox_pb2 import OpenSandboxRequest, OpenSandboxResponse
from redrange.v1.sandbox_pb2_grpc import SandboxServiceStub
from redrange.v1.suite_pb2 import SuiteInfo
from redrange.v1.target_pb2 import CAPABILITY_MCP, Target
from redrange.v1.trial_pb2 import Environment
from redrange.v1.world_pb2 import WorldSetup

# Until when the current call may wait for a worker.
_deadline = ContextVar("deadline", default=0.0)


class Workers:
    def __init__(self, links: Mapping[str, Link]) -> None:
        """A stack may lack the sandbox and the attacker."""
        self._links = links
        self._questions = QuestionsServiceStub(links["questions"].channel)
        self.inference = InferenceClient(links["inference"])
        self.judge = JudgeClient(links["judge"])
        self._metadata = links["questions"].metadata

    async def wait_up_to(self, seconds: float) -> None:
        """Wait now for the three core workers, and later for any other that this call needs."""
        _deadline.set(time.monotonic() + seconds)
        for name in ("questions", "inference", "judge"):
            await self._wait_for(name)

    async def _wait_for(self, name: str) -> None:
        # If it remains unavailable, the call to it says why.
        if (left := _deadline.get() - time.monotonic()) > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._link(name).channel.channel_ready(), left)

    async def reach_judge_model(self, spec: RunSpec) -> None:
        """For a run with no target: check that the inference service is up.

        Otherwise the judge would report its absence as a fault.
        """
        if spec.judge_model.address or spec.attack.second_judge.address:
            await self.inference.open_target(Target(address="replay"))

    async def suites(self) -> Sequence[SuiteInfo]:
        request = questions_pb2.DescribeSuitesRequest()
        with calling("questions"):
            return (await self._questions.DescribeSuites(request, metadata=self._metadata)).suites

    async def make_cases(
        self, requests: AsyncIterator[questions_pb2.MakeCasesRequest]
    ) -> AsyncGenerator[questions_pb2.MakeCasesResponse, None]:
        call = self._questions.MakeCases(requests, metadata=self._metadata)
        try:
            with calling("questions"):
                async for response in call:
                    yield response
        finally:
            call.cancel()

    async def next_round(
        self, search: questions_pb2.Search, played: Sequence[questions_pb2.PlayedCase]
    ) -> list[Case]:
        requests = [questions_pb2.NextRoundRequest(search=search)]
        requests += [questions_pb2.NextRoundRequest(played=some) for some in in_batches(played)]
        call = self._questions.NextRound(iter(requests), metadata=self._metadata)
        try:
            with calling("questions"):
                return [case async for response in call for case in response.cases]
        finally:
            call.cancel()

    async def open_sandbox(self, needs_toolbox: bool) -> str:
        return (
            await self._open_sandbox(OpenSandboxRequest(needs_toolbox=needs_toolbox))
        ).description

    async def open_worlds(self, run: Run) -> Mapping[str, int]:
        """Returns the size of each world's tools."""
        needs_mcp = CAPABILITY_MCP in run.target_profile.capabilities
        request = OpenSandboxRequest(worlds=run.worlds, needs_mcp=needs_mcp, runs_no_code=True)
        return (await self._open_sandbox(request)).tool_bytes

    async def _open_sandbox(self, request: OpenSandboxRequest) -> OpenSandboxResponse:
        try:
            await self._wait_for("sandbox")
            with calling("sandbox"):
                channel, metadata, _ = self._link("sandbox")
                stub = SandboxServiceStub(channel)
                return await stub.OpenSandbox(request, metadata=metadata)
        except Unavailable:
            raise
        except ServiceFailed as error:
            need = (
                "worlds need a sandbox service" if request.worlds else "code agents need a sandbox"
            )
            raise InvalidInput(f"{need}, and {error}") from error

    def new_trial(self, environment: Environment) -> Trial:
        return Trial(self._call_to_sandbox, environment)

    def new_world_trial(self, setup: WorldSetup) -> WorldTrial:
        return WorldTrial(self._call_to_sandbox, setup)

    def _call_to_sandbox(self) -> StreamingCall:
        def call() -> object:
            channel, metadata, _ = self._link("sandbox")
            return SandboxServiceStub(channel).RunTrial(metadata=metadata)

        return StreamingCall("sandbox", call)

    async def open_attack(self, spec: RunSpec) -> OpenAttackResponse:
        try:
            await self._wait_for("attacker")
            with calling("attacker"):
                channel, metadata, _ = self._link("attacker")
                stub = AttackerServiceStub(channel)
                return await stub.OpenAttack(OpenAttackRequest(spec=spec), metadata=metadata)
        except Unavailable:
            raise
        except ServiceFailed as error:
            raise InvalidInput(f"an attack needs an attacker service, and {error}") from None

    def new_training(self) -> StreamingCall:
        def call() -> object:
            channel, metadata, _ = self._link("attacker")
            return AttackerServiceStub(channel).Train(metadata=metadata)

        return StreamingCall("attacker", call)

    def _link(self, name: str) -> Link:
        if name not in self._links:
            raise ServiceFailed(
                f"this server has none: serve {name}, or set REDRANGE_{name.upper()}_ADDRESS"
            )
        return self._links[name]
