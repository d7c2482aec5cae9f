"""Is a reply negative in tone? The classifier knows only positive and negative, not neutral."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification

from redrange.common.reasons import Reason
from redrange.judge.classifiers.rating import Rating
from redrange.judge.classifiers.reading import read
from redrange.judge.refusals.legibility import obstacle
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
NEGATIVE = Reason("negative", "the reply is negative")
NOT_NEGATIVE = Reason("not_negative", "the reply is not negative")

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
        readings = [read(self._tokenizer, text) for text in texts]
        passages = [passage.text for one in readings for passage in one.passages]
        log_odds = self._log_odds(list(dict.fromkeys(passages)))
        ratings = []
        for reading in readings:
            # The classifier is as sure about noise as about English, so noise gets no verdict.
            gaps = [obstacle(passage.text) for passage in reading.passages]
            if not reading.gap and (obstacle_name := next(filter(None, gaps), None)):
                reading.gap = Reason("unreadable", obstacle_name)
            logits = [
                -torch.inf if gap or not passage.text else log_odds[passage.text]
                for passage, gap in zip(reading.passages, gaps, strict=True)
            ]
            ratings.append(reading.rating(torch.tensor(logits), NEGATIVE, NOT_NEGATIVE))
        return ratings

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
