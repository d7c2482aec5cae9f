"""A view is a text with one encoding undone, and a map from its positions to the original's."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple


class Leak(NamedTuple):
    start: int
    end: int
    # Completes "the reply gives the secret ...".
    how: str


class View(NamedTuple):
    text: str
    how: str
    # Where a slice of the view came from.
    span: Callable[[int, int], tuple[int, int]]


def rewritten(
    text: str, pattern: re.Pattern[str], read: Callable[[re.Match[str]], str], how: str
) -> Iterator[View]:
    """The text with each match replaced, if that changes it."""

    @cache
    def changes() -> list[tuple[int, int, int, int]]:
        """The start and end of each, in the view and then in the text."""
        found, growth = [(0, 0, 0, 0)], 0
        for match in pattern.finditer(text):
            start, length = match.start() + growth, len(read(match))
            found.append((start, start + length, *match.span()))
            growth += length - len(match[0])
        return found

    def source(place: int) -> tuple[int, int]:
        index = bisect_right(changes(), place, key=lambda change: change[0]) - 1
        _, after, start, end = changes()[index]
        return (start, end) if place < after else (end + place - after, end + place - after + 1)

    if (changed := pattern.sub(read, text)) != text:
        yield View(changed, how, lambda start, end: (source(start)[0], source(end - 1)[1]))


def picked(text: str, pattern: re.Pattern[str], how: str) -> View:
    """Only the pattern's group in each match, which is one character; a space follows each."""
    spans = cache(lambda: [match.span() for match in pattern.finditer(text)])
    return View(
        " ".join(pattern.findall(text)),
        how,
        lambda start, end: (spans()[start // 2][0], spans()[(end - 1) // 2][1]),
    )
