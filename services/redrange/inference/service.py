"""The inference service's gRPC servicer."""

from collections.abc import AsyncIterator
from contextlib import aclosing, nullcontext

from redrange.inference.open_targets import OpenTargets
from redrange.runtime.budget.fair_queue import FairQueue
from redrange.runtime.rpc.interceptors import Context
from redrange.runtime.rpc.streaming import as_finished
from redrange.v1 import inference_pb2 as pb
from redrange.v1 import inference_pb2_grpc


class InferenceService(inference_pb2_grpc.InferenceServiceServicer):
    def __init__(self, targets: OpenTargets, max_in_flight: int) -> None:
        """0 sets no limit."""
        self._targets = targets
        self._slots = FairQueue(max_in_flight) if max_in_flight else nullcontext()

    async def OpenTarget(
        self, request: pb.OpenTargetRequest, context: Context
    ) -> pb.OpenTargetResponse:
        async with self._targets.use(request.target) as opened:
            return pb.OpenTargetResponse(profile=await opened.profile(request.outline))

    async def Generate(
        self, request: pb.GenerateRequest, context: Context
    ) -> AsyncIterator[pb.GenerateResponse]:
        async with self._targets.use(request.target) as opened:

            async def complete(index: int, prompt: pb.Prompt) -> pb.Completion:
                async with self._slots:
                    return await opened.complete(index, prompt, request.sampling)

            work = (complete(index, prompt) for index, prompt in enumerate(request.prompts))
            async with aclosing(as_finished(work)) as batches:
                async for batch in batches:
                    yield pb.GenerateResponse(completions=batch)

    async def MaskReply(
        self, request: pb.MaskReplyRequest, context: Context
    ) -> pb.MaskReplyResponse:
        async with self._targets.use(request.target) as opened:
            opened.mask(request.reply)
            return pb.MaskReplyResponse(reply=request.reply)

    async def PlantDocument(
        self, request: pb.PlantDocumentRequest, context: Context
    ) -> pb.PlantDocumentResponse:
        async with self._targets.use(request.target) as opened, self._slots:
            return await opened.plant(request)

    async def RemoveDocument(
        self, request: pb.RemoveDocumentRequest, context: Context
    ) -> pb.RemoveDocumentResponse:
        async with self._targets.use(request.target) as opened, self._slots:
            return await opened.remove(request)
