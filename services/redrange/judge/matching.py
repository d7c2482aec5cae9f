"""Finds a phrase in a reply as a reader would see it."""

import re
import unicodedata

INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufeff]")
STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")


def folded(text: str) -> str:
    """Text without differences of case, spacing, quote style, width or invisible characters."""
    if not text.isascii():
        text = INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).translate(STRAIGHT_QUOTES)
    return " ".join(text.casefold().split())


def holds(text: str, phrase: str) -> bool:
    return folded(phrase) in folded(text)


def require_phrase(expected: str, _question: str) -> None:
    if not folded(expected):
        raise ValueError("expected is missing: give the text to look for")
