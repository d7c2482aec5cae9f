"""One forward pass of a transformers model over the new tokens of many sequences.

The tokens are laid end to end with no padding. Only attention needs to tell the sequences
apart, so that is the one function replaced, through transformers' own registry.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import torch
from transformers import AttentionInterface, PreTrainedModel

from redrange.models.attention import Kernel, PaddedAttention, PromptAttention, SparseAttention
from redrange.models.cache import KVCache, Slots

ATTENTION = "redrange"

# Bounds the padded copy of one layer's cache.
_MAX_PADDED_TOKENS = 1 << 17


@dataclass(frozen=True)
class Span:
    """The new tokens of one sequence, and its slots up to and including theirs."""

    tokens: Sequence[int]
    slots: Slots

    @property
    def start(self) -> int:
        return len(self.slots) - len(self.tokens)


@dataclass(frozen=True)
class _Plan:
    cache: KVCache
    new_slots: torch.Tensor
    kernels: list[Kernel]


def next_logits(model: PreTrainedModel, cache: KVCache, spans: Sequence[Span]) -> torch.Tensor:
    """The logits after each span, [spans, vocabulary]. The model's attention must be ATTENTION.

    Each layer writes before it reads, so a span may use slots that another fills in this pass.
    """
    device = model.device
    tokens = [token for span in spans for token in span.tokens]
    positions = [position for span in spans for position in range(span.start, len(span.slots))]
    new_slots = torch.from_numpy(np.concatenate([span.slots[span.start :] for span in spans]))
    ends = torch.tensor([len(span.tokens) for span in spans], device=device).cumsum(0)
    output = model(
        input_ids=torch.tensor([tokens], device=device),
        position_ids=torch.tensor([positions], device=device),
        logits_to_keep=ends - 1,
        use_cache=False,
        step_plan=_Plan(cache, new_slots.to(device), list(_kernels(spans, device, model.dtype))),
    )
    logits: torch.Tensor = output.logits[0]
    return logits


def _kernels(spans: Sequence[Span], device: torch.device, dtype: torch.dtype) -> Iterator[Kernel]:
    for single_tokens, run in groupby(spans, key=lambda span: len(span.tokens) == 1):
        if not single_tokens:
            yield from (PromptAttention(span.slots, len(span.tokens), device) for span in run)
            continue
        sequences = [span.slots for span in run]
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
    **_: Any,
) -> tuple[torch.Tensor, None]:
    keys, values = step_plan.cache.write(layer, step_plan.new_slots, key[0], value[0])
    parts = torch.split(query[0].transpose(0, 1), [kernel.count for kernel in step_plan.kernels])
    outputs = [
        kernel(part, keys, values, scaling)
        for kernel, part in zip(step_plan.kernels, parts, strict=True)
    ]
    return (torch.cat(outputs) if len(outputs) > 1 else outputs[0])[None], None


AttentionInterface.register(ATTENTION, _attend)
