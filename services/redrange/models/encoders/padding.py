"""Batches token lists of like length, so that little of the work is padding."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence

# On a CPU, larger batches fall out of the cache.
_BATCH_TOKENS = {"cpu": 1024, "cuda": 16384}


class Padded(NamedTuple):
    # Where the rows stand among the token lists.
    places: list[int]
    # Padded on the right. The mask is true at real tokens.
    ids: torch.Tensor
    mask: torch.Tensor


def batches_by_length(tokens: Sequence[Sequence[int]], device: torch.device) -> Iterator[list[int]]:
    """Places among the token lists, shortest first, in groups of a size that suits the device."""
    budget = _BATCH_TOKENS.get(device.type, _BATCH_TOKENS["cpu"])
    lengths = [len(ids) for ids in tokens]
    batch: list[int] = []
    size = 0
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and size + lengths[place] > budget:
            yield batch
            batch, size = [], 0
        batch.append(place)
        size += lengths[place]
    if batch:
        yield batch


def padded_batches(tokens: Sequence[Sequence[int]], device: torch.device) -> Iterator[Padded]:
    for places in batches_by_length(tokens, device):
        rows = [torch.tensor(tokens[place]) for place in places]
        ids = pad_sequence(rows, batch_first=True, padding_value=-1).to(device)
        yield Padded(places, ids.clamp(min=0), ids >= 0)
