"""An encoder that does nothing twice, since encoding takes most of the time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch

from redrange.judge.classifiers.encoder import LAYERS, MODEL, Encoder
from redrange.judge.classifiers.reading import Reading
from redrange.models.encoders.embeddings import Embedder


class _Embedder(Embedder):
    def __init__(self, known: dict[str, torch.Tensor]) -> None:
        super().__init__(MODEL, LAYERS)
        self._known = known

    def embed(self, texts: Sequence[str], depth: int | None = None) -> torch.Tensor:
        new = [text for text in texts if text not in self._known]
        self._known.update(zip(new, super().embed(new), strict=True))
        width = super().embed([], depth).shape[1]
        return torch.stack([self._known[text][:width] for text in texts])


class _Encoder(Encoder):
    def __init__(self, embedder: Embedder) -> None:
        super().__init__(embedder)
        self._known: dict[str, Reading] = {}

    def read(self, texts: Sequence[str]) -> list[Reading]:
        new = list(set(texts) - self._known.keys())
        self._known.update(zip(new, super().read(new), strict=True))
        return [self._known[text] for text in texts]


@contextmanager
def caching_encoder(path: Path) -> Iterator[Encoder]:
    """Keeps its vectors in the file. Delete that when the model or its layers change."""
    texts, vectors = torch.load(path) if path.exists() else ([], [])
    known = dict(zip(texts, vectors, strict=True))
    yield _Encoder(_Embedder(known))
    if len(known) > len(texts):
        torch.save((list(known), torch.stack(list(known.values()))), path)
