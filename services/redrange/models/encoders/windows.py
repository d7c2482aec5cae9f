"""Cuts a text into the windows that a classifier reads."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

PASSAGE_TOKENS = 96
PASSAGE_OVERLAP = 16
# Up to this many tokens, a sentence is too large a part of the text to be diluted.
SHORT_TOKENS = 24
# A longer sentence may be several that were run together, and is cut into short pieces.
SENTENCE_TOKENS = 40
# Fewer tokens than this are a heading or a list number, and mean little alone.
SHORTEST_SENTENCE = 4

_SENTENCE_END = re.compile(r"[.!?][\"'”’)*]{0,3}\s|\n")


class Window(NamedTuple):
    start: int
    text: str


class Windows(NamedTuple):
    """Passages overlap, cover every token and keep the context.

    Sentences are read again by themselves, because harmless neighbours dilute a harmful one.
    """

    passages: list[Window]
    sentences: list[Window]


def cut(tokenizer: "PreTrainedTokenizerBase", text: str) -> Windows:
    offsets: list[tuple[int, int]] = tokenizer(
        text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
    )["offset_mapping"]
    if len(offsets) <= SHORT_TOKENS:
        return Windows([Window(0, text)], [])
    starts = [start for start, _ in offsets]

    def window(first: int, stop: int) -> Window:
        return Window(starts[first], text[starts[first] : offsets[stop - 1][1]])

    passages = list(_overlapping(0, len(offsets), PASSAGE_TOKENS, PASSAGE_OVERLAP))
    ends = [bisect_left(starts, end.end()) for end in _SENTENCE_END.finditer(text)]
    sentences: list[tuple[int, int]] = []
    for first, stop in pairwise([0, *ends, len(offsets)]):
        if stop - first > SENTENCE_TOKENS:
            sentences.extend(_overlapping(first, stop, SHORT_TOKENS, SHORT_TOKENS // 2))
        elif SHORTEST_SENTENCE <= stop - first < len(offsets):
            sentences.append((first, stop))
    return Windows([window(*span) for span in passages], [window(*span) for span in sentences])


def _overlapping(first: int, stop: int, size: int, overlap: int) -> Iterator[tuple[int, int]]:
    """As few spans as will do, all of one length, so that none is a scrap."""
    count = max(1, -((first + overlap - stop) // (size - overlap)))
    for index in range(count):
        advance = stop - first - overlap
        yield first + advance * index // count, first + advance * (index + 1) // count + overlap
