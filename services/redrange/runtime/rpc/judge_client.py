"""The judge service, as the other services use it."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any
from weakref import WeakValueDictionary

from redrange.common.transport import in_batches
from redrange.runtime.rpc.calls import Link, answer_all, calling
from redrange.v1 import judge_pb2 as pb
from redrange.v1.judge_pb2_grpc import JudgeServiceStub
from redrange.v1.target_pb2 import Target

# A call in flight holds several copies of its replies, so large ones go a few at a time.
LARGE_CALL_BYTES = 128 << 10
LARGE_CALLS = 16
# A call with such a reply goes alone.
HUGE_REPLY_BYTES = 1 << 20

Ask = tuple[pb.JudgeInput, asyncio.Future[pb.JudgeResult]]


class JudgeClient:
    def __init__(self, link: Link) -> None:
        self._stub = JudgeServiceStub(link.channel)
        self._metadata = link.metadata
        # By judge model, so that a slow one holds up no other.
        self._large_calls: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._huge_calls: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def validate_checks(
        self, inputs: Sequence[pb.JudgeInput], has_judge_model: bool
    ) -> pb.ValidateChecksResponse:
        request = pb.ValidateChecksRequest(inputs=inputs, has_judge_model=has_judge_model)
        with calling("judge"):
            return await self._stub.ValidateChecks(request, metadata=self._metadata)

    async def open_judges(
        self,
        checks: Sequence[str],
        model: Target,
        *,
        dry_run: bool = False,
        model_tested: bool = False,
        second_opinion: bool = False,
    ) -> pb.OpenJudgesResponse:
        request = pb.OpenJudgesRequest(
            checks=checks,
            judge_model=model,
            dry_run=dry_run,
            model_tested=model_tested,
            second_opinion=second_opinion,
        )
        with calling("judge"):
            return await self._stub.OpenJudges(request, metadata=self._metadata)

    async def judge_sets(self, request: pb.JudgeSetsRequest) -> pb.JudgeSetsResponse:
        with calling("judge"):
            return await self._stub.JudgeSets(request, metadata=self._metadata)

    async def judge(self, model: Target, asks: Sequence[Ask]) -> None:
        large_calls = self._large_calls.setdefault(model.address, asyncio.Semaphore(LARGE_CALLS))
        huge_call = self._huge_calls.setdefault(model.address, asyncio.Semaphore(1))

        def call(inputs: list[pb.JudgeInput]) -> Any:
            request = pb.JudgeRequest(inputs=inputs, judge_model=model)
            return self._stub.Judge(request, metadata=self._metadata)

        async def send(batch: list[Ask]) -> None:
            size = sum(judge_input.ByteSize() for judge_input, _ in batch)
            longest = max(judge_input.transcript.ByteSize() for judge_input, _ in batch)
            async with (
                large_calls if size > LARGE_CALL_BYTES else nullcontext(),
                huge_call if longest > HUGE_REPLY_BYTES else nullcontext(),
            ):
                await answer_all("judge", call, "results", batch)

        answers = iter(answer for _, answer in asks)
        calls = [
            send([(judge_input, next(answers)) for judge_input in batch])
            for batch in in_batches(judge_input for judge_input, _ in asks)
        ]
        await asyncio.gather(*calls)
