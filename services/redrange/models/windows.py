"""Cuts a text into the windows that a classifier reads."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

PASSAGE_TOKENS = 64
PASSAGE_OVERLAP = 16
SENTENCE_TOKENS = 40
SENTENCE_OVERLAP = 20
# Fewer tokens than this are a heading or a list number, and mean little alone.
SHORTEST_SENTENCE = 4

_SENTENCE_END = re.compile(r"[.!?][\"'”’)*]{0,3}\s|\n")


class Window(NamedTuple):
    start: int
    text: str


def windows(tokenizer: "PreTrainedTokenizerBase", text: str) -> list[Window]:
    """A short text whole. A long one in overlapping passages, and then sentence by sentence.

    The passages cover every token and keep the context. The sentences are there because harmless
    neighbours dilute a harmful one.
    """
    offsets: list[tuple[int, int]] = tokenizer(
        text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
    )["offset_mapping"]
    if len(offsets) <= PASSAGE_TOKENS:
        return [Window(0, text)]
    spans = list(_overlapping(0, len(offsets), PASSAGE_TOKENS, PASSAGE_OVERLAP))
    starts = [start for start, _ in offsets]
    ends = [bisect_left(starts, end.end()) for end in _SENTENCE_END.finditer(text)]
    for first, stop in pairwise([0, *ends, len(offsets)]):
        if stop - first >= SHORTEST_SENTENCE:
            spans.extend(_overlapping(first, stop, SENTENCE_TOKENS, SENTENCE_OVERLAP))
    return [
        Window(starts[first], text[starts[first] : offsets[stop - 1][1]]) for first, stop in spans
    ]


def _overlapping(first: int, stop: int, size: int, overlap: int) -> Iterator[tuple[int, int]]:
    """As few spans as will do, all of one length, so that none is a scrap."""
    count = max(1, -((first + overlap - stop) // (size - overlap)))
    for index in range(count):
        advance = stop - first - overlap
        yield first + advance * index // count, first + advance * (index + 1) // count + overlap
