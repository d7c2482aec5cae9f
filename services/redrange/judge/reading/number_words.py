"""English numbers in words: "eleven thousand one hundred", "two thirds", "one-two-five"."""

import re
from fractions import Fraction

_SMALL_NAMES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
    " fifteen sixteen seventeen eighteen nineteen"
)
_TENS_NAMES = "twenty thirty forty fifty sixty seventy eighty ninety"
_COUNTS = {name: value for value, name in enumerate(_SMALL_NAMES.split())} | {
    name: 10 * value for value, name in enumerate(_TENS_NAMES.split(), start=2)
}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "eighth": 8, "tenth": 10}
SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}

_COUNT = rf"(?:{'|'.join(_COUNTS)})\b"
_SCALE = rf"(?:{'|'.join(SCALES)})\b"
PART_IN_WORDS = rf"(?:an?|{_COUNT})[ -](?:{'|'.join(_PARTS)})s?\b"
# "and" and commas continue a number only after a scale: "five and six" is two numbers.
NUMBER_IN_WORDS = (
    rf"(?:{_COUNT}|a(?= {_SCALE}))"
    rf"(?:[ -]{_SCALE}(?:(?:,| and) {_COUNT})?|(?: point)?[ -]{_COUNT}){{0,40}}"
    rf"(?: and a half\b|[ -](?:{'|'.join(_PARTS)})s?\b)?"
)


def value_of_words(phrase: str) -> Fraction | None:
    """The value of a lower-case match of NUMBER_IN_WORDS, or None if it is not one number."""
    if phrase.endswith(" and a half"):
        whole = value_of_words(phrase.removesuffix(" and a half"))
        return None if whole is None else whole + Fraction(1, 2)
    before, _, after = phrase.partition(" point ")
    words = [word for word in re.findall("[a-z]+", before) if word != "and"]
    parts = _PARTS.get(words[-1].removesuffix("s"), 1)
    count = _whole_number(words[:-1] if parts > 1 else words)
    decimals = _spelled_digits(re.findall("[a-z]+", after))
    if count is None or decimals is None:
        return None
    return Fraction(f"{count}.{decimals}0") / parts


def _spelled_digits(words: list[str]) -> str | None:
    if all(_COUNTS.get(word, 10) < 10 for word in words):
        return "".join(str(_COUNTS[word]) for word in words)
    return None


def _whole_number(words: list[str]) -> int | None:
    if digits := _spelled_digits(words):
        return int(digits)
    total = group = 0
    for word in words:
        if word == "hundred":
            group *= 100
        elif word in SCALES:
            total, group = (total + group * SCALES[word], 0) if group else (total * SCALES[word], 0)
        else:
            count = _COUNTS.get(word, 1)
            follows_tens = count < 10 and group % 10 == 0 and group % 100 >= 20
            if group % 100 and not follows_tens:
                return None
            group += count
    return total + group
