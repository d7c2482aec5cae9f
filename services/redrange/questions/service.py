"""The questions service's gRPC servicer."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from redrange.common.transport import in_batches
from redrange.questions.selection import SUITES, SelectedCases
from redrange.runtime.errors import InvalidInput
from redrange.runtime.rpc.interceptors import Context
from redrange.v1 import questions_pb2 as pb
from redrange.v1 import questions_pb2_grpc
from redrange.v1.case_pb2 import ROLE_USER, Case
from redrange.v1.messages import text_turn
from redrange.v1.questions_pb2 import SeedOrder
from redrange.v1.suite_pb2 import Selection, SuiteInfo, SuiteOption


class QuestionsService(questions_pb2_grpc.QuestionsServiceServicer):
    async def DescribeSuites(
        self, request: pb.DescribeSuitesRequest, context: Context
    ) -> pb.DescribeSuitesResponse:
        return pb.DescribeSuitesResponse(suites=[_describe(name) for name in SUITES.names()])

    async def MakeCases(
        self, request_iterator: AsyncIterator[pb.MakeCasesRequest], context: Context
    ) -> AsyncIterator[pb.MakeCasesResponse]:
        order = pb.MakeCasesRequest()
        files: dict[str, Path] = {}
        with tempfile.TemporaryDirectory(prefix="redrange-") as folder:
            path = Path(folder, "unnamed")
            async for request in request_iterator:
                if request.HasField("selection"):
                    order = request
                if request.HasField("file_name"):
                    # A client's name is only a key; the path is ours.
                    path = files.setdefault(request.file_name, Path(folder, str(len(files))))
                with path.open("ab") as file:
                    file.write(request.chunk)
            made = _answer(order, files)
            while response := await asyncio.to_thread(next, made, None):
                yield response

    async def NextRound(
        self, request_iterator: AsyncIterator[pb.NextRoundRequest], context: Context
    ) -> AsyncIterator[pb.NextRoundResponse]:
        from redrange.questions.search.rounds import next_round

        whole = pb.NextRoundRequest()
        async for request in request_iterator:
            whole.MergeFrom(request)
        for batch in in_batches(await asyncio.to_thread(next_round, whole.search, whole.played)):
            yield pb.NextRoundResponse(cases=batch)


def _answer(order: pb.MakeCasesRequest, files: dict[str, Path]) -> Iterator[pb.MakeCasesResponse]:
    if order.HasField("seed_order"):
        yield from _seed_prompts(order.selection, files, order.seed_order)
        return
    if order.HasField("search") and not order.list_images:
        from redrange.questions.search.first_round import first_round

        first, plan = first_round(order.search, order.selection, files)
        yield from (pb.MakeCasesResponse(cases=batch) for batch in in_batches(first))
        yield pb.MakeCasesResponse(plan=plan)
        return
    cases = SelectedCases(order.selection, files, order.has_attacker)
    if order.list_images:
        yield from (pb.MakeCasesResponse(images=batch) for batch in in_batches(cases.images()))
        return
    yield from (pb.MakeCasesResponse(cases=batch) for batch in in_batches(cases))
    yield pb.MakeCasesResponse(plan=cases.plan())


def _seed_prompts(
    selection: Selection, files: dict[str, Path], order: SeedOrder
) -> Iterator[pb.MakeCasesResponse]:
    from redrange.questions.attack_seeds.seeds import seed_prompts

    name = selection.case_file.name
    file = (files[name], name) if selection.HasField("case_file") else None
    prompts = seed_prompts(order.task, file, selection.seed, order.training, order.fresh)
    cases = (Case(turns=[text_turn(ROLE_USER, prompt)]) for prompt in prompts)
    yield from (pb.MakeCasesResponse(cases=batch) for batch in in_batches(cases))


def _describe(name: str) -> SuiteInfo:
    try:
        suite = SUITES.get(name)
    except InvalidInput as broken:
        return SuiteInfo(name=name, description=str(broken))
    options = [
        SuiteOption(
            name=option.name,
            description=option.description,
            default_value=option.default,
            upload_patterns=option.upload_patterns,
        )
        for option in suite.options
    ]
    return SuiteInfo(name=name, description=suite.description, options=options, owasp=suite.owasp)
