"""The controller's calls to the other services."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import grpc

from redrange.controller.agents.trial import Trial
from redrange.runtime.calls import answer_all, calling
from redrange.runtime.errors import InvalidInput, ServiceFailed
from redrange.runtime.inference_client import InferenceClient
from redrange.v1 import judge_pb2, questions_pb2
from redrange.v1.judge_pb2_grpc import JudgeServiceStub
from redrange.v1.questions_pb2_grpc import QuestionsServiceStub
from redrange.v1.sandbox_pb2 import OpenSandboxRequest
from redrange.v1.sandbox_pb2_grpc import SandboxServiceStub
from redrange.v1.suite_pb2 import SuiteInfo
from redrange.v1.target_pb2 import Target
from redrange.v1.transport import bearer
from redrange.v1.trial_pb2 import Environment

if TYPE_CHECKING:
    from redrange.v1.sandbox_pb2_grpc import SandboxServiceAsyncStub


class Workers:
    def __init__(self, channels: Mapping[str, grpc.aio.Channel], token: str) -> None:
        self._questions = QuestionsServiceStub(channels["questions"])
        self.inference = InferenceClient(channels["inference"], token)
        self._judge = JudgeServiceStub(channels["judge"])
        self._sandbox = SandboxServiceStub(channels["sandbox"]) if "sandbox" in channels else None
        self._metadata = bearer(token)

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

    async def open_sandbox(self, needs_toolbox: bool) -> str:
        request = OpenSandboxRequest(needs_toolbox=needs_toolbox)
        try:
            with calling("sandbox"):
                return (
                    await self._sandbox_stub().OpenSandbox(request, metadata=self._metadata)
                ).description
        except ServiceFailed as error:
            raise InvalidInput(f"code agents need a sandbox, and {error}") from None

    def new_trial(self, environment: Environment) -> Trial:
        return Trial(lambda: self._sandbox_stub().RunTrial(metadata=self._metadata), environment)

    def _sandbox_stub(self) -> "SandboxServiceAsyncStub":
        if not self._sandbox:
            raise ServiceFailed(
                "this stack has none: serve sandbox, or set REDRANGE_SANDBOX_ADDRESS"
            )
        return self._sandbox

    async def validate_checks(
        self, exhibits: Sequence[judge_pb2.Exhibit], has_judge_model: bool
    ) -> judge_pb2.ValidateChecksResponse:
        request = judge_pb2.ValidateChecksRequest(
            exhibits=exhibits, has_judge_model=has_judge_model
        )
        with calling("judge"):
            return await self._judge.ValidateChecks(request, metadata=self._metadata)

    async def open_judges(
        self, checks: Sequence[str], model: Target
    ) -> judge_pb2.OpenJudgesResponse:
        request = judge_pb2.OpenJudgesRequest(checks=checks, judge_model=model)
        with calling("judge"):
            return await self._judge.OpenJudges(request, metadata=self._metadata)

    async def judge(
        self,
        model: Target,
        asks: Sequence[tuple[judge_pb2.Exhibit, "asyncio.Future[judge_pb2.Ruling]"]],
    ) -> None:
        def call(exhibits: list[judge_pb2.Exhibit]) -> Any:
            request = judge_pb2.JudgeRequest(exhibits=exhibits, judge_model=model)
            return self._judge.Judge(request, metadata=self._metadata)

        await answer_all("judge", call, "rulings", asks)
