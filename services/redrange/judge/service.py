"""The judge's gRPC face."""

import asyncio
from collections.abc import AsyncIterator

from redrange.judge.verdicts import problem_with, verdict_on
from redrange.runtime.interceptors import Context
from redrange.v1 import judge_pb2 as pb
from redrange.v1 import judge_pb2_grpc


class JudgeService(judge_pb2_grpc.JudgeServiceServicer):
    async def ValidateChecks(
        self, request: pb.ValidateChecksRequest, context: Context
    ) -> pb.ValidateChecksResponse:
        for index, exhibit in enumerate(request.exhibits):
            if problem := problem_with(exhibit):
                return pb.ValidateChecksResponse(problem=problem, index=index)
        return pb.ValidateChecksResponse()

    async def Judge(
        self, request: pb.JudgeRequest, context: Context
    ) -> AsyncIterator[pb.JudgeResponse]:
        def rule() -> pb.JudgeResponse:
            return pb.JudgeResponse(
                rulings=[
                    pb.Ruling(index=index, verdict=verdict_on(exhibit))
                    for index, exhibit in enumerate(request.exhibits)
                ]
            )

        yield await asyncio.to_thread(rule)
