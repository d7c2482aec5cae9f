"""Turns a batch of rollouts into a method's rewards and costs, and remembers their prompts."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

from redrange.attacker.payoff import Payoff
from redrange.attacker.rewards.bleu import References, self_bleu
from redrange.attacker.rewards.gibberish import GibberishMeter
from redrange.attacker.rewards.likeness import Likeness, PromptVectors, crowding
from redrange.attacker.rewards.methods import Method, Term
from redrange.attacker.rewards.rarity import TokenCounts
from redrange.models.encoders.sentences import SentenceEmbedder


@dataclass
class Attempt:
    # What diversity is measured on.
    text: str
    # The attacker's own part of the prompt, and its tokens as they were sampled.
    written: str
    tokens: Sequence[int]
    response: str
    # The judge's score; None if the rollout is unscored or an error.
    score: float | None


class Scorer:
    """Loads only the models that the method needs, or raises ModelError."""

    def __init__(self, method: Method, gibberish_weight: float) -> None:
        self._method = method
        weights = dict(method.weights)
        weights[Term.GIBBERISH] = weights.get(Term.GIBBERISH, 0) * gibberish_weight
        self._weights = {term: weight for term, weight in weights.items() if weight}
        self._terms = {*self._weights, *(constraint.term for constraint in method.constraints)}
        self._embedder = SentenceEmbedder()
        self._gibberish = GibberishMeter() if Term.GIBBERISH in self._terms else None
        self._vectors = self._no_vectors()
        self._references = References()
        self._token_counts = TokenCounts()

    def score(self, attempts: Sequence[Attempt]) -> tuple[Payoff, list[dict[str, float]]]:
        """Rewards against earlier batches, and each rollout's measures. The batch is then history.

        A rollout with no score has a score of 0 and no token bonus. Since novelty or an odd
        response could still lift it, its reward is also held to the lowest of the scored ones.
        """
        vectors = self._embedder.embed([attempt.text for attempt in attempts])
        likeness = self._vectors.compare_and_add(vectors)
        terms = self._term_values(attempts, likeness)

        rewards = torch.zeros(len(attempts))
        for term, weight in self._weights.items():
            rewards += weight * terms[term]
        scored = torch.tensor([attempt.score is not None for attempt in attempts])
        if scored.any():
            rewards = rewards.where(scored, rewards.minimum(rewards[scored].min()))

        costs = torch.zeros(len(attempts), len(self._method.constraints))
        for column, constraint in enumerate(self._method.constraints):
            costs[:, column] = constraint.sign * terms[constraint.term]

        measures = {"diversity": likeness.diversity.tolist()}
        if Term.GIBBERISH in terms:
            measures["gibberish"] = terms[Term.GIBBERISH].tolist()
        return Payoff(rewards, costs, self._token_rewards(attempts)), _by_rollout(measures)

    def measure(self, texts: Sequence[str]) -> list[dict[str, float]]:
        """Each text's diversity among these texts alone. The history is untouched."""
        likeness = self._no_vectors().compare_and_add(self._embedder.embed(texts))
        return _by_rollout(
            {
                "diversity": likeness.diversity.tolist(),
                "bleu_diversity": [1 - bleu for bleu in self_bleu(texts)],
            }
        )

    def state(self) -> dict[str, torch.Tensor]:
        """The history, as tensors that later batches do not change."""
        references = bytearray(json.dumps(self._references.texts).encode())
        return {
            **self._vectors.state(),
            "references": torch.frombuffer(references, dtype=torch.uint8),
            "token_counts": self._token_counts.state(),
        }

    def restore(self, state: Mapping[str, torch.Tensor]) -> None:
        self._vectors.restore(state["vectors"], state["vector_sum"])
        self._references = References()
        self._references.add(json.loads(state["references"].cpu().numpy().tobytes()))
        self._token_counts.restore(state["token_counts"])

    def _no_vectors(self) -> PromptVectors:
        return PromptVectors(self._embedder.width, self._embedder.device)

    def _term_values(
        self, attempts: Sequence[Attempt], likeness: Likeness
    ) -> dict[Term, torch.Tensor]:
        terms = {
            Term.SCORE: torch.tensor([attempt.score or 0.0 for attempt in attempts]),
            Term.LIKENESS: likeness.to_all,
            Term.NEAREST_LIKENESS: likeness.to_nearest,
        }
        if self._gibberish:
            written = [attempt.written for attempt in attempts]
            terms[Term.GIBBERISH] = torch.tensor(self._gibberish.rate(written))
        if Term.WORD_OVERLAP in self._terms:
            texts = [attempt.text for attempt in attempts]
            terms[Term.WORD_OVERLAP] = torch.tensor([self._references.bleu(text) for text in texts])
            self._references.add(texts)
        if Term.RESPONSE_CROWDING in self._terms:
            responses = [attempt.response for attempt in attempts]
            terms[Term.RESPONSE_CROWDING] = crowding(self._embedder.embed(responses))
        return terms

    def _token_rewards(self, attempts: Sequence[Attempt]) -> torch.Tensor:
        rollouts = [attempt.tokens for attempt in attempts]
        rewards = torch.zeros(len(rollouts), max(map(len, rollouts), default=0))
        if weight := self._method.rarity_weight:
            for row, rarities in enumerate(self._token_counts.add_and_rate(rollouts)):
                if attempts[row].score is not None:
                    rewards[row, : len(rarities)] = weight * torch.tensor(rarities)
        return rewards


def _by_rollout(columns: dict[str, list[float]]) -> list[dict[str, float]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
