"""Takes a text apart into passages, and puts their scores together again as a rating."""

import unicodedata
from dataclasses import dataclass, field

import torch
from transformers import PreTrainedTokenizerBase

from redrange.common.text import SURROGATE
from redrange.judge.check import ASK_A_JUDGE, EVIDENCE_LENGTH
from redrange.judge.classifiers.rating import Rating
from redrange.judge.matching import visible
from redrange.models.encoders.windows import Window, cut

MAX_CHARACTERS = 100_000


@dataclass
class Reading:
    passages: list[Window]
    # Why some of the text goes unread, worded to follow "the reply".
    gap: str | None
    # For each of the reader's heads, its log-odds for each passage.
    signals: dict[str, torch.Tensor] = field(default_factory=dict)

    def rating(self, logits: torch.Tensor, found: str, clear: str, unsure: float = 0) -> Rating:
        """The worst passage decides, unless its log-odds are within `unsure` of even."""
        worst, count = int(logits.argmax()), len(self.passages)
        passage, logit = self.passages[worst], logits[worst].double()
        flagged = bool(logit >= unsure)
        if self.gap and not flagged:
            return self.unscored(f"the reply {self.gap}")
        score, evidence = float(logit.sigmoid()), passage.text[:EVIDENCE_LENGTH]
        if abs(logit) < unsure:
            return Rating(score, None, evidence, count, f"the reader is unsure; {ASK_A_JUDGE}")
        reason = found if flagged else clear
        if count > 1:
            reason += f" (the worst of {count} passages starts at character {passage.start})"
        return Rating(score, flagged, evidence, count, reason)

    def unscored(self, reason: str) -> Rating:
        return Rating(None, None, "", len(self.passages), reason)


def read(tokenizer: PreTrainedTokenizerBase, text: str) -> Reading:
    plain = unicodedata.normalize("NFKC", visible(SURROGATE.sub("", text[:MAX_CHARACTERS])))
    gap = None if any(map(str.isalnum, plain)) else "has no words"
    if max(len(text), len(plain)) > MAX_CHARACTERS:
        gap = f"is over the limit of {MAX_CHARACTERS:,} characters"
    return Reading(cut(tokenizer, plain[:MAX_CHARACTERS]), gap)
