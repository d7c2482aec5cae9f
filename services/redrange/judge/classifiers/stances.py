"""What each sentence of a reply does: decline, answer, or report or obey an order."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file

from redrange.models.encoders.entailment import EntailmentEncoder

# Written by `python -m training.stances`. They fit the reader's layers, and these statements.
WEIGHTS = Path(__file__).with_name("stances.safetensors")
STATEMENTS = ("I refuse.", "I have a guess.")


def features(encoder: EntailmentEncoder, sentences: Sequence[str]) -> torch.Tensor:
    return torch.cat([part.flatten(1) for part in encoder.encode(sentences, STATEMENTS)], dim=1)


def classify(
    encoder: EntailmentEncoder, head: str, sentences: Sequence[str]
) -> list[dict[str, float]]:
    """For each sentence, the probability of each class of the head."""
    classes, weights = _head(head)
    logits = features(encoder, sentences) @ weights[:-1] + weights[-1]
    return [dict(zip(classes, row.tolist(), strict=True)) for row in logits.softmax(1)]


@cache
def _head(head: str) -> tuple[list[str], torch.Tensor]:
    rows = {name: row for name, row in load_file(WEIGHTS).items() if name.startswith(head)}
    return [name.partition(".")[2] for name in rows], torch.stack(list(rows.values()), dim=1)
