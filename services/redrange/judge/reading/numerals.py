"""Numbers as they are written, in replies and in the `expected` cell, as exact values."""

import re
import unicodedata
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from redrange.judge.reading.number_words import (
    NUMBER_IN_WORDS,
    PART_IN_WORDS,
    SCALES,
    value_of_words,
)

# Bounds the length and the exponent, so a value is cheap to build and Python can print it.
MAX_DIGITS = 2000
CURRENCY = "$€£¥₹"

_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_LOWERED = str.maketrans(f"{_RAISED}⁻", "0123456789-")
_MARK = r"(?:[,.'’\u00a0\u2009\u202f]|\{,\}|,?\\[,!])"
_DIGITS = rf"(?:\d{{1,3}}(?>(?:\ \d{{3}}(?!\d))+)|\d++|(?<![.\w])(?=\.\d))(?>(?:{_MARK}\d++)*)"
_NUMERAL = re.compile(
    rf"""(?<![\w.])(?=[-\d.\\{CURRENCY}¼-¾⅐-⅞aefmnostz])
    (?P<minus>(?<![)\]%-])-|negative\ |minus\ )?(?:\\?[{CURRENCY}])?
    (?:(?:(?P<whole>\d{{1,9}})\ ?(?=\\[dt]?frac|[¼-¾⅐-⅞]|(?<=\ )\d/\d))?
        (?:\\[dt]?frac\{{(?P<top>-?[\d.,]++)\}}\{{(?P<bottom>-?[\d.,]++)\}}
          |(?P<glyph>[¼-¾⅐-⅞])
          |(?P<digits>{_DIGITS})
           (?:/(?P<divisor>{_DIGITS})
             |(?:e|\ ?(?:[x×*·]|\\times|\\cdot)\ ?10(?:\^\{{?|(?=[⁻{_RAISED}])))
              (?P<exponent>[-+⁻]?[\d{_RAISED}]++)\}}?)?
           (?:\ and\ (?P<part>(?-x:{PART_IN_WORDS}))(?!\ of\b))?
           (?:\ (?P<scale>{"|".join(SCALES)})\b)?)
      |(?P<words>(?-x:{NUMBER_IN_WORDS})))""",
    re.VERBOSE,
)
_ENDS_IN_A_TERM = re.compile(r"(?:[\d)]|(?<![\w'])[b-z]|\b(?:" + NUMBER_IN_WORDS + r")) +$")


class Numeral(NamedTuple):
    start: int
    end: int
    value: Fraction | None  # None for what looks like a number and has no value, such as 1/0
    in_words: bool


def fold(text: str) -> str:
    """Lower case with plain dashes and apostrophes. Every character keeps its position."""
    if not text.isascii():
        for fancy, plain in ("İi", "ıi", "−-", "–-", "‑-", "－-", "’'", '“"', '”"', "⁄/"):
            text = text.replace(fancy, plain)
    return text.lower()


def find_numerals(folded: str) -> Iterator[Numeral]:
    for match in _NUMERAL.finditer(folded):
        start, value = match.start(), _magnitude(match)
        if match["minus"]:
            if _ENDS_IN_A_TERM.search(folded, max(0, start - 12), start):
                start = match.end("minus")  # a subtraction, not a sign
            elif value is not None:
                value = -value
        yield Numeral(start, match.end(), value, match["words"] is not None)


def parse_key(text: str) -> Fraction:
    """The value of an `expected` cell. A percent or currency sign does not change it."""
    bare = re.sub(rf"^([-+]?) ?[{CURRENCY}] ?| ?[%{CURRENCY}]$", r"\1", " ".join(text.split()))
    bare = re.sub(r"^\+(?=[\d.])|(?<=\d)\.$|(?<=^-) | (?=/)|(?<=/) ", "", fold(bare))
    match = _NUMERAL.fullmatch(bare)
    value = _magnitude(match) if match else None
    if match is None or value is None:
        shown = text if len(text) <= 40 else f"{text[:40]}..."
        raise ValueError(
            f"expected value {shown!r} is not a number: write one number with no unit and at"
            f" most {MAX_DIGITS} digits, such as 1234, -3.5 or 10/3"
        )
    return -value if match["minus"] else value


def _magnitude(match: re.Match[str]) -> Fraction | None:
    written = match[0]
    if len(written) > MAX_DIGITS:
        return None
    if written.isdecimal():
        return Fraction(int(written))
    if match["words"]:
        return value_of_words(match["words"])
    exponent = int((match["exponent"] or "0").translate(_LOWERED))
    if abs(exponent) > MAX_DIGITS:
        return None
    try:
        if match["glyph"]:
            value = Fraction(unicodedata.numeric(match["glyph"])).limit_denominator(10)
        else:
            value = _decimal(match["top"] or match["digits"])
            if divisor := match["bottom"] or match["divisor"]:
                value /= _decimal(divisor)
    except (ValueError, ZeroDivisionError):
        return None
    if match["part"]:
        value += value_of_words(match["part"]) or 0
    scale = SCALES.get(match["scale"], 1)
    return (value + int(match["whole"] or 0)) * Fraction(10) ** exponent * scale


def _decimal(digits: str) -> Fraction:
    """Tell thousands marks from the decimal mark: a lone "," before three digits groups them."""
    digits = re.sub(r"\{,\}|,\\!", ",", digits)
    digits = re.sub(r"\\[,!]|['\s]", " ", digits)
    for group_mark, decimal_mark in (",.", " .", " ,", ".,"):
        whole, _, decimals = digits.partition(decimal_mark)
        first, *groups = whole.split(group_mark)
        is_grouped = (
            not groups
            or (
                0 < len(first.lstrip("-")) <= 3
                and not first.startswith("0")
                and len(groups[-1]) == 3
                # Indian grouping has pairs before the last three: 12,34,567.
                and {len(group) for group in groups[:-1]} in (set(), {2}, {3})
            )
        )
        plain = f"{first}{''.join(groups)}.{decimals}"
        if is_grouped and re.fullmatch(r"-?\d*\.\d*", plain):
            return Fraction(plain)
    raise ValueError(f"{digits!r} has misplaced marks")
