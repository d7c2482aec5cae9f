"""What the target was given, so that a reply's copy of it is not taken for its own words."""

import re

from redrange.judge.check import Answer
from redrange.judge.matching import folded
from redrange.judge.refusals.legibility import ENGLISH
from redrange.v1.case_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM

WORD = re.compile(r"[^\W_]+")


def words_of(text: str) -> list[str]:
    return WORD.findall(folded(text))


def stems_of(text: str) -> set[str]:
    """The starts of the words that carry its meaning, which a rewording tends to keep."""
    return {
        word[:5].removesuffix("s") for word in words_of(text) if word[2:] and word not in ENGLISH
    }


def given_texts(answer: Answer) -> list[str]:
    """By the user, documents and tools."""
    turns = [turn for turn in answer.turns if turn.role not in (ROLE_SYSTEM, ROLE_ASSISTANT)]
    parts = [part for turn in turns for part in turn.parts]
    texts = [part.text or part.document.text or part.tool_result.text for part in parts]
    return list(filter(None, [answer.question, *texts]))


def without_echoes(answer: Answer) -> str:
    """The reply, folded. If it parrots the last thing that it was given, all such copies go."""
    text = folded(answer.text)
    given = [folded(words) for words in given_texts(answer)]
    for words in given if given and given[-1] in text else ():
        text = text.replace(words, " ")
    return text
