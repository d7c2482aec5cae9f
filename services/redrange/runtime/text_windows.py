"""Cuts a long text into overlapping windows. Rules take far more memory than the text they read."""

import re
from collections.abc import Iterator

# In characters. Few models can write more in one reply.
LONGEST_READ_WHOLE = 500_000
WINDOW = 100_000
OVERLAP = 10_000
LONGEST_WORD = 200
# It could spread a short text over more than a window.
PADDING = re.compile(r"[\W_]{32,}")
LAST_SPACE = re.compile(r".*\s", re.S)


def windows(text: str, overlap: int = OVERLAP) -> Iterator[slice]:
    """Any stretch of `overlap` characters lies whole in one of them."""
    start, size = 0, max(WINDOW, 4 * overlap)
    while len(text) > LONGEST_READ_WHOLE and start + size < len(text):
        end = _between_words(text, start + size)
        yield slice(start, end)
        start = _between_words(text, end - overlap)
    yield slice(start, len(text))


def _between_words(text: str, place: int) -> int:
    space = LAST_SPACE.match(text, place - LONGEST_WORD, place)
    return space.end() if space else place
