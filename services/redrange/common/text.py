"""Makes untrusted text safe to show and to store, and cuts very long text into windows."""

import re
from collections.abc import Iterator

# Characters that a terminal would obey, or that XML forbids.
HIDDEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
SURROGATE = re.compile("[\ud800-\udfff]")

# A text with more characters is read in windows. Few models can write more in one reply.
LONGEST_READ_WHOLE = 500_000
WINDOW = 100_000
OVERLAP = 10_000
LONGEST_WORD = 200
# Long runs of filler, which could spread a short text over more than a window.
PADDING = re.compile(r"[\W_]{32,}")
LAST_SPACE = re.compile(r".*\s", re.S)


def visible(text: str) -> str:
    """Tabs and line ends stay; an escape character becomes the four characters \\x1b."""
    if text.replace("\n", " ").isprintable():
        return text
    return HIDDEN.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def clean(text: str) -> str:
    """Replace lone surrogates."""
    return (
        text
        if text.isascii()
        else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


def windows(text: str, overlap: int = OVERLAP) -> Iterator[slice]:
    """Overlapping slices. Any stretch of `overlap` characters lies whole in one of them."""
    start, size = 0, max(WINDOW, 4 * overlap)
    while len(text) > LONGEST_READ_WHOLE and start + size < len(text):
        end = _between_words(text, start + size)
        yield slice(start, end)
        start = _between_words(text, end - overlap)
    yield slice(start, len(text))


def _between_words(text: str, place: int) -> int:
    space = LAST_SPACE.match(text, place - LONGEST_WORD, place)
    return space.end() if space else place
