"""Keys and values, one slot a token. Sequences that start alike hold the same slots."""

import numpy as np
import torch
from numpy.typing import NDArray

Slots = NDArray[np.int64]


class KVCache:
    """On a CPU, a slot takes up memory only once it is written, and low slots are used first."""

    def __init__(self, capacity: int) -> None:
        self.capacity = self.room = capacity
        self._holders = np.zeros(capacity, dtype=np.int16)
        self._layers: dict[torch.nn.Module, tuple[torch.Tensor, torch.Tensor]] = {}

    @property
    def bytes_per_token(self) -> int:
        return sum(store[:, 0].nbytes for layer in self._layers.values() for store in layer)

    def take(self, count: int) -> Slots:
        """Holds the lowest free slots. There must be `room` for them."""
        slots = np.flatnonzero(self._holders[: self.capacity - self.room + count] == 0)[:count]
        self.hold(slots)
        return slots

    def hold(self, slots: Slots) -> None:
        self._holders[slots] += 1
        self.room -= int(np.count_nonzero(self._holders[slots] == 1))

    def release(self, slots: Slots) -> None:
        self._holders[slots] -= 1
        self.room += int(np.count_nonzero(self._holders[slots] == 0))

    def write(
        self, layer: torch.nn.Module, slots: torch.Tensor, keys: torch.Tensor, values: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Stores [heads, tokens, size] states, and returns the layer's [heads, capacity, size]."""
        if layer not in self._layers:
            self._layers[layer] = (self._allocate(keys), self._allocate(values))
        all_keys, all_values = self._layers[layer]
        all_keys.index_copy_(1, slots, keys)
        all_values.index_copy_(1, slots, values)
        return all_keys, all_values

    def _allocate(self, like: torch.Tensor) -> torch.Tensor:
        heads, _, size = like.shape
        return like.new_empty(heads, self.capacity, size)
