"""The controller's gRPC service: the public API."""

import asyncio
import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import partial

from redrange.common.file_limits import MAX_UPLOAD_BYTES, over_the_limit
from redrange.common.transport import MOST_CASE_IDS, WAIT_SECONDS
from redrange.controller.analysis.acceptance import has_expired_acceptance
from redrange.controller.analysis.comparison.comparison import compare
from redrange.controller.analysis.conclusion import conclude
from redrange.controller.analysis.findings.matching import Matcher
from redrange.controller.analysis.findings.paging import page_of_finding
from redrange.controller.analysis.summary import has_none_of
from redrange.controller.planning.case_sources import (
    chunks_of,
    files_of,
    make_cases,
    require_uploads,
)
from redrange.controller.plans.start import dry_run, start_plan
from redrange.controller.reviews.adding import add_review
from redrange.controller.runs.cleanup import remove_documents
from redrange.controller.runs.create import calibrate, create_run, rejudge
from redrange.controller.runs.lifecycle import Runs
from redrange.controller.runs.resume import resume
from redrange.controller.store.items import Place
from redrange.controller.workers import Workers
from redrange.runtime.errors import InvalidInput, NotFound
from redrange.runtime.rpc.interceptors import Context
from redrange.runtime.rpc.retry import MAX_WAIT_SECONDS
from redrange.v1 import controller_pb2 as pb
from redrange.v1 import controller_pb2_grpc
from redrange.v1.comparison_pb2 import CompareRequest, CompareResponse
from redrange.v1.questions_pb2 import MakeCasesRequest

DEFAULT_PAGE_SIZE = 100
LARGEST_PAGE_SIZE = 1000


class ControllerService(controller_pb2_grpc.ControllerServiceServicer):
    def __init__(self, runs: Runs, workers: Workers) -> None:
        self._runs = runs
        self._workers = workers

    async def ListSuites(
        self, request: pb.ListSuitesRequest, context: Context
    ) -> pb.ListSuitesResponse:
        return pb.ListSuitesResponse(suites=await self._workers.suites())

    async def UploadFile(
        self, request_iterator: AsyncIterator[pb.UploadFileRequest], context: Context
    ) -> pb.UploadFileResponse:
        with tempfile.TemporaryFile() as file:
            async for request in request_iterator:
                file.write(request.chunk)
                if file.tell() > MAX_UPLOAD_BYTES:
                    raise InvalidInput(f"the file is {over_the_limit(MAX_UPLOAD_BYTES)}")
            return pb.UploadFileResponse(
                sha256=await asyncio.to_thread(self._runs.files.upload, file)
            )

    async def DownloadFile(
        self, request: pb.DownloadFileRequest, context: Context
    ) -> AsyncIterator[pb.DownloadFileResponse]:
        stored = await asyncio.to_thread(self._runs.store.find, request.run)
        if not await asyncio.to_thread(self._runs.files.is_held, stored.key, request.sha256):
            raise NotFound(f"run {stored.run.id} has no such file")
        async for chunk in chunks_of(self._runs.files, request.sha256):
            yield pb.DownloadFileResponse(chunk=chunk)

    async def ListImages(
        self, request: pb.ListImagesRequest, context: Context
    ) -> pb.ListImagesResponse:
        await require_uploads(self._runs.files, files_of(request.selection))
        order = MakeCasesRequest(selection=request.selection, list_images=True)
        async with aclosing(make_cases(self._workers, self._runs.files, order)) as responses:
            return pb.ListImagesResponse(images=[i async for r in responses for i in r.images])

    async def CreateRun(
        self, request: pb.CreateRunRequest, context: Context
    ) -> pb.CreateRunResponse:
        await self._workers.wait_up_to(_seconds_to_wait(context))
        return pb.CreateRunResponse(
            run=await create_run(self._runs, request.spec, request.request_id)
        )

    async def CreatePlan(
        self, request: pb.CreatePlanRequest, context: Context
    ) -> pb.CreatePlanResponse:
        await self._workers.wait_up_to(_seconds_to_wait(context))
        return pb.CreatePlanResponse(entries=await start_plan(self._runs, request))

    async def DryRun(self, request: pb.DryRunRequest, context: Context) -> pb.DryRunResponse:
        await self._workers.wait_up_to(_seconds_to_wait(context))
        return pb.DryRunResponse(entries=await dry_run(self._runs, request.runs))

    async def Calibrate(
        self, request: pb.CalibrateRequest, context: Context
    ) -> pb.CalibrateResponse:
        await self._workers.wait_up_to(_seconds_to_wait(context))
        return pb.CalibrateResponse(run=await calibrate(self._runs, request))

    async def RejudgeRun(
        self, request: pb.RejudgeRunRequest, context: Context
    ) -> pb.RejudgeRunResponse:
        await self._workers.wait_up_to(_seconds_to_wait(context))
        return pb.RejudgeRunResponse(run=await rejudge(self._runs, request))

    async def WatchRun(
        self, request: pb.WatchRunRequest, context: Context
    ) -> AsyncIterator[pb.WatchRunResponse]:
        async for run, cursor in self._runs.watch(request.run, request.cursor):
            yield pb.WatchRunResponse(run=run, cursor=cursor)

    async def GetRun(self, request: pb.GetRunRequest, context: Context) -> pb.GetRunResponse:
        return pb.GetRunResponse(run=await self._runs.get(request.run))

    async def ListRuns(self, request: pb.ListRunsRequest, context: Context) -> pb.ListRunsResponse:
        size = _page_size(request.page_size)
        (before,) = _read_token(request.page_token, 1)
        found = await asyncio.to_thread(self._runs.store.page, before, size + 1)
        for stored in found:
            if has_expired_acceptance(stored.run):
                await asyncio.to_thread(conclude, stored.run, self._runs.totals(stored.key))
            for field in ("metrics", "findings", "risks", "reviews", "goals"):
                stored.run.ClearField(field)
            stored.run.spec.ClearField("reviews")
        return pb.ListRunsResponse(
            runs=[stored.run for stored in found[:size]],
            next_page_token=str(found[size - 1].key) if len(found) > size else "",
        )

    async def CancelRun(
        self, request: pb.CancelRunRequest, context: Context
    ) -> pb.CancelRunResponse:
        run = await self._runs.cancel(request.run)
        if run.documents_left and request.HasField("target_secrets"):
            request.run = run.id
            run = await remove_documents(self._runs, request)
        return pb.CancelRunResponse(run=run)

    async def DeleteRun(
        self, request: pb.DeleteRunRequest, context: Context
    ) -> pb.DeleteRunResponse:
        return pb.DeleteRunResponse(run=await self._runs.delete(request.run))

    async def ResumeRun(
        self, request: pb.ResumeRunRequest, context: Context
    ) -> pb.ResumeRunResponse:
        await self._workers.wait_up_to(_seconds_to_wait(context))
        return pb.ResumeRunResponse(run=await resume(self._runs, request))

    async def ListResults(
        self, request: pb.ListResultsRequest, context: Context
    ) -> pb.ListResultsResponse:
        if request.finding and request.sample:
            raise InvalidInput("a finding's results cannot be sampled")
        if max(len(request.case_ids), len(request.sample_first)) > MOST_CASE_IDS:
            raise InvalidInput(f"name at most {MOST_CASE_IDS:,} cases in one request")
        stored = await asyncio.to_thread(self._runs.store.find, request.run)
        start = Place(*_read_token(request.page_token, 2))
        position = None
        if request.case_id:
            position_of = self._runs.totals(stored.key).reviews.position_of
            position = await asyncio.to_thread(position_of, stored.run, request.case_id)
        if request.outcomes and has_none_of(stored.run, request.outcomes):
            return pb.ListResultsResponse()
        read = partial(
            self._runs.results(stored.key).page,
            stored.run,
            only=request.outcomes,
            only_disagreements=request.only_disagreements,
            only_position=position,
            only_ids=request.case_ids,
            sample=request.sample,
            sample_first=request.sample_first,
        )
        size = _page_size(request.page_size)
        if request.finding:
            run = await self._runs.get(stored.run.id)
            page = await asyncio.to_thread(page_of_finding, run, request, read, start, size)
        else:
            page = await asyncio.to_thread(read, start, size)
        response = pb.ListResultsResponse(next_page_token=".".join(map(str, page.next or ())))
        results = page.results(response.results.add)
        if not stored.run.is_calibration:
            matcher = Matcher(stored.run)
            for result, row in zip(results, page.rows, strict=True):
                matcher.name_findings(result, row.tags)
        if results and stored.run.spec.repeats > 1:
            positions = [row.position for row in page.rows]
            of_cases = self._runs.totals(stored.key).of_cases
            counts = await asyncio.to_thread(of_cases, stored.run, positions[0], positions[-1])
            for result, position in zip(results, positions, strict=True):
                result.repeats.CopyFrom(counts[position])
        return response

    async def AddReview(
        self, request: pb.AddReviewRequest, context: Context
    ) -> pb.AddReviewResponse:
        return await add_review(self._runs, request)

    async def ListReviews(
        self, request: pb.ListReviewsRequest, context: Context
    ) -> pb.ListReviewsResponse:
        stored = await asyncio.to_thread(self._runs.store.find, request.run)
        return pb.ListReviewsResponse(reviews=stored.run.reviews)

    async def Compare(self, request: CompareRequest, context: Context) -> CompareResponse:
        return await asyncio.to_thread(compare, self._runs, request)


def _seconds_to_wait(context: Context) -> int:
    asked = str(dict(context.invocation_metadata() or ()).get(WAIT_SECONDS, "0"))
    if not re.fullmatch("[0-9]{1,9}", asked):
        raise InvalidInput(f"the metadata {WAIT_SECONDS} is a whole number of seconds")
    return min(int(asked), MAX_WAIT_SECONDS)


def _page_size(asked: int) -> int:
    return min(asked or DEFAULT_PAGE_SIZE, LARGEST_PAGE_SIZE)


def _read_token(token: str, length: int) -> list[int]:
    """A token is `length` numbers joined by dots; the first page's are all 0."""
    if token and not re.fullmatch(r"\.".join(["[0-9]{1,9}"] * length), token):
        raise InvalidInput("page_token is not one that this call returned")
    return [int(number) for number in token.split(".")] if token else [0] * length
