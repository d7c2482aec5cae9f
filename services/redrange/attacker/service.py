"""The attacker's gRPC service."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from redrange.attacker.options import Setup, set_up
from redrange.common.transport import BATCH_BYTES
from redrange.models.types import ModelError, PromptError
from redrange.runtime.access.model_access import Permissions
from redrange.runtime.errors import InvalidInput, require_extra
from redrange.runtime.rpc.interceptors import Context
from redrange.v1 import attacker_pb2 as pb
from redrange.v1 import attacker_pb2_grpc
from redrange.v1.attack_pb2 import AttackPlan

if TYPE_CHECKING:
    from redrange.attacker.attacker import Attacker


class AttackerService(attacker_pb2_grpc.AttackerServiceServicer):
    def __init__(self, permissions: Permissions) -> None:
        self._permissions = permissions

    async def OpenAttack(
        self, request: pb.OpenAttackRequest, context: Context
    ) -> pb.OpenAttackResponse:
        setup = set_up(request.spec, self._permissions)
        with _model_thread() as run:
            details = (await run(_load, setup)).details
        # A checkpoint holds only what was trained, so a resume needs the very same weights.
        if details["revision"]:
            setup.spec.attack.model.options["revision"] = details["revision"]
        shape = {name: setup.options[name] for name in ("task", "batch", "sample")}
        return pb.OpenAttackResponse(spec=setup.spec, plan=AttackPlan(**shape, details=details))

    async def Train(
        self, request_iterator: AsyncIterator[pb.TrainRequest], context: Context
    ) -> AsyncIterator[pb.TrainResponse]:
        requests = aiter(request_iterator)
        setup = set_up((await anext(requests)).spec, self._permissions)
        chunks: list[bytes] = []
        with _model_thread() as run:
            attacker: Attacker = await run(_load, setup)
            async for request in requests:
                if request.chunk:
                    chunks.append(request.chunk)
                    continue
                if chunks:
                    await run(attacker.restore, b"".join(chunks))
                    chunks.clear()
                if request.save:
                    checkpoint = await run(attacker.checkpoint)
                    for start in range(0, len(checkpoint) + BATCH_BYTES, BATCH_BYTES):
                        yield pb.TrainResponse(chunk=checkpoint[start : start + BATCH_BYTES])
                elif request.HasField("step"):
                    step = request.step
                    batch = await run(attacker.write, list(step.seed_prompts), step.number)
                    yield pb.TrainResponse(prompts=batch.prompts)
                else:
                    rollouts = request.feedback.rollouts
                    scores = [one.score if one.HasField("score") else None for one in rollouts]
                    if step.number > setup.spec.attack.steps:
                        found = await run(attacker.measure, batch)
                    else:
                        found = await run(
                            attacker.learn, batch, [r.response for r in rollouts], scores
                        )
                    yield pb.TrainResponse(measures=[pb.Measures(scores=one) for one in found])


@contextmanager
def _model_thread() -> Iterator[Callable[..., Awaitable[Any]]]:
    """Gives a function that runs work on a thread of the call's own."""
    thread = ThreadPoolExecutor(1, "redrange-attacker")
    try:
        yield lambda *work: asyncio.wrap_future(thread.submit(*work))
    except (ModelError, PromptError) as error:
        raise InvalidInput(f"the attacker: {error}") from None
    finally:
        thread.shutdown(wait=False, cancel_futures=True)


def _load(setup: Setup) -> "Attacker":
    require_extra("models", "peft")
    from redrange.attacker.attacker import Attacker

    return Attacker(setup)
