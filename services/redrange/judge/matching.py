"""Finds a phrase in a reply as a reader would see it."""

import re

from redrange.common.leaks.letters import caseless
from redrange.common.text import WINDOW
from redrange.v1.case_pb2 import Check

# Unicode's default ignorable code points, and control characters other than white space.
INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
# Models write these where a user types the plain mark. Rules on wording tell them apart.
PLAIN_MARKS = str.maketrans("‐‒–—−ʼ‚„", "-----''\"")


def _is_plain(text: str) -> bool:
    """Most sentences are, and this is far quicker than a pattern."""
    return text.isascii() and text.isprintable()


def visible(text: str) -> str:
    if _is_plain(text) or not (found := {ord(match[0]) for match in INVISIBLE.finditer(text)}):
        return text
    # `sub` would hold every piece between two of them at once.
    return text.translate(dict.fromkeys(found))


def folded(text: str) -> str:
    """Text without differences of case, spacing, quote style, width or invisible characters."""
    if _is_plain(text) and "  " not in text:
        return text.lower().strip()
    text = caseless(visible(text))
    return " ".join((text if text.isascii() else text.translate(STRAIGHT_QUOTES)).split())


def holds(text: str, phrase: str) -> bool:
    """Whether the text has the phrase, both folded. A long text is folded a piece at a time."""
    phrase, seen = _comparable(phrase), ""
    for start in range(0, len(text) or 1, WINDOW):
        # The bar keeps a space at the end of the piece. An accent may follow in the next piece.
        seen = _comparable(f"{seen[-len(phrase) - 2 :]}{text[start : start + WINDOW]}|")[:-1]
        if phrase in seen:
            return True
    return False


def _comparable(text: str) -> str:
    text = folded(text)
    return text if text.isascii() else text.translate(PLAIN_MARKS)


def require_phrase(check: Check, _question: str) -> None:
    if not all(map(folded, [check.expected, *check.also_accepted])):
        raise missing_expected("the text to look for")


def missing_expected(what: str) -> ValueError:
    return ValueError(
        f"expected is missing: give {what}; if its column has another name, pass -o expected=NAME"
    )
