"""Keeps the encoder's features on disk, so that heads can be fitted again in seconds."""

import time
from collections.abc import Sequence
from pathlib import Path

import torch

from redrange.judge.classifiers.reader import LAYERS
from redrange.models.encoders.entailment import Encoded, EntailmentEncoder
from redrange.models.types import ModelSpec

CHUNK = 250


class CachingEncoder(EntailmentEncoder):
    """Saves as it goes, so a run that is stopped loses little."""

    def __init__(self, model: ModelSpec, folder: Path) -> None:
        super().__init__(model, LAYERS)
        self._folder = folder / f"{model.revision}-{'-'.join(map(str, LAYERS))}"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._known: dict[tuple[tuple[str, ...], str], tuple[torch.Tensor, ...]] = {}
        for path in self._folder.glob("*.pt"):
            self._remember(*torch.load(path, mmap=True))

    def encode(self, passages: Sequence[str], statements: Sequence[str]) -> Encoded:
        asked = tuple(statements)
        new = [text for text in dict.fromkeys(passages) if (asked, text) not in self._known]
        for start in range(0, len(new), CHUNK):
            texts = new[start : start + CHUNK]
            parts = [part.half() for part in super().encode(texts, asked)]
            torch.save((asked, texts, parts), self._folder / f"{time.time_ns()}.pt")
            self._remember(asked, texts, parts)
        rows = [self._known[asked, text] for text in passages]
        return Encoded(*(torch.stack(part).float() for part in zip(*rows, strict=True)))

    def _remember(
        self, asked: tuple[str, ...], texts: list[str], parts: list[torch.Tensor]
    ) -> None:
        rows = zip(*parts, strict=True)
        self._known.update(zip([(asked, text) for text in texts], rows, strict=True))
