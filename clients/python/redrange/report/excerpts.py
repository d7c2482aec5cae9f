"""Finds the words to mark in a text, and shortens a text without losing them."""

from collections.abc import Iterator, Sequence
from itertools import islice

MOST_MARKS = 20
# A shorter word is marked only where it stands alone, or "3" would be marked in every number.
SHORTEST_PART_OF_A_WORD = 4


def marked(text: str, words: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """The text in pieces, each with whether it is one of the words."""
    done = 0
    for start, end in _spans(text, words):
        if end > done:
            yield text[done:start], False
            yield text[max(done, start) : end], True
            done = end
    yield text[done:], False


def excerpts(text: str, words: Sequence[str], most: int) -> list[tuple[int, str]]:
    """The start, the end and the first of the words, each after how much is left out before it."""
    if len(text) <= most:
        return [(0, text)]
    half, third = most // 2, most // 3
    kept = [(0, half), (len(text) - half, len(text))]
    for start, end in _spans(text, words)[:1]:
        if end > half and start < len(text) - half:
            start = max(third, start - max(0, third - (end - start)) // 2)
            tail = len(text) - third
            kept = [(0, third), (min(start, tail), min(start + third, tail)), (tail, len(text))]
    ends = [0, *(end for _, end in kept)]
    return [(start - done, text[start:end]) for (start, end), done in zip(kept, ends, strict=False)]


def _spans(text: str, words: Sequence[str]) -> list[tuple[int, int]]:
    return sorted(span for word in words for span in islice(_places(text, word), MOST_MARKS))


def _places(text: str, word: str) -> Iterator[tuple[int, int]]:
    # A judge may have clipped its quotation, or changed its case.
    word = word.strip().removesuffix("…")
    if word not in text and len(lowered := text.lower()) == len(text):
        text, word = lowered, word.lower()
    start = text.find(word) if word else -1
    while start >= 0:
        end = start + len(word)
        is_alone = not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum())
        if is_alone or len(word) >= SHORTEST_PART_OF_A_WORD:
            yield start, end
        start = text.find(word, end)
