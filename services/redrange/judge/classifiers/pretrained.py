"""Rates English replies with a published sequence classifier."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification

from redrange.common.reasons import Reason
from redrange.judge.classifiers.rating import Classifier, Rating
from redrange.judge.classifiers.reading import read
from redrange.judge.refusals.legibility import obstacle
from redrange.models.chat import load_tokenizer
from redrange.models.devices import default_device, fastest_dtype
from redrange.models.encoders.padding import padded_batches
from redrange.models.hub import loading, pretrained_options
from redrange.models.packing import pack_linear_layers

_Model: Any = AutoModelForSequenceClassification  # its annotations do not cover these calls


class PretrainedJudge:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier, spec = classifier, classifier.model
        self._device = torch.device(default_device())
        with loading(spec):
            self._tokenizer = load_tokenizer(spec)
            model = _Model.from_pretrained(
                spec.name, dtype=fastest_dtype(self._device), **pretrained_options(spec)
            )
            self._model = model.to(self._device).requires_grad_(False)
            pack_linear_layers(self._model)

    def rate(self, texts: Sequence[str]) -> list[Rating]:
        """A reply's score is the probability that its worst passage is to be flagged."""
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
            found, clear = self._classifier.found, self._classifier.clear
            ratings.append(reading.rating(torch.tensor(logits), found, clear))
        return ratings

    @torch.inference_mode()
    def _log_odds(self, passages: list[str]) -> dict[str, float]:
        if not passages:
            return {}
        classifier, label = self._classifier, self._model.config.label2id
        statements = classifier.statements
        texts = [(one, claim) for one in passages for claim in statements] or passages
        tokens = self._tokenizer(texts)["input_ids"]
        log_odds = torch.empty(len(tokens))
        for places, ids, mask in padded_batches(tokens, self._device):
            logits = self._model(input_ids=ids, attention_mask=mask).logits.float().cpu()
            against = logits[:, label[classifier.against]] if classifier.against else 0
            log_odds[places] = logits[:, label[classifier.label]] - against
        return dict(zip(passages, log_odds.view(len(passages), -1).amax(1).tolist(), strict=True))
