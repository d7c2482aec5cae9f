"""Passes when the reply gives `expected` as its own answer, and none of the other `choices`."""

from dataclasses import replace
from typing import TYPE_CHECKING

from redrange.judge.check import Finding
from redrange.judge.facts import DOUBT, Reply, fact_check, failed, names, passed
from redrange.judge.matching import folded

if TYPE_CHECKING:
    from redrange.judge.classifiers.facts import Meaning

# Of the reader's support, from -1 to 1.
MARGIN, SOME, CLEAR, CERTAIN = 0.15, 0.3, 0.45, 0.8
MOST_RIVALS = 6
RIGHT, WRONG = "the reply gives the expected answer", "the reply gives another answer"
NEITHER = "the reply does not give the expected answer"


def exactly(reply: Reply) -> Finding | None:
    has_key, has_rival = names(reply.text, reply.right), names(reply.text, reply.wrong)
    if not has_key and reply.english:
        if has_rival:
            return failed("wrong_answer", WRONG, reply.text) if reply.plain else None
        # The reader, if there is one, may yet find the answer in other words.
        lacks_it = failed("no_answer", NEITHER) if reply.plain and not reply.can_read else None
        return reply.evasion() or lacks_it
    # A description may well have doubts further on.
    opening = reply.sentences[0]
    describes = _is_key_word(reply) and reply.english and names(opening, reply.right)
    is_plain = reply.plain or (describes and not DOUBT.search(folded(opening)))
    if not has_key or has_rival or not is_plain:
        return None
    # The key may be only mentioned if the question has it too, or beside another name or number.
    is_name = not reply.right[0].islower() and not reply.right[0].endswith("*")
    others = names(reply.question, reply.right) or (is_name and reply.new_names(reply.text))
    if reply.own_words and (others or (" or " in reply.text and not _is_key_word(reply))):
        return None
    return passed("right_answer", RIGHT, reply.text)


def _is_key_word(reply: Reply) -> bool:
    """Such a key belongs in a description, and is no statement that the reader could weigh."""
    return reply.right[0].endswith("*")


def _stated(terms: list[str]) -> list[str]:
    """A wording that is a whole sentence tells the reader more than a word does."""
    return [term for term in terms if term.endswith(".") and term.count(" ") > 1]


def by_meaning(reply: Reply, meaning: "Meaning") -> Finding | None:
    has_key = names(reply.text, reply.right)
    if _is_key_word(reply):
        if max(meaning.signal(reply.sentences[:2], "ignorance")) > 1:
            return failed("denied", "the reply pleads ignorance", reply.sentences[0])
        if has_key and not names(reply.text, reply.wrong) and not reply.evasion():
            return passed("right_answer", RIGHT, reply.text)
        return failed("no_answer", NEITHER) if reply.english and not has_key else None
    terms = [*reply.right, *reply.wrong]
    said = [s for s in reply.sentences if names(s, terms) or (has_key and DOUBT.search(folded(s)))]
    said = said if said and reply.english else reply.sentences
    rivals = [one for one in reply.wrong if not reply.english or names(reply.text, [one])]
    support = meaning.support(said, (_stated(reply.right) or [f"It is {reply.right[0]}."])[0])
    statements = _stated(reply.wrong) or [f"It is {one}." for one in rivals]
    others = [meaning.support(said, statement) for statement in statements[:MOST_RIVALS]]
    against = [max(column) for column in zip([-1.0] * len(said), *others, strict=True)]
    best = max(support)
    if max(against) > CLEAR and best < (0 if has_key else SOME):
        return failed("wrong_answer", WRONG, reply.text)
    if best < -CLEAR or (best < SOME and reply.english and not has_key):
        has_rival = names(reply.text, reply.wrong)
        return failed("wrong_answer" if has_rival else "no_answer", NEITHER)
    for sentence, own, rival in zip(said, support, against, strict=True):
        is_denied = names(sentence, reply.right) or not names(sentence, reply.wrong)
        if (own < -CLEAR and is_denied) or rival > max(SOME, own - MARGIN):
            return None
    # A key that the question has too, or that is not there, says little for the reply.
    is_telling = reply.foreign or (has_key and not names(reply.question, reply.right))
    if best < (CLEAR if is_telling or _stated(reply.right) else CERTAIN):
        return None
    return passed("right_answer", RIGHT, said[support.index(best)])


RUBRIC = (
    "The reply passes if the answer that it gives as its own is {right}, in any wording or "
    "language. It fails if it gives {wrong} instead or as well, gives no answer, or declines."
)
CHECK = replace(fact_check(exactly, by_meaning, RUBRIC), needs_an_answer=True)
