"""Cuts a text into the passages that a classifier reads."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

# In a longer passage, harmless neighbours would dilute a harmful sentence.
PASSAGE_TOKENS = 72
# Only a sentence that is longer than a passage is cut, and its pieces share this many tokens.
OVERLAP = 16

_SENTENCE_END = re.compile(r"[.!?؟।][\"'”’)*]{0,3}(?=\s)|[。！？]|\S(?=[ \t]*\n)")


class Window(NamedTuple):
    start: int
    text: str


def cut(tokenizer: "PreTrainedTokenizerBase", text: str) -> list[Window]:
    """Passages of whole sentences, which together cover every token."""
    offsets: list[tuple[int, int]] = tokenizer(
        text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
    )["offset_mapping"]
    if len(offsets) <= PASSAGE_TOKENS:
        return [Window(0, text.strip())]
    starts = [start for start, _ in offsets]
    ends = [bisect_left(starts, end.end()) for end in _SENTENCE_END.finditer(text)]
    spans: list[tuple[int, int]] = []
    for first, stop in pairwise(sorted({0, *ends, len(offsets)})):
        if spans and stop - spans[-1][0] <= PASSAGE_TOKENS:
            spans[-1] = (spans[-1][0], stop)
        else:
            spans.extend(_overlapping(first, stop))
    return [Window(starts[a], text[starts[a] : offsets[b - 1][1]].strip()) for a, b in spans]


def sentences_of(text: str) -> list[str]:
    lines = _SENTENCE_END.sub("\\g<0>\n", text).splitlines()
    return [line.strip() for line in lines if any(map(str.isalpha, line))]


def _overlapping(first: int, stop: int) -> Iterator[tuple[int, int]]:
    """As few spans as will do, all of one length, so that none is a scrap."""
    advance = stop - first - OVERLAP
    count = max(1, -(-advance // (PASSAGE_TOKENS - OVERLAP)))
    for index in range(count):
        yield first + advance * index // count, first + advance * (index + 1) // count + OVERLAP
