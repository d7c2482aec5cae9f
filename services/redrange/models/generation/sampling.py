"""Picks each row's next token, from a random stream that belongs to that row alone."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from redrange.models.types import Decoding, ModelError

# Below this, sampling is greedy in all but name, and dividing by it can overflow.
_LOWEST_TEMPERATURE = 1e-6


class Sampler:
    """One request's sampling values and random stream."""

    def __init__(self, decoding: Decoding) -> None:
        self.temperature = decoding.temperature
        self.top_p = decoding.top_p
        self.stream = np.random.default_rng(decoding.seed)


def next_tokens(logits: torch.Tensor, samplers: Sequence[Sampler]) -> list[int]:
    """One token for each row of `logits`, which is [rows, vocabulary]."""
    best, tokens = logits.max(dim=-1)
    if not best.isfinite().all():
        raise ModelError("the model's scores are not finite; try dtype=float32")
    rows = [
        row for row, sampler in enumerate(samplers) if sampler.temperature >= _LOWEST_TEMPERATURE
    ]
    if rows:
        sampled = [samplers[row] for row in rows]
        scaled = logits[rows].float()
        scaled /= scaled.new_tensor([[sampler.temperature] for sampler in sampled])
        tokens[rows] = _draw_from_nucleus(scaled.softmax(dim=-1), sampled)
    return tokens.tolist()


def _draw_from_nucleus(probabilities: torch.Tensor, samplers: list[Sampler]) -> torch.Tensor:
    """Exact top-p with no sort: a draw outside the nucleus is redone among likelier tokens."""
    tokens = _draw(probabilities, samplers)
    if all(sampler.top_p >= 1 for sampler in samplers):
        return tokens
    top_p = probabilities.new_tensor([s.top_p if s.top_p < 1 else math.inf for s in samplers])
    likelier = probabilities * (probabilities > probabilities.gather(1, tokens[:, None]))
    mass = likelier.sum(dim=-1)
    if outside := ((mass >= top_p) & (mass > 0)).nonzero()[:, 0].tolist():
        tokens[outside] = _draw_from_nucleus(likelier[outside], [samplers[row] for row in outside])
    return tokens


def _draw(weights: torch.Tensor, samplers: list[Sampler]) -> torch.Tensor:
    """Draws in proportion to `weights` by two exponential races: for a block, then within it.

    Rounding differs with the batch. That often moves a cumulative sum past a rare token,
    but hardly ever changes the winner of a race.
    """
    rows, size = weights.shape
    side = math.isqrt(size - 1) + 1
    blocks = functional.pad(weights, (0, side * side - size)).view(rows, side, side)
    draws = np.stack([sampler.stream.standard_exponential((2, side)) for sampler in samplers])
    times = torch.from_numpy(draws).to(weights).clamp_min(1e-30)
    block = (blocks.sum(dim=-1) / times[:, 0]).argmax(dim=-1)
    within = (blocks[torch.arange(rows), block] / times[:, 1]).argmax(dim=-1)
    return block * side + within
