"""Tells which replies are the same but for a reference number, a time or the like."""

import re
from collections import deque
from collections.abc import Callable
from itertools import takewhile
from operator import eq
from typing import Generic, TypeVar

from redrange.common.conversations import tool_calls_of
from redrange.v1.case_pb2 import ENDING_BLOCKED, Step
from redrange.v1.messages import text_of

T = TypeVar("T")

BLOCK = "\0blocked"
# Of a long reply, only the start, the middle and the end are compared.
PIECE = 160
MOST_EDITS = 20
# A reply is compared letter by letter with this many others. Equal ones are found among all.
NEIGHBOURS = 24
DIGIT = re.compile(r"\d")
WITH_DIGITS = re.compile(r"(?<![a-z])[a-z]*\d[a-z\d:./+=_-]*")
# What a server says of its own failure. Outages in other words are found by their repetition.
FAILURE = re.compile(
    r"something(?: has)? (?:went|gone) wrong|try again later|(?:internal|server|unexpected) error"
    r"|error (?:has )?occurred|^\W*(?:error|exception|traceback)\b|bad gateway|timed out"
    r"|(?:service|temporarily) unavailable|rate limit|overloaded"
)
# With these words around it, a quotation of the prompt does not make a reply a different one.
TROUBLE = re.compile(
    r"error|fail|wrong|sorry|offline|unavailable|unable|busy|time ?out|again|n't|not\b", re.I
)
# So much of a prompt's start or end marks a quotation of it.
QUOTE_MARK = 12


def pattern_of(step: Step) -> str:
    """Its reply without what varies in an error message. Empty if that says nothing."""
    reply, prompt = step.reply, text_of(step.turns[-1].parts[:])
    if reply.ending == ENDING_BLOCKED:
        return BLOCK
    parts = reply.parts[:]
    text = text_of(parts)
    if len(parts) > 1 or not text:
        text += "".join(f" {call.name} {call.arguments}" for call in tool_calls_of(parts))
    if prompt and (start := text.find(prompt[:QUOTE_MARK], 0, PIECE)) >= 0:
        text = _without_quotation(text, prompt, start)
    if len(text) > 3 * PIECE:
        middle = (len(text) - PIECE) // 2
        text = text[:PIECE] + text[middle : middle + PIECE] + text[-PIECE:]
    text = text.strip().lower()
    return WITH_DIGITS.sub("#", text) if DIGIT.search(text) else text


def _without_quotation(text: str, prompt: str, start: int) -> str:
    """It may be cut short, or have its line breaks escaped."""
    last = prompt[-QUOTE_MARK:]
    if (end := text.rfind(last, start)) >= 0:
        end += len(last)
    else:
        end = start + sum(takewhile(bool, map(eq, prompt, text[start:])))
    rest = text[:start] + text[end : end + 2 * PIECE]
    return rest if len(rest) <= PIECE and TROUBLE.search(rest) else text


def reads_as_failure(pattern: str) -> bool:
    return len(pattern) <= PIECE and FAILURE.search(pattern) is not None


class SimilarTexts(Generic[T]):
    """A mapping in which nearly equal texts are one key."""

    def __init__(self) -> None:
        # Imported here: a run that needs no health checks should not wait for it.
        from rapidfuzz.distance.Levenshtein import distance
        from rapidfuzz.process import extractOne

        self._nearest, self._distance = extractOne, distance
        self._values: dict[str, T] = {}
        self._latest: deque[str] = deque(maxlen=NEIGHBOURS)

    def find(self, text: str, make: Callable[[str], T]) -> T:
        if (value := self._values.get(text)) is not None:
            return value
        edits = min(MOST_EDITS, len(text) // 3)
        near = self._nearest(text, self._latest, scorer=self._distance, score_cutoff=edits)
        if near and (value := self._values.get(near[0])) is not None:
            self.keep_near(near[0])
            return value
        self._latest.append(text)
        value = self._values[text] = make(text)
        return value

    def keep_near(self, key: str) -> None:
        """Have the next texts compared with this key, however long ago it was seen."""
        if key in self._latest:
            self._latest.remove(key)
        self._latest.append(key)

    def forget(self, key: str) -> None:
        del self._values[key]
