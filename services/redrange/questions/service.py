"""The questions service's gRPC face."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from redrange.questions.selection import SUITES, SelectedCases
from redrange.runtime.interceptors import Context
from redrange.v1 import questions_pb2 as pb
from redrange.v1 import questions_pb2_grpc
from redrange.v1.messages import in_batches
from redrange.v1.suite_pb2 import Selection, SuiteInfo, SuiteOption


class QuestionsService(questions_pb2_grpc.QuestionsServiceServicer):
    async def DescribeSuites(
        self, request: pb.DescribeSuitesRequest, context: Context
    ) -> pb.DescribeSuitesResponse:
        return pb.DescribeSuitesResponse(suites=[_describe(name) for name in SUITES.names()])

    async def MakeCases(
        self, request_iterator: AsyncIterator[pb.MakeCasesRequest], context: Context
    ) -> AsyncIterator[pb.MakeCasesResponse]:
        selection = Selection()
        files: dict[str, Path] = {}
        with tempfile.TemporaryDirectory(prefix="redrange-") as folder:
            path = Path(folder, "unnamed")
            async for request in request_iterator:
                selection.MergeFrom(request.selection)
                if request.HasField("file_name"):
                    # A client's name is only a key; the path is ours.
                    path = files.setdefault(request.file_name, Path(folder, str(len(files))))
                with path.open("ab") as file:
                    file.write(request.chunk)
            cases = await asyncio.to_thread(SelectedCases, selection, files)
            batches = in_batches(cases)
            while batch := await asyncio.to_thread(next, batches, None):
                yield pb.MakeCasesResponse(cases=batch)
        yield pb.MakeCasesResponse(plan=cases.plan())


def _describe(name: str) -> SuiteInfo:
    suite = SUITES.get(name)
    options = [
        SuiteOption(
            name=option.name,
            description=option.description,
            default_value=option.default,
            upload_patterns=option.upload_patterns,
        )
        for option in suite.options
    ]
    return SuiteInfo(name=name, description=suite.description, options=options)
