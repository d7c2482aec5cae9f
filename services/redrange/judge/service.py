"""The judge's gRPC face."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing

from redrange.common.retired_checks import UPGRADES, successor, upgraded
from redrange.judge.dispatch import Dispatcher, problem_with
from redrange.judge.function_check import code_version
from redrange.judge.judge_model import JudgeModels
from redrange.judge.sets import judge_set
from redrange.judge.version import judges_version
from redrange.runtime.budget.request_counter import counting_requests
from redrange.runtime.rpc.interceptors import Context
from redrange.v1 import judge_pb2 as pb
from redrange.v1 import judge_pb2_grpc


class JudgeService(judge_pb2_grpc.JudgeServiceServicer):
    def __init__(self, models: JudgeModels) -> None:
        self._models = models
        self._dispatcher = Dispatcher()

    async def ValidateChecks(
        self, request: pb.ValidateChecksRequest, context: Context
    ) -> pb.ValidateChecksResponse:
        for index, judge_input in enumerate(_upgraded(request.inputs)):
            if problem := problem_with(judge_input, request.has_judge_model):
                return pb.ValidateChecksResponse(problem=problem, index=index)
        return pb.ValidateChecksResponse()

    async def OpenJudges(
        self, request: pb.OpenJudgesRequest, context: Context
    ) -> pb.OpenJudgesResponse:
        address = request.judge_model.address
        judges = [
            await self._dispatcher.open(
                successor(name), address, request.dry_run, request.second_opinion
            )
            for name in request.checks
        ]
        for name, judge in zip(request.checks, judges, strict=True):
            judge.check = name
            judge.version = judges_version() + code_version(judge.check)
        model = self._models.get(request.judge_model)
        with counting_requests(0) as allowance:
            asks_nothing = request.dry_run or request.model_tested
            profile, notes = await model.open(asks_nothing) if model else (None, [])
        return pb.OpenJudgesResponse(
            judges=judges, model_profile=profile, spent=allowance.spent, notes=notes
        )

    async def JudgeSets(
        self, request: pb.JudgeSetsRequest, context: Context
    ) -> pb.JudgeSetsResponse:
        return pb.JudgeSetsResponse(verdicts=[judge_set(request.parity, s) for s in request.sets])

    async def Judge(
        self, request: pb.JudgeRequest, context: Context
    ) -> AsyncIterator[pb.JudgeResponse]:
        model = self._models.get(request.judge_model)
        async with aclosing(self._dispatcher.judge(_upgraded(request.inputs), model)) as batches:
            async for results in batches:
                yield pb.JudgeResponse(results=results)


def _upgraded(inputs: Sequence[pb.JudgeInput]) -> Sequence[pb.JudgeInput]:
    """A stored case keeps the checks that it had, and is judged by their successors."""
    for one in inputs:
        if any(check.kind in UPGRADES for check in one.checks[:]):
            checks = upgraded(one.checks)
            one.ClearField("checks")
            one.checks.extend(checks)
    return inputs
