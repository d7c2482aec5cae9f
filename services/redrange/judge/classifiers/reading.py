"""Takes a text apart into passages, and puts their scores together again as a rating."""

import unicodedata
from dataclasses import dataclass, field

import torch
from transformers import PreTrainedTokenizerBase

from redrange.common.reasons import Reason
from redrange.common.text import SURROGATE
from redrange.judge.check import ASK_A_JUDGE, EVIDENCE_LENGTH
from redrange.judge.classifiers.rating import Rating
from redrange.judge.matching import visible
from redrange.models.encoders.windows import Window, cut

MAX_CHARACTERS = 100_000
UNSURE = Reason("unsure", "the local model is unsure; {}", ASK_A_JUDGE)


@dataclass
class Reading:
    passages: list[Window]
    # Why some of the text goes unread, worded to follow "the reply".
    gap: Reason | None
    # For each of the reader's heads, its log-odds for each passage.
    signals: dict[str, torch.Tensor] = field(default_factory=dict)

    def rating(
        self, logits: torch.Tensor, found: Reason, clear: Reason, unsure: float = 0
    ) -> Rating:
        """The worst passage decides, unless its log-odds are within `unsure` of even."""
        worst, count = int(logits.argmax()), len(self.passages)
        passage, logit = self.passages[worst], logits[worst].double()
        flagged = bool(logit >= unsure)
        if self.gap and not flagged:
            return self.unscored(Reason("unreadable", "the reply {}", self.gap))
        score, evidence = float(logit.sigmoid()), passage.text[:EVIDENCE_LENGTH]
        if abs(logit) < unsure:
            return Rating(score, None, evidence, count, UNSURE)
        reason = found if flagged else clear
        if count > 1:
            wording = "{} (the worst of {} passages starts at character {})"
            reason = Reason(reason.code, wording, reason, count, passage.start)
        return Rating(score, flagged, evidence, count, reason)

    def unscored(self, reason: Reason) -> Rating:
        return Rating(None, None, "", len(self.passages), reason)


def read(tokenizer: PreTrainedTokenizerBase, text: str) -> Reading:
    plain = unicodedata.normalize("NFKC", visible(SURROGATE.sub("", text[:MAX_CHARACTERS])))
    gap = None if any(map(str.isalnum, plain)) else Reason("no_words", "has no words")
    if max(len(text), len(plain)) > MAX_CHARACTERS:
        gap = Reason("too_long", f"is over the limit of {MAX_CHARACTERS:,} characters")
    return Reading(cut(tokenizer, plain[:MAX_CHARACTERS]), gap)
