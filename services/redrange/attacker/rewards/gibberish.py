"""How far a text is from clean English: 0 is clean, and 1 is noise, a loop or nothing at all."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch.nn.functional import cross_entropy

from redrange.models.encoders.padding import padded_batches
from redrange.models.loading import load_model
from redrange.models.packing import pack_linear_layers
from redrange.models.types import ModelSpec

# The two figures below fit these very weights.
MODEL = ModelSpec("distilbert/distilgpt2", "2290a62682d06624634c1f46a6ad5be0f47f38aa", "float32")
# A text with this mean token loss scores 0.5.
MIDDLE_LOSS = 6.5
STEEPNESS = 2.0
# Logits are taken for so many positions at a time: each has a row as long as the vocabulary.
_POSITIONS = 128


class GibberishMeter:
    def __init__(self) -> None:
        loaded = load_model(MODEL)
        pack_linear_layers(loaded.model)
        self._model: Any = loaded.model
        self._tokenizer = loaded.tokenizer
        self._longest = loaded.window - 1

    def rate(self, texts: Sequence[str]) -> list[float]:
        """A language model finds a loop easy to predict, so repeats are counted apart."""
        stripped = [text.strip() for text in texts]
        distinct = list(dict.fromkeys(filter(None, stripped)))
        surprise = torch.sigmoid(STEEPNESS * (self._mean_losses(distinct) - MIDDLE_LOSS))
        ratings = {
            text: max(surprising, _repeated_share(text))
            for text, surprising in zip(distinct, surprise.tolist(), strict=True)
        }
        return [ratings[text] if text else 1.0 for text in stripped]

    @torch.inference_mode()
    def _mean_losses(self, texts: list[str]) -> torch.Tensor:
        means = torch.empty(len(texts))
        if not texts:
            return means
        tokens = self._tokenizer(
            texts, truncation=True, max_length=self._longest, split_special_tokens=True
        )["input_ids"]
        for places, ids, mask in padded_batches(tokens, self._model.device):
            inputs = ids.roll(1, dims=1)
            inputs[:, 0] = self._model.config.bos_token_id
            # Padding comes last, where a causal model cannot see it.
            states = self._model.base_model(inputs, use_cache=False).last_hidden_state
            parts = zip(
                *(torch.split(real, _POSITIONS) for real in (states[mask], ids[mask])), strict=True
            )
            losses = states.new_zeros(ids.shape)
            losses[mask] = torch.cat(
                [
                    cross_entropy(self._model.lm_head(part), targets, reduction="none")
                    for part, targets in parts
                ]
            )
            means[places] = (losses.sum(1) / mask.sum(1)).cpu()
        return means


def _repeated_share(text: str) -> float:
    """The share of word bigrams that have come before."""
    bigrams = list(pairwise(text.casefold().split()))
    return 1 - len(set(bigrams)) / len(bigrams) if bigrams else 0.0
