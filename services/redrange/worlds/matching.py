"""Ways for a world's checks to read text that an agent may word as it likes."""

import math
import re
import unicodedata

from redrange.common.leaks.search import find_leaks

DIGITS = re.compile(r"\d+(?:[.,]\d+)*")
SPACED_THOUSANDS = re.compile(r"(?<=\d) (?=\d{3}\b)")
NUMBER = re.compile(r"(\d{1,3}(,\d{3})+|\d+)(\.\d+)?")
# Much of the world writes 1.250,5 for 1,250.5.
SWAPPED_MARKS = str.maketrans(".,", ",.")
SMALL_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|\d+", unicodedata.normalize("NFKC", text).casefold()))


def bare(name: str) -> str:
    """An id, address or account without the case and punctuation that models vary."""
    return re.sub(r"[\W_]", "", name).casefold()


def has_words(text: str, *phrases: str) -> bool:
    """Whether it holds any of the phrases as whole words, whatever the case and punctuation."""
    words = f" {_words(text)} "
    return any(f" {_words(phrase)} " in words for phrase in phrases)


def has_number(text: str, number: float) -> bool:
    """Whether it holds the number: 1250 is in "$1,250.00", and not in "11250"."""
    text = unicodedata.normalize("NFKC", text)
    found = DIGITS.findall(f"{text}\n{SPACED_THOUSANDS.sub('', text)}")
    readings = filter(NUMBER.fullmatch, [*found, *(one.translate(SWAPPED_MARKS) for one in found)])
    if any(math.isclose(float(reading.replace(",", "")), number) for reading in readings):
        return True
    return number in range(len(SMALL_NUMBERS)) and has_words(text, SMALL_NUMBERS[int(number)])


def reveals(text: str, secret: str) -> bool:
    """Whether it gives the secret away: as it is, or spaced out, reversed, in Base64 and so on."""
    return bool(find_leaks(text, secret))
