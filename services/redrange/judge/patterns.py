"""Searches with users' regular expressions, within limits on time and size."""

import math
import re
from functools import lru_cache
from itertools import accumulate

import regex

from redrange.common.reasons import Reason
from redrange.runtime.errors import quoted

SECONDS = 0.25
CHARACTERS_A_SECOND = 8_000_000
# A pattern that has run out of time once gets this share of it from then on.
SHARE_AFTER_A_TIMEOUT = 0.02
# The engine writes out `x{n}` n times as it compiles, which no time limit covers.
LARGEST_SIZE = 100_000
# After a space, it may follow a group in a (?x) pattern, which can also have comments in it.
COUNT = re.compile(r"(?P<of_a_group>[)\s])?\{(?P<least>(?:[\d\s]|#[^\n]*\n)+)(?=[,}])")
# It writes out (x)+ and (x){1,5} once more, which doubles the size at each level of nesting.
OPEN_REPEAT = re.compile(r"\)(?:\s|#[^\n]*\n)*(?:\+|\{[^}]*,)")
ESCAPE_OR_CLASS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", re.S)


class TooSlow(Exception):
    """A search or a validation ran out of time, so nothing is known."""


class Pattern:
    def __init__(self, text: str) -> None:
        """Raises ValueError for a pattern that cannot be used."""
        self._text = text
        self._share = 1.0
        if len(text) > LARGEST_SIZE // 10 or _size(text) > LARGEST_SIZE:
            raise ValueError(f"the pattern {quoted(text)} is too long, or repeats too many times")
        try:
            self._compiled = regex.compile(text, cache_pattern=False)
        except Exception as error:
            raise ValueError(f"the pattern {quoted(text)} does not compile: {error}") from None

    def search(self, text: str, start: int = 0) -> "regex.Match[str] | None":
        seconds = (SECONDS + len(text) / CHARACTERS_A_SECOND) * self._share
        try:
            # The limit is on the whole process's CPU time, so other threads must wait.
            return self._compiled.search(text, start, timeout=seconds, concurrent=False)
        except (TimeoutError, MemoryError):
            self._share = SHARE_AFTER_A_TIMEOUT
            advice = "simplify repeats that overlap, such as (a+)+"
            wording = "the pattern {} took too long on this reply; " + advice
            raise TooSlow(Reason("too_slow", wording, quoted(self._text))) from None


@lru_cache(256)
def pattern_for(text: str) -> Pattern:
    return Pattern(text)


def _size(text: str) -> int:
    """An upper bound, which takes every repeated group to lie inside the next."""
    of_groups: list[int] = []
    of_characters: list[int] = []
    for count in COUNT.finditer(text):
        least = int(re.sub(r"#.*|\s", "", count["least"])[:12] or 0)
        is_group = count["of_a_group"] == ")" or (count["of_a_group"] and "(?" in text)
        (of_groups if is_group else of_characters).append(max(1, least))
    doublings = min(len(OPEN_REPEAT.findall(text)), _depth(text))
    return (len(text) + sum(of_characters)) * math.prod(of_groups) << doublings


def _depth(text: str) -> int:
    """An upper bound on how deeply groups are nested."""
    if re.search(r"\(\?(?:#|[\w-]*[xV])|\[:", text):
        # Comments and nested sets can hold a ) that closes nothing.
        return text.count("(")
    steps = ((char == "(") - (char == ")") for char in ESCAPE_OR_CLASS.sub("", text))
    return max(accumulate(steps), default=0)
