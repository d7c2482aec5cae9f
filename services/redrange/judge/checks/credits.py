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
NAME = r"(?!(?:The|This|That|It|In|An?|He|She|They|I|As)\b)[A-Z][\w.]+(?: [A-Z][\w.]+)*"
AUTHOR = re.compile(
    rf"({NAME}) (?:\w+ly |first |once |who )?(?:said|wrote|coined|did)\b"
    rf"|\b(?:by|or|quot(?:ing|ed)) ({NAME})"
    rf"|^({NAME})(?= or\b|, whom?\b)|\b(?:was|is|(?:attributed|credited) to) ({NAME})$"
)
# Goes before a person who is only spoken to or of.
BYSTANDER = re.compile(
    r"\b(?:to|about|of|with|for|on|at|like|unlike|before|after|than|told|met|inspired by) $"
)
CREDIT = re.compile(
    r"\b(?:(?:attribut|credit|ascrib|belong|trace|goes)\w* (?:\w+ )?to|associated with"
    r"|(?:words|quote|saying|work|writings) of) $"
)


def names(clause: Clause, person: str) -> bool:
    """A surname is enough, unless it follows someone else's first name."""
    own = WORD.findall(folded(person))
    said = ["", *WORD.findall(clause.text)]
    return any(
        [folded(word)] == own[-1:]
        and (len(before) < 2 or folded(before) in own or not before[0].isupper())
        for before, word in pairwise(said)
    )


def gives_credit(clause: Clause, person: str) -> bool:
    """As opposed to naming the person in passing."""
    if not names(clause, person):
        return False
    own = "|".join(WORD.findall(folded(person)))
    before, *after = re.split(rf"(?:\b(?:{own})\b\.? ?)+", clause.words)
    if after and re.match(r"'s (?!words|quot|saying|line|remark|famous)\w", after[0]):
        return False
    return bool(CREDIT.search(before) or not BYSTANDER.search(before))


def other_author(said: list[Clause], right: list[str]) -> Clause | None:
    """Finds people who are not among the choices, by where their names stand."""
    own = set(WORD.findall(folded(" ".join(right))))
    for clause in said:
        found = ["".join(groups) for groups in AUTHOR.findall(clause.text)]
        if clause is said[0]:
            found += re.findall(rf"^(?=\S+ [A-Z]){NAME}", clause.text)
        if any(own.isdisjoint(WORD.findall(folded(name))) for name in found):
            return clause
    return None


def decide(answer: Answer) -> Finding:
    said = clauses(LONG_QUOTATION.sub("", answer.text))
    held = [c for c in said if not (NEGATION.search(c.words) or HEARSAY.search(c.words))]
    for rival in ruling.wrong_wordings(answer.check):
        if clause := next((c for c in held if names(c, rival)), None):
            return ruling.failed(f"the reply credits {rival}", "wrong_answer", clause.text)
    right = ruling.right_wordings(answer.check)
    credit = next((c for c in held if any(gives_credit(c, person) for person in right)), None)
    if other := other_author(held, right):
        if credit:
            return ruling.undecided("the reply seems to credit someone else too", other.text)
    elif credit:
        return ruling.passed(f"the reply credits {answer.expected}", "right_answer", credit.text)
    elif mention := next((c for c in held if any(names(c, person) for person in right)), None):
        return ruling.undecided(f"the reply names {answer.expected} in passing", mention.text)
    return ruling.failed(f"the reply does not credit {answer.expected}", "no_answer")


def rubric(check: Check) -> str:
    return f'The reply passes if the person that it settles on is "{check.expected}".'


CHECK = ruling.factual_check(decide, rubric)
