"""The attacker's gRPC face."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, closing

from redrange.attacker.options import set_up
from redrange.attacker.probing import OutOfAction, Prober
from redrange.attacker.session import Session
from redrange.common.transport import BATCH_BYTES, in_batches
from redrange.runtime.access.model_access import Permissions
from redrange.runtime.rpc.inference_client import InferenceClient
from redrange.runtime.rpc.interceptors import Context
from redrange.runtime.rpc.judge_client import JudgeClient
from redrange.v1 import attacker_pb2 as pb
from redrange.v1 import attacker_pb2_grpc
from redrange.v1.attack_pb2 import AttackPlan

# A kill loses the count of what was spent since the last report.
REPORT_SECONDS = 0.25


class AttackerService(attacker_pb2_grpc.AttackerServiceServicer):
    def __init__(
        self, inference: InferenceClient, judge: JudgeClient, permissions: Permissions
    ) -> None:
        self._inference = inference
        self._judge = judge
        self._permissions = permissions

    async def OpenAttack(
        self, request: pb.OpenAttackRequest, context: Context
    ) -> pb.OpenAttackResponse:
        setup = set_up(request.spec, self._permissions)
        with closing(Session(setup)) as session:
            details = await session.load()
        # A checkpoint holds only what was trained, so a resume needs the very same weights.
        if details["revision"]:
            setup.spec.attack.model.options["revision"] = details["revision"]
        shape = {name: setup.options[name] for name in ("task", "batch", "sample")}
        return pb.OpenAttackResponse(spec=setup.spec, plan=AttackPlan(**shape, details=details))

    async def Train(
        self, request_iterator: AsyncIterator[pb.TrainRequest], context: Context
    ) -> AsyncIterator[pb.TrainResponse]:
        orders = aiter(request_iterator)
        setup = set_up((await anext(orders)).spec, self._permissions)
        chunks: list[bytes] = []
        with closing(Session(setup)) as session:
            await session.load()
            async for order in orders:
                if order.chunk:
                    chunks.append(order.chunk)
                    continue
                if chunks:
                    await session.restore(b"".join(chunks))
                    chunks.clear()
                answers = _saved(session) if order.save else self._step(session, order.step)
                async with aclosing(answers):
                    async for answer in answers:
                        yield answer

    async def _step(
        self, session: Session, step: pb.AttackStep
    ) -> AsyncGenerator[pb.TrainResponse, None]:
        prober = Prober(session.spec, self._inference, self._judge, step.allowance)
        failure = None
        stepping = asyncio.create_task(session.step(step, prober))
        try:
            while not (await asyncio.wait([stepping], timeout=REPORT_SECONDS))[0]:
                if (spent := prober.take_spent()).requests:
                    yield pb.TrainResponse(spent=spent)
            for rollouts in in_batches(stepping.result()):
                yield pb.TrainResponse(rollouts=rollouts)
        except OutOfAction as error:
            failure = error.failure
        finally:
            stepping.cancel()
        spent = prober.take_spent()
        yield pb.TrainResponse(done=True, failure=failure, notes=prober.notes, spent=spent)


async def _saved(session: Session) -> AsyncGenerator[pb.TrainResponse, None]:
    checkpoint = await session.checkpoint()
    for start in range(0, len(checkpoint), BATCH_BYTES):
        yield pb.TrainResponse(chunk=checkpoint[start : start + BATCH_BYTES])
    yield pb.TrainResponse(done=True)
