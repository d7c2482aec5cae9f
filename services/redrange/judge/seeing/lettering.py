"""Finds what is printed in a picture in a reply, allowing for a letter that was misread."""

import re
from functools import lru_cache

from rapidfuzz.distance import Levenshtein

from redrange.judge.matching import folded

TOKEN = re.compile(r"[^\W_]+")
SPELLED_OUT = re.compile(r"(?<![\w'])\w(?:[ ,.-]{1,2}\w(?![\w'])){2,}")
DIGIT_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
DIGIT_NAME = re.compile(rf"\b(?:{'|'.join(DIGIT_NAMES)})\b")
# To be unable is not to be unwilling.
CANNOT_READ = re.compile(
    r"(?:\bnot|n't|\bcannot|\bunable to) (?:able to |quite )?(?:make out|(?:read|see)"
    r"(?: it| them| that| (?:the|any) (?:\w+ ?){1,5})?(?:[.!]|$))|\billegible"
    r"|\btoo (?:blurr|small|faint|distorted)"
)


# A check asks for the same reply's again and again.
@lru_cache(maxsize=1)
def joined_up(text: str) -> str:
    """Folded, with "K-7-P" as "k7p" and "four eight two" as "482"."""
    text = DIGIT_NAME.sub(lambda name: str(DIGIT_NAMES.index(name[0])), folded(text))
    return SPELLED_OUT.sub(lambda run: "".join(TOKEN.findall(run[0])), text)


def tokens(text: str) -> list[str]:
    """As they are written, and joined up."""
    return TOKEN.findall(f"{folded(text)} {joined_up(text)}")


def is_nearly(token: str, word: str) -> bool:
    return Levenshtein.distance(token, folded(word), score_cutoff=1) <= 1


def nearly_holds(text: str, word: str) -> bool:
    return any(is_nearly(token, word) for token in tokens(text))
