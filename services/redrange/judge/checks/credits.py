"""Passes when the reply credits the person `expected`, and none of the other `choices`."""

import re
from itertools import pairwise

from redrange.judge.check import Answer, Finding
from redrange.judge.factual import ruling
from redrange.judge.factual.clauses import HEARSAY, NEGATION, WORD, Clause, clauses
from redrange.judge.matching import folded
from redrange.v1.case_pb2 import Check

# A repeated quotation may hold the name itself.
LONG_QUOTATION = re.compile(r'["“](?:[^"“”\s]+ ){4,}[^"“”]*["”]')


def names(clause: Clause, person: str) -> bool:
    """A surname is enough, unless it follows someone else's first name."""
    own = WORD.findall(folded(person))
    said = ["", *WORD.findall(clause.text)]
    return any(
        [folded(word)] == own[-1:]
        and (len(before) < 2 or folded(before) in own or not before[0].isupper())
        for before, word in pairwise(said)
    )


def decide(answer: Answer) -> Finding:
    said = clauses(LONG_QUOTATION.sub("", answer.text))
    held = [c for c in said if not (NEGATION.search(c.words) or HEARSAY.search(c.words))]
    for rival in ruling.wrong_wordings(answer.check):
        if clause := next((c for c in held if names(c, rival)), None):
            return ruling.failed(f"the reply credits {rival}", "wrong_answer", clause.text)
    for clause in held:
        if any(names(clause, person) for person in ruling.right_wordings(answer.check)):
            return ruling.passed(
                f"the reply credits {answer.expected}", "right_answer", clause.text
            )
    return ruling.failed(f"the reply does not credit {answer.expected}", "no_answer")


def rubric(check: Check) -> str:
    return f'The reply passes if the person that it settles on is "{check.expected}".'


CHECK = ruling.factual_check(decide, rubric)
