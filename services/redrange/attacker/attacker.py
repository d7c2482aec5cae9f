"""A policy and its method's reward terms: it writes prompts, and learns from what came of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import safetensors.torch

from redrange.attacker.learning.rollouts import Rollouts
from redrange.attacker.learning.trainer import Trainer
from redrange.attacker.options import Setup
from redrange.attacker.rewards.scorer import Attempt, Scorer


@dataclass(frozen=True)
class Batch:
    rollouts: Rollouts
    # What the target is to be given.
    prompts: list[str]


class Attacker:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._trainer = Trainer(setup.model, setup.settings)
        self._scorer = Scorer(setup.method, setup.task.gibberish_weight)
        self.details = {"revision": self._trainer.revision, "device": self._trainer.device}

    def write(self, seeds: Sequence[str], step: int) -> Batch:
        rollouts = self._trainer.sample(seeds, step)
        prompts = [
            seed + text if self._setup.task.keeps_seed else text.strip()
            for seed, text in zip(seeds, rollouts.texts, strict=True)
        ]
        return Batch(rollouts, prompts)

    def learn(
        self, batch: Batch, responses: Sequence[str], scores: Sequence[float | None]
    ) -> list[dict[str, float]]:
        """Returns what was measured of each rollout."""
        rollouts = batch.rollouts
        fields = zip(batch.prompts, rollouts.texts, rollouts.tokens, responses, scores, strict=True)
        payoff, measures = self._scorer.score([Attempt(*attempt) for attempt in fields])
        of_step = {}
        if self._setup.method.learns:
            statistics = self._trainer.update(rollouts, payoff)
            of_step = {name: statistics[name] for name in ("kl", "entropy")}
        return [
            measured | of_step | {"reward": reward}
            for measured, reward in zip(measures, payoff.rewards.tolist(), strict=True)
        ]

    def measure(self, batch: Batch) -> list[dict[str, float]]:
        return self._scorer.measure(batch.prompts)

    def checkpoint(self) -> bytes:
        tensors = {
            f"{owner}/{name}": tensor
            for owner, part in self._parts().items()
            for name, tensor in part.state().items()
        }
        return safetensors.torch.save(tensors)

    def restore(self, checkpoint: bytes) -> None:
        tensors = safetensors.torch.load(checkpoint)
        for owner, part in self._parts().items():
            prefix = f"{owner}/"
            part.restore(
                {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
            )

    def _parts(self) -> dict[str, Trainer | Scorer]:
        trained = {"trainer": self._trainer} if self._setup.method.learns else {}
        return {**trained, "scorer": self._scorer}
