"""Has the questions service make a selection's cases, and sends it the uploads that it needs."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from functools import partial

from redrange.controller.store.files import FileStore
from redrange.controller.workers import Workers
from redrange.runtime.errors import InvalidInput
from redrange.v1.questions_pb2 import MakeCasesRequest, MakeCasesResponse
from redrange.v1.suite_pb2 import FileRef, Selection


def files_of(selection: Selection) -> list[FileRef]:
    return [*[selection.case_file] * selection.HasField("case_file"), *selection.files]


async def require_uploads(
    files: FileStore, wanted: Sequence[FileRef], run_key: int | None = None
) -> None:
    """The caller must have uploaded them. With a run's key, they are kept for that run."""
    check = partial(files.require, run_key) if run_key else files.not_uploaded
    missing = await asyncio.to_thread(check, {file.sha256 for file in wanted})
    for file in wanted:
        if file.sha256 in missing:
            raise InvalidInput(f"{file.name} has not been uploaded; call UploadFile first")


async def chunks_of(files: FileStore, sha256: str) -> AsyncIterator[bytes]:
    chunks = files.chunks(sha256)
    while chunk := await asyncio.to_thread(next, chunks, b""):
        yield chunk


def make_cases(
    workers: Workers, files: FileStore, order: MakeCasesRequest
) -> AsyncGenerator[MakeCasesResponse, None]:
    async def requests() -> AsyncIterator[MakeCasesRequest]:
        yield order
        for file in files_of(order.selection):
            yield MakeCasesRequest(file_name=file.name)
            async for chunk in chunks_of(files, file.sha256):
                yield MakeCasesRequest(chunk=chunk)

    return workers.make_cases(requests())
