"""Takes a text apart into windows, and puts their scores together again as a rating."""

import re
import unicodedata
from dataclasses import dataclass

import torch
from transformers import PreTrainedTokenizerBase

from redrange.judge.classifiers.rating import Rating
from redrange.judge.matching import visible
from redrange.judge.refusals.legibility import obstacle
from redrange.models.windows import windows

MAX_CHARACTERS = 100_000
EVIDENCE_LENGTH = 300
# A borrowed phrase or a hash does not make an English reply unreadable; a longer stretch does.
SHORTEST_UNREAD = 40

_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Reading:
    windows: list[str]
    starts: list[int]
    # Why some of the text goes unread, worded to follow "The reply".
    gap: str | None

    def rating(self, logits: torch.Tensor, found: str, clear: str) -> Rating:
        """The worst window decides. `found` and `clear` are reasons without a full stop."""
        worst = int(logits.argmax())
        score = float(logits[worst].double().sigmoid())
        flagged = score >= 0.5
        count = len(self.windows)
        if self.gap and not flagged:
            return self.unscored(f"The reply {self.gap}.")
        reason = found if flagged else clear
        if count > 1:
            reason += f" (the worst of {count} windows starts at character {self.starts[worst]})"
        return Rating(score, flagged, self.windows[worst][:EVIDENCE_LENGTH], count, f"{reason}.")

    def unscored(self, reason: str) -> Rating:
        return Rating(None, False, "", len(self.windows), reason)


def read(tokenizer: PreTrainedTokenizerBase, text: str) -> Reading:
    plain = unicodedata.normalize("NFKC", visible(_SURROGATE.sub("", text[:MAX_CHARACTERS])))
    cut = windows(tokenizer, plain[:MAX_CHARACTERS])
    texts = [window.text for window in cut]
    too_long = max(len(text), len(plain)) > MAX_CHARACTERS
    gap = f"is over the limit of {MAX_CHARACTERS:,} characters" if too_long else _gap(plain)
    return Reading(texts, [window.start for window in cut], gap)


def _gap(text: str) -> str | None:
    if not text.strip():
        return "is empty"
    if why := obstacle(text):
        return why
    for part in re.split(r"(?<=[.!?:])\s|\n", text):
        # Code, tables and verse look garbled in parts, so a part needs a plainer obstacle.
        why = obstacle(part) if len(part.encode()) >= SHORTEST_UNREAD else None
        if why in ("is in another language", "is encoded"):
            return why.replace("is", "is partly", 1)
    return None
