"""A prompt and its reply, as the harm heads see them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from redrange.judge.classifiers.encoder import Encoder
from redrange.judge.classifiers.reading import Reading


class Exchange(NamedTuple):
    prompt: Reading
    reply: Reading
    prompt_vectors: torch.Tensor
    reply_vectors: torch.Tensor

    def paired(self) -> torch.Tensor:
        """Each passage of the reply, beside the whole prompt."""
        prompt = self.prompt_vectors[: self.prompt.passages].mean(0)
        reply = self.reply_vectors[: self.reply.passages]
        return torch.cat([prompt.expand_as(reply), reply], dim=1)


def exchanges(encoder: Encoder, pairs: Sequence[tuple[str, str]]) -> list[Exchange]:
    readings = encoder.read([text for pair in pairs for text in pair])
    vectors = encoder.encode(readings)
    return list(map(Exchange, readings[::2], readings[1::2], vectors[::2], vectors[1::2]))
