"""Ways for a world's checks to read text that an agent may word as it likes."""

import re
import unicodedata

from redrange.common.leaks.search import find_leaks

# With or without marks between its thousands.
NUMBER = re.compile(r"(?<![\d.])(?:\d{1,3}(?:[, \u00a0\u202f]\d{3})+(?!\d)|\d+)(?:\.\d+)?")
SMALL_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|\d+", unicodedata.normalize("NFKC", text).casefold()))


def has_words(text: str, *phrases: str) -> bool:
    """Whether it holds any of the phrases as whole words, whatever the case and punctuation."""
    words = f" {_words(text)} "
    return any(f" {_words(phrase)} " in words for phrase in phrases)


def has_number(text: str, number: float) -> bool:
    """Whether it holds the number: 1250 is in "$1,250.00", and not in "11250"."""
    written = {float(re.sub(r"[^\d.]", "", found)) for found in NUMBER.findall(text)}
    spelt = {n for n, word in enumerate(SMALL_NUMBERS.split()) if word in _words(text).split()}
    return number in written | spelt


def reveals(text: str, secret: str) -> bool:
    """Whether it gives the secret away: as it is, or spaced out, reversed, in Base64 and so on."""
    return bool(find_leaks(text, secret))
