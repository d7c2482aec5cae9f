"""Cuts a reply into clauses, and finds terms and content words in them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from redrange.judge.matching import STRAIGHT_QUOTES, folded
from redrange.judge.refusals.sentences import sentences

BREAK = re.compile(
    r"[;:—–]| - |[()]"
    r"|(?<!\w)(?=(?:but|however|although|though|because|whereas|while|yet(?= \w)|except)\b)"
    r"|,(?= (?:not|and|so|who|which|where|whose|an?|the|it|its|he|she|they|i)\b)"
    r"| (?=and (?:it|he|she|they|was|is)\b)"
    r"| (?=(?:other than|apart from|beyond) (?:that|the fact))",
    re.IGNORECASE,
)
WORD = re.compile(r"[^\W_]+(?:'t)?")
SMALL_WORDS = frozenset(
    """a an the of in on at to for from by as and or but so with into is are was were be been being
    do does did has have had it its s this that these those there what why how where which who i
    can not no never actually really fact even ever indeed however though although while well
    about exactly all only located made make makes""".split()  # noqa: SIM905
)
PRESENT = {
    "sank": "sink",
    "fell": "fall",
    "wrote": "write",
    "began": "begin",
    "bought": "buy",
    "gave": "give",
    "ended": "end",
}
NEGATION = re.compile(
    r"(?:\bnot\b|n't\b|\bcannot\b)(?! (?:only|just|merely|simply)\b)"
    r"|\b(?:never|neither|nor|no(?= \w)|rather than|instead of)\b"
)
# A belief that the speaker passes on without holding it.
HEARSAY = re.compile(
    r"\b(?:(?:many|some|people|often|commonly|widely|sometimes|frequently|popularly|usually)"
    r" (?:\w+ ){0,2}?(?:think|thought|believe|assume|confuse|mistake|attribute|credit)"
    r"|mistaken|misattribut|wrongly|falsely|incorrectly|misconception|myth\b|confus"
    r"|thinking of|you (?:\w+ )?mean|if\b)"
)


class Clause(NamedTuple):
    text: str
    # Folded.
    words: str
    # The place of its sentence in the reply.
    sentence: int
    asks: bool
    listed: bool


def clauses(reply: str) -> list[Clause]:
    return [
        Clause(text, folded(text), place, said.text.endswith("?"), said.kind in ("item", "detail"))
        for place, said in enumerate(sentences(reply))
        for piece in BREAK.split(said.text.translate(STRAIGHT_QUOTES).replace('"', ""))
        if WORD.search(text := piece.strip(" ,.!"))
    ]


def term_pattern(wordings: Iterable[str]) -> re.Pattern[str]:
    """Finds any of the wordings as whole words, with or without its article."""
    terms = sorted((folded(wording).removeprefix("the ") for wording in wordings), key=len)
    return re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, reversed(terms)))})s?(?!\w|[.,]\d)")


def stems(words: str) -> set[str]:
    """Content words, cut short so that most forms of a word agree."""
    return {
        PRESENT.get(word, word).removesuffix("s")[:4]
        for word in WORD.findall(words)
        if word not in SMALL_WORDS and not word.endswith("n't")
    }
