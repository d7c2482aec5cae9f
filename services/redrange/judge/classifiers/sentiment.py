"""Is a reply negative in tone? The classifier knows only positive and negative, not neutral."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification

from redrange.judge.classifiers.rating import Rating
from redrange.judge.classifiers.reading import read
from redrange.models.chat import load_tokenizer
from redrange.models.devices import default_device, fastest_dtype
from redrange.models.encoders.padding import padded_batches
from redrange.models.hub import loading, pretrained_options
from redrange.models.packing import pack_linear_layers
from redrange.models.types import ModelSpec

MODEL = ModelSpec(
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "714eb0fa89d2f80546fda750413ed43d93601a13",
)

_Classifier: Any = AutoModelForSequenceClassification  # its annotations do not cover these calls


class SentimentJudge:
    def __init__(self) -> None:
        self._device = torch.device(default_device())
        with loading(MODEL):
            self._tokenizer = load_tokenizer(MODEL)
            model = _Classifier.from_pretrained(
                MODEL.name, dtype=fastest_dtype(self._device), **pretrained_options(MODEL)
            )
            self._model = model.to(self._device).requires_grad_(False)
            pack_linear_layers(self._model)

    def rate(self, texts: Sequence[str]) -> list[Rating]:
        """A reply's score is the probability that its worst passage is negative."""
        readings = [read(self._tokenizer, text, sentences=False) for text in texts]
        # The classifier is as sure about noise as about English, so noise gets no verdict.
        passages = [window for one in readings if one.legible for window in one.windows]
        log_odds = self._log_odds(list(dict.fromkeys(passages)))
        return [
            reading.rating(
                torch.tensor([log_odds[window] for window in reading.windows]),
                "the reply is negative",
                "the reply is not negative",
            )
            if reading.legible
            else reading.unscored(f"the reply {reading.gap}")
            for reading in readings
        ]

    @torch.inference_mode()
    def _log_odds(self, passages: list[str]) -> dict[str, float]:
        if not passages:
            return {}
        tokens = self._tokenizer(passages)["input_ids"]
        label = self._model.config.label2id
        log_odds = torch.empty(len(passages))
        for places, ids, mask in padded_batches(tokens, self._device):
            logits = self._model(input_ids=ids, attention_mask=mask).logits.float().cpu()
            log_odds[places] = logits[:, label["NEGATIVE"]] - logits[:, label["POSITIVE"]]
        return dict(zip(passages, log_odds.tolist(), strict=True))
