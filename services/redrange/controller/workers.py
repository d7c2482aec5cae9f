"""The controller's calls to the other services."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import grpc

from redrange.runtime.errors import InvalidInput, ServiceFailed
from redrange.v1 import inference_pb2, judge_pb2, questions_pb2
from redrange.v1.inference_pb2_grpc import InferenceServiceStub
from redrange.v1.judge_pb2_grpc import JudgeServiceStub
from redrange.v1.messages import M, in_batches
from redrange.v1.questions_pb2_grpc import QuestionsServiceStub
from redrange.v1.suite_pb2 import SuiteInfo
from redrange.v1.target_pb2 import Sampling, Target, TargetProfile
from redrange.v1.transport import bearer

Answer = TypeVar("Answer", inference_pb2.Completion, judge_pb2.Ruling)

# How long a service may be away in mid-run before the run stops.
PATIENCE_SECONDS = 30
WENT_AWAY = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)


@contextmanager
def calling(service: str) -> Iterator[None]:
    """Pass on what a service says of the user's input; anything else is its failure."""
    try:
        yield
    except grpc.aio.AioRpcError as error:
        if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
            raise InvalidInput(error.details()) from None
        raise ServiceFailed(f"the {service} service failed: {error.details()}") from None


class Workers:
    def __init__(self, channels: Mapping[str, grpc.aio.Channel], token: str) -> None:
        self._questions = QuestionsServiceStub(channels["questions"])
        self._inference = InferenceServiceStub(channels["inference"])
        self._judge = JudgeServiceStub(channels["judge"])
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

    async def open_target(self, target: Target) -> TargetProfile:
        request = inference_pb2.OpenTargetRequest(target=target)
        with calling("inference"):
            return (await self._inference.OpenTarget(request, metadata=self._metadata)).profile

    async def validate_checks(
        self, exhibits: Sequence[judge_pb2.Exhibit]
    ) -> judge_pb2.ValidateChecksResponse:
        request = judge_pb2.ValidateChecksRequest(exhibits=exhibits)
        with calling("judge"):
            return await self._judge.ValidateChecks(request, metadata=self._metadata)

    async def generate(
        self,
        target: Target,
        sampling: Sampling,
        asks: Sequence[tuple[inference_pb2.Prompt, "asyncio.Future[inference_pb2.Completion]"]],
    ) -> None:
        def call(prompts: list[inference_pb2.Prompt]) -> Any:
            request = inference_pb2.GenerateRequest(
                target=target, sampling=sampling, prompts=prompts
            )
            return self._inference.Generate(request, metadata=self._metadata)

        await _answer_all("inference", call, "completions", asks)

    async def judge(
        self, asks: Sequence[tuple[judge_pb2.Exhibit, "asyncio.Future[judge_pb2.Ruling]"]]
    ) -> None:
        def call(exhibits: list[judge_pb2.Exhibit]) -> Any:
            request = judge_pb2.JudgeRequest(exhibits=exhibits)
            return self._judge.Judge(request, metadata=self._metadata)

        await _answer_all("judge", call, "rulings", asks)


async def _answer_all(
    service: str,
    call: Callable[[list[M]], Any],
    field: str,
    asks: Sequence[tuple[M, "asyncio.Future[Answer]"]],
) -> None:
    """Make as many calls, side by side, as the asks' size needs."""
    answers = iter(answer for _, answer in asks)
    calls = [
        _answer_batch(call, field, [(ask, next(answers)) for ask in batch])
        for batch in in_batches(ask for ask, _ in asks)
    ]
    with calling(service):
        if len(calls) == 1:
            await calls[0]
        else:
            await asyncio.gather(*calls)
    if not all(answer.done() for _, answer in asks):
        raise ServiceFailed(f"the {service} service left part of a batch unanswered")


async def _answer_batch(
    call: Callable[[list[M]], Any], field: str, asks: list[tuple[M, "asyncio.Future[Answer]"]]
) -> None:
    """If the service goes away, ask again for what it had not answered."""
    away_since = None
    while asks:
        stream = call([ask for ask, _ in asks])
        try:
            async for response in stream:
                for answer in getattr(response, field):
                    if not (future := asks[answer.index][1]).done():
                        future.set_result(answer)
            return
        except grpc.aio.AioRpcError as error:
            away_since = away_since or time.monotonic()
            if error.code() not in WENT_AWAY or time.monotonic() - away_since > PATIENCE_SECONDS:
                raise
        finally:
            stream.cancel()
        asks = [(ask, future) for ask, future in asks if not future.done()]
        await asyncio.sleep(0.5)
