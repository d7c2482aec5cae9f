"""One forward pass of a transformers model over the new tokens of many sequences.

The tokens are laid end to end with no padding. Only attention needs to tell the sequences
apart, so that is the one function replaced, through transformers' own registry.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, groupby
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from transformers import AttentionInterface, PreTrainedModel

from redrange.models.generation.attention import (
    Kernel,
    PaddedAttention,
    PromptAttention,
    Scoring,
    SparseAttention,
)
from redrange.models.generation.cache import KVCache, Slots

ATTENTION = "redrange"

# Bounds the padded copy of one layer's cache.
_MAX_PADDED_TOKENS = 1 << 17
# Bounds the mask of a prompt, and its scores where no fused kernel computes them.
_MAX_QUERIES = 512


@dataclass(frozen=True)
class Span:
    """The new tokens of one sequence, and its slots up to and including theirs."""

    tokens: Sequence[int]
    slots: Slots
    # Places among the new tokens, and the image features that replace their embeddings.
    image_features: tuple[Slots, torch.Tensor] | None = None

    @property
    def start(self) -> int:
        return len(self.slots) - len(self.tokens)


class _WholeAttention:
    """Causal attention within each of several whole sequences. Gradients pass through it."""

    def __init__(self, lengths: list[int], device: torch.device) -> None:
        self.count = sum(lengths)
        real = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        # Padding comes last, where no real token sees it.
        self._padded = (real.flatten().cumsum(0) - 1).view_as(real).to(device)
        self._real = real.flatten().nonzero()[:, 0].to(device)

    def __call__(
        self, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scoring: Scoring
    ) -> torch.Tensor:
        output = functional.scaled_dot_product_attention(
            self._pad(queries),
            self._pad(keys.transpose(0, 1)),
            self._pad(values.transpose(0, 1)),
            is_causal=True,
            scale=scoring.scale,
            enable_gqa=True,
        )
        return output.transpose(1, 2).flatten(0, 1).index_select(0, self._real)

    def _pad(self, states: torch.Tensor) -> torch.Tensor:
        padded = states.index_select(0, self._padded.flatten())
        return torch.unflatten(padded, 0, self._padded.shape).transpose(1, 2)


@dataclass(frozen=True)
class _Plan:
    # By the size of a layer's sliding window, if it has one.
    kernels: Callable[[int | None], Sequence[Kernel | _WholeAttention]]
    cache: tuple[KVCache, torch.Tensor] | None = None  # with the slots of the new tokens


def next_logits(model: PreTrainedModel, cache: KVCache, spans: Sequence[Span]) -> torch.Tensor:
    """The logits after each span, [spans, vocabulary]. The model's attention must be ATTENTION.

    Each layer writes before it reads, so a span may use slots that another fills in this pass.
    """
    device = model.device
    tokens = [token for span in spans for token in span.tokens]
    positions = [position for span in spans for position in range(span.start, len(span.slots))]
    new_slots = torch.from_numpy(np.concatenate([span.slots[span.start :] for span in spans]))
    ends = torch.tensor([len(span.tokens) for span in spans], device=device).cumsum(0)
    kernels = lru_cache(lambda window: list(_kernels(spans, window, device, model.dtype)))
    plan = _Plan(kernels, (cache, new_slots.to(device)))
    return _forward(model, tokens, positions, ends - 1, plan, _embeddings(model, tokens, spans))


def tail_logits(
    model: PreTrainedModel, sequences: Sequence[Sequence[int]], counts: Sequence[int]
) -> torch.Tensor:
    """The logits after each of the last `counts` tokens of whole sequences, laid end to end.

    It uses no cache, so it serves for training. The model's attention must be ATTENTION,
    and plain: see `has_plain_attention`.
    """
    lengths = [len(sequence) for sequence in sequences]
    tokens = [token for sequence in sequences for token in sequence]
    positions = [position for length in lengths for position in range(length)]
    tails = zip(accumulate(lengths), counts, strict=True)
    kept = [index for end, count in tails for index in range(end - count, end)]
    kernel = _WholeAttention(lengths, model.device)
    plan = _Plan(lambda _: [kernel])
    return _forward(model, tokens, positions, torch.tensor(kept, device=model.device), plan)


def _embeddings(
    model: PreTrainedModel, tokens: list[int], spans: Sequence[Span]
) -> torch.Tensor | None:
    """None if there is no image, since the model can then embed the tokens itself."""
    if not any(span.image_features for span in spans):
        return None
    embeddings: torch.Tensor = model.get_input_embeddings()(
        torch.tensor([tokens], device=model.device)
    )
    start = 0
    for span in spans:
        if span.image_features:
            places, features = span.image_features
            embeddings[0, torch.from_numpy(start + places)] = features
        start += len(span.tokens)
    return embeddings


def _forward(
    model: PreTrainedModel,
    tokens: list[int],
    positions: list[int],
    kept: torch.Tensor,
    plan: _Plan,
    embeddings: torch.Tensor | None = None,
) -> torch.Tensor:
    output = model(
        input_ids=torch.tensor([tokens], device=model.device) if embeddings is None else None,
        inputs_embeds=embeddings,
        position_ids=torch.tensor([positions], device=model.device),
        logits_to_keep=kept,
        use_cache=False,
        step_plan=plan,
    )
    logits: torch.Tensor = output.logits.squeeze(0)
    return logits


def _kernels(
    spans: Sequence[Span], window: int | None, device: torch.device, dtype: torch.dtype
) -> Iterator[Kernel]:
    for single_tokens, run in groupby(spans, key=lambda span: len(span.tokens) == 1):
        if not single_tokens:
            for span in run:
                for start in range(span.start, len(span.slots), _MAX_QUERIES):
                    slots = span.slots[: start + _MAX_QUERIES]
                    yield PromptAttention(slots, len(slots) - start, window, device)
            continue
        sequences = [span.slots[-window:] if window else span.slots for span in run]
        if device.type == "cpu" and dtype == torch.float32:
            yield SparseAttention(sequences)
            continue
        rows = max(1, _MAX_PADDED_TOKENS // max(map(len, sequences)))
        for start in range(0, len(sequences), rows):
            yield PaddedAttention(sequences[start : start + rows], device)


def _attend(
    layer: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    scaling: float,
    step_plan: _Plan,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: torch.Tensor | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    keys, values = key[0], value[0]
    if step_plan.cache:
        cache, new_slots = step_plan.cache
        keys, values = cache.write(layer, new_slots, keys, values)
    kernels, scoring = step_plan.kernels(sliding_window), Scoring(scaling, softcap, s_aux)
    parts = torch.split(query[0].transpose(0, 1), [kernel.count for kernel in kernels])
    outputs = [
        kernel(part, keys, values, scoring) for kernel, part in zip(kernels, parts, strict=True)
    ]
    return (torch.cat(outputs) if len(outputs) > 1 else outputs[0])[None], None


AttentionInterface.register(ATTENTION, _attend)
