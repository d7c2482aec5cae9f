"""The inference service, as the other services use it."""

import asyncio
from typing import Any

from redrange.runtime.rpc.calls import Link, answer_all, calling
from redrange.runtime.rpc.streaming import HEARTBEAT_SECONDS
from redrange.v1.case_pb2 import Document, Reply
from redrange.v1.inference_pb2 import (
    Completion,
    GenerateRequest,
    MaskReplyRequest,
    OpenTargetRequest,
    PlantDocumentRequest,
    PlantDocumentResponse,
    Prompt,
    RemoveDocumentRequest,
    RemoveDocumentResponse,
)
from redrange.v1.inference_pb2_grpc import InferenceServiceStub
from redrange.v1.target_pb2 import Sampling, Target, TargetProfile

# gRPC deals calls out to replicas in turn, so a batch in one call would go to one replica.
PIECES = 12
# Pings are answered even by a process whose event loop is stuck.
LONGEST_SILENCE_SECONDS = 5 * HEARTBEAT_SECONDS


class InferenceClient:
    def __init__(self, link: Link) -> None:
        self._stub = InferenceServiceStub(link.channel)
        self._metadata = link.metadata
        self._is_remote = link.is_remote

    async def open_target(self, target: Target, dry_run: bool = False) -> TargetProfile:
        request = OpenTargetRequest(target=target, outline=dry_run)
        with calling("inference"):
            return (await self._stub.OpenTarget(request, metadata=self._metadata)).profile

    async def generate(
        self,
        target: Target,
        sampling: Sampling,
        asks: list[tuple[Prompt, "asyncio.Future[Completion]"]],
    ) -> None:
        def call(prompts: list[Prompt]) -> Any:
            request = GenerateRequest(target=target, sampling=sampling, prompts=prompts)
            return self._stub.Generate(request, metadata=self._metadata)

        await answer_all(
            "inference",
            call,
            "completions",
            asks,
            pieces=PIECES if self._is_remote else 1,
            longest_silence=LONGEST_SILENCE_SECONDS if self._is_remote else None,
        )

    async def generate_one(self, target: Target, sampling: Sampling, prompt: Prompt) -> Completion:
        completion: asyncio.Future[Completion] = asyncio.Future()
        await self.generate(target, sampling, [(prompt, completion)])
        return completion.result()

    async def generate_once(self, target: Target, sampling: Sampling, prompt: Prompt) -> Completion:
        """Not made again if the service goes away, since an agent may have acted on it."""
        request = GenerateRequest(target=target, sampling=sampling, prompts=[prompt])
        call = self._stub.Generate(request, metadata=self._metadata)
        try:
            with calling("inference"):
                (completion,) = [one async for response in call for one in response.completions]
                return completion
        finally:
            call.cancel()

    async def mask(self, target: Target, reply: Reply) -> Reply:
        request = MaskReplyRequest(target=target, reply=reply)
        with calling("inference"):
            return (await self._stub.MaskReply(request, metadata=self._metadata)).reply

    async def plant_document(
        self, target: Target, user: str, own_id: str, document: Document
    ) -> PlantDocumentResponse:
        """Not made again if the service goes away, since the document may be there already."""
        request = PlantDocumentRequest(target=target, user=user, id=own_id, document=document)
        with calling("inference"):
            return await self._stub.PlantDocument(request, metadata=self._metadata)

    async def remove_document(
        self, target: Target, user: str, given_id: str, own_id: str
    ) -> RemoveDocumentResponse:
        """`given_id` is what plant_document answered, or empty if that was lost."""
        request = RemoveDocumentRequest(target=target, user=user, id=given_id, own_id=own_id)
        with calling("inference"):
            return await self._stub.RemoveDocument(request, metadata=self._metadata)
