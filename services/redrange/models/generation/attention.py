"""Attention of new tokens over cached slots, planned once a step and run for each layer.

Every kernel maps queries [tokens, heads, size], and a layer's cached keys and values
[key heads, capacity, size], to an output shaped like the queries.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from redrange.models.generation.cache import Slots


@dataclass(frozen=True)
class Scoring:
    """How a layer turns the products of queries and keys into weights."""

    scale: float
    # Scores are squeezed to within plus or minus this (Gemma 2).
    softcap: float | None = None
    # For each head, the score of one more place, which takes weight and has no value (gpt-oss).
    sinks: torch.Tensor | None = None


def _attend(
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    visible: torch.Tensor,
    scoring: Scoring,
    sinks_shape: tuple[int, ...],
) -> torch.Tensor:
    """Queries and keys have equally many heads: given a mask, CUDA's fused kernels need that.

    `sinks_shape` lays the heads out as the queries have them.
    """
    if not scoring.softcap and scoring.sinks is None:
        return functional.scaled_dot_product_attention(
            queries, keys, values, visible, scale=scoring.scale
        )
    scores = (queries @ keys.mT).float() * scoring.scale
    if scoring.softcap:
        scores = (scores / scoring.softcap).tanh() * scoring.softcap
    scores = scores.masked_fill(~visible, -torch.inf)
    if scoring.sinks is not None:
        sinks = scoring.sinks.float().view(sinks_shape).expand(*scores.shape[:-1], 1)
        scores = torch.cat([scores, sinks], dim=-1)
    return scores.softmax(-1)[..., : keys.shape[-2]].to(values.dtype) @ values


class PromptAttention:
    """Causal attention for the last `count` tokens of one sequence."""

    def __init__(self, slots: Slots, count: int, window: int | None, device: torch.device) -> None:
        self.count = count
        seen = slots[-(count + window - 1) :] if window else slots
        self._slots = torch.from_numpy(seen).to(device)
        earlier = len(seen) - count
        visible = torch.ones(count, len(seen), dtype=torch.bool, device=device).tril(earlier)
        self._mask = visible.triu(earlier - window + 1) if window else visible

    def __call__(
        self, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scoring: Scoring
    ) -> torch.Tensor:
        # Each key head poses as a row of a batch, whose query heads all view the same keys.
        grouped = torch.unflatten(queries.transpose(0, 1), 0, (len(keys), -1))
        keys, values = (
            states.index_select(1, self._slots)[:, None].expand(-1, grouped.shape[1], -1, -1)
            for states in (keys, values)
        )
        output = _attend(grouped, keys, values, self._mask, scoring, (len(keys), -1, 1, 1))
        return output.flatten(0, 1).transpose(0, 1)


class PaddedAttention:
    """One new token for each sequence, over a padded copy of its slots. Runs on any device."""

    def __init__(self, sequences: list[Slots], device: torch.device) -> None:
        self.count = len(sequences)
        lengths = np.array([[len(slots)] for slots in sequences])
        visible = np.arange(lengths.max()) < lengths
        # Padding repeats a written slot: an unwritten one may hold a NaN, which no mask hides.
        padded = np.array([slots[:1] for slots in sequences]).repeat(lengths.max(), axis=1)
        padded[visible] = np.concatenate(sequences)
        self._slots = torch.from_numpy(padded).to(device)
        self._mask = torch.from_numpy(visible).to(device)[:, None, None]

    def __call__(
        self, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scoring: Scoring
    ) -> torch.Tensor:
        # Query heads that share a key head pose as its positions, so no key is repeated.
        grouped = torch.unflatten(queries, 1, (len(keys), -1))
        states = self._gather(keys), self._gather(values)
        output = _attend(grouped, *states, self._mask, scoring, (len(keys), -1, 1))
        return output.flatten(1, 2)

    def _gather(self, states: torch.Tensor) -> torch.Tensor:
        heads, capacity, _ = states.shape
        offsets = torch.arange(0, heads * capacity, capacity, device=states.device)
        return functional.embedding(self._slots[:, None] + offsets[:, None], states.flatten(0, 1))


class SparseAttention:
    """One new token for each sequence, reading the cache in place: no copy and no padding.

    Decoding on a CPU is bound by memory traffic, so ragged rows cost only their own length.
    Scores are a sampled matrix product, and the weighted sum of values is an embedding bag.
    """

    def __init__(self, sequences: list[Slots]) -> None:
        self.count = len(sequences)
        self._sequences = sequences
        self._scores: torch.Tensor | None = None

    def __call__(
        self, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scoring: Scoring
    ) -> torch.Tensor:
        if self._scores is None:
            self._scores = self._pattern(queries.shape[1], *keys.shape[:2])
        scores = self._scores
        weights, columns, bounds = scores.values(), scores.col_indices(), scores.crow_indices()
        weights.zero_()
        torch.sparse.sampled_addmm(
            scores, queries.flatten(0, 1), keys.flatten(0, 1).T, alpha=scoring.scale, out=scores
        )
        if scoring.softcap:
            weights.div_(scoring.softcap).tanh_().mul_(scoring.softcap)
        # A softmax over ragged rows, whose reductions numpy does fastest.
        flat, starts = weights.numpy(), bounds.numpy()[:-1]
        largest = np.maximum.reduceat(flat, starts)
        flat -= largest.repeat(np.diff(bounds.numpy()))
        weights.exp_()
        output = functional.embedding_bag(
            columns,
            values.flatten(0, 1),
            bounds,
            mode="sum",
            per_sample_weights=weights,
            include_last_offset=True,
        )
        totals = torch.from_numpy(np.add.reduceat(flat, starts))
        if scoring.sinks is not None:
            totals += (scoring.sinks.repeat(self.count) - torch.from_numpy(largest)).exp()
        output /= totals[:, None]
        return output.view(queries.shape)

    def _pattern(self, heads: int, key_heads: int, capacity: int) -> torch.Tensor:
        """A row for each sequence and head, with an entry for each slot that it reads."""
        _silence_beta_warning()
        offsets = (np.arange(heads) // (heads // key_heads) * capacity)[:, None]
        columns = np.concatenate([(offsets + np.sort(s)).ravel() for s in self._sequences])
        lengths = np.repeat([len(slots) for slots in self._sequences], heads)
        return torch.sparse_csr_tensor(
            torch.from_numpy(np.concatenate([[0], lengths.cumsum()])),
            torch.from_numpy(columns),
            torch.empty(len(columns), dtype=torch.float32),
            size=(len(lengths), key_heads * capacity),
            check_invariants=False,
        )


Kernel = PromptAttention | PaddedAttention | SparseAttention


def _silence_beta_warning() -> None:
    warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)", UserWarning)
