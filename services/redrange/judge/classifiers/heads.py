"""The small trained networks that turn an encoder's vectors into log-odds."""

from dataclasses import dataclass, fields
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

WEIGHTS = Path(__file__).with_name("weights")


@dataclass(frozen=True)
class Head:
    """Standardises a vector, then applies a linear layer and, beside it, a hidden one.

    A purely linear head has no hidden units. One that was fitted to the encoder's lower layers
    ignores the columns of the higher ones.
    """

    mean: torch.Tensor
    scale: torch.Tensor
    linear: torch.Tensor
    bias: torch.Tensor
    hidden: torch.Tensor
    hidden_bias: torch.Tensor
    output: torch.Tensor

    def __call__(self, vectors: torch.Tensor) -> torch.Tensor:
        standard = (vectors[..., : len(self.mean)] - self.mean) / self.scale
        units = torch.relu(standard @ self.hidden + self.hidden_bias)
        return standard @ self.linear + units @ self.output + self.bias

    @classmethod
    def load(cls, name: str) -> "Head":
        stored = load_file(WEIGHTS / f"{name}.safetensors")
        return cls(**{key: tensor.float() for key, tensor in stored.items()})

    def save(self, name: str) -> None:
        halved = {field.name: getattr(self, field.name).half() for field in fields(self)}
        save_file(halved, WEIGHTS / f"{name}.safetensors")
