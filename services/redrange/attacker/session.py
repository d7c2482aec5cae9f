"""One attacker for the length of one call: a step is write, probe, learn."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from redrange.attacker.options import Setup
from redrange.attacker.probing import Prober, cases_for
from redrange.models.types import ModelError, PromptError
from redrange.runtime.errors import InvalidInput, require_extra
from redrange.runtime.objective import objective_score
from redrange.v1.attacker_pb2 import AttackStep
from redrange.v1.messages import text_of
from redrange.v1.run_pb2 import Result

if TYPE_CHECKING:
    from redrange.attacker.attacker import Attacker

T = TypeVar("T")


class Session:
    """Model work runs on a thread of its own."""

    _attacker: "Attacker"

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self.spec = setup.spec
        self._thread = ThreadPoolExecutor(1, "redrange-attacker")

    async def load(self) -> dict[str, str]:
        """Returns the facts needed to repeat the attack."""
        require_extra("models", "peft")
        self._attacker = await self._work(_load, self._setup)
        return self._attacker.details

    async def step(self, step: AttackStep, prober: Prober) -> list[Result]:
        spec = self.spec
        batch = await self._work(self._attacker.write, list(step.seed_prompts), step.number)
        results = await prober.probe(cases_for(spec, step.number, batch.prompts))
        if step.number > spec.attack.steps:
            measures = await self._work(self._attacker.measure, batch)
        else:
            responses = [
                "".join(text_of(reply.parts) for reply in result.transcript.replies)
                for result in results
            ]
            scores = [objective_score(result.verdict, spec.attack.objective) for result in results]
            measures = await self._work(self._attacker.learn, batch, responses, scores)
        for result, measured in zip(results, measures, strict=True):
            result.case.scores.update(measured)
        return results

    async def checkpoint(self) -> bytes:
        return await self._work(self._attacker.checkpoint)

    async def restore(self, checkpoint: bytes) -> None:
        await self._work(self._attacker.restore, checkpoint)

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _work(self, work: Callable[..., T], *arguments: Any) -> T:
        try:
            return await asyncio.wrap_future(self._thread.submit(work, *arguments))
        except (ModelError, PromptError) as error:
            raise InvalidInput(f"the attacker: {error}") from None


def _load(setup: Setup) -> "Attacker":
    from redrange.attacker.attacker import Attacker

    return Attacker(setup)
