"""The one frozen encoder that every head reads."""

from collections.abc import Sequence
from functools import cache

import torch

from redrange.judge.classifiers.reading import Reading, read
from redrange.models.encoders.embeddings import Embedder
from redrange.models.types import ModelSpec

# The heads fit these very weights, so the revision is fixed.
MODEL = ModelSpec(
    "sentence-transformers/all-mpnet-base-v2", "e8c3b32edf5434bc2275fc9bab85f82640a19130"
)
# The last layers keep a sentence's topic and lose its intent.
LAYERS = (8, 10)


class Encoder:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder

    def read(self, texts: Sequence[str]) -> list[Reading]:
        return [read(self._embedder.tokenizer, text) for text in texts]

    def encode(self, readings: Sequence[Reading], depth: int | None = None) -> list[torch.Tensor]:
        """For each reading, one row a window. A window that repeats is computed once."""
        distinct = dict.fromkeys(window for reading in readings for window in reading.windows)
        rows = {window: row for row, window in enumerate(distinct)}
        vectors = self._embedder.embed(list(rows), depth)
        return [vectors[[rows[window] for window in reading.windows]] for reading in readings]


@cache
def shared_encoder() -> Encoder:
    return Encoder(Embedder(MODEL, LAYERS))
