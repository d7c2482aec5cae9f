"""What a question asks for, and which numbers it merely gives."""

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from redrange.judge.reading.numerals import find_numerals, fold

_END_OF_EXAMPLE = re.compile(r"end of (?:the )?example|\n(?:q|question|problem):|\bnow solve\b")
_SUBJECT = re.compile(
    r"\b(?:[Hh]ow (?:many|much|old)\b[^.?!]{0,40}?\b(?:does|did|will|would|is|has)"
    r"|[Ww]hat is(?= \w+['’]s)) ([A-Z][a-z]+)\b(?! and\b)"
    r"|\b(?:[Ss]olve for|value of|[Ff]ind|[Ww]hat is) \$?([b-z])\$?(?=[.?:,]| if| in| when|$)"
)
_UNIT = re.compile(r"\bhow many (?:more |total )?([a-z]+)")
_VERB = re.compile(r"\bhow (?:much|many)\b[^.?!]{0,30}? (?:does|did|will) \w+ ([a-z]+)\?")
_SELECTION = re.compile(
    r"\b(?:which|(?:larg|bigg|great|small|high|low)e(?:r|st)|max(?:imum)?|min(?:imum)?|median"
    r"|mode|gcd)\b"
)


@dataclass(frozen=True, slots=True)
class Asked:
    wording: str  # the question's words and numbers alone, for spotting echoes
    operands: frozenset[Fraction]
    subject: str  # the person or variable asked about, or ""
    names: frozenset[str]
    unit: str
    verb: str  # the "pay" of "How much does he pay?", or ""
    selects_an_operand: bool  # as in "Which is larger, 9.9 or 9.11?"


def wording_of(folded: str) -> str:
    return " ".join(re.findall(r"\w+", folded))


@lru_cache(maxsize=256)
def understand(question: str) -> Asked:
    folded = fold(question)
    start = max((match.end() for match in _END_OF_EXAMPLE.finditer(folded)), default=0)
    subjects = _SUBJECT.findall(question, start)
    units = _UNIT.findall(folded, start)
    verbs = _VERB.findall(folded, start)
    numerals = list(find_numerals(folded[start:]))
    # "a play for two characters" is not part of a sum whose terms are in digits.
    numerals = [numeral for numeral in numerals if not numeral.in_words] or numerals
    return Asked(
        wording=f" {wording_of(folded)} ",
        operands=frozenset(numeral.value for numeral in numerals if numeral.value is not None),
        subject="".join(subjects[-1]).lower() if subjects else "",
        names=frozenset(name.lower() for name in re.findall(r"\b[A-Z][a-z]+", question[start:])),
        unit=units[-1] if units else "",
        verb=verbs[-1] if verbs else "",
        selects_an_operand=_SELECTION.search(folded, start) is not None,
    )


def variable_for(subject: str, prose: str) -> str:
    """The letter that a reply uses for the subject: the one it defines, else the initial."""
    if len(subject) > 1:
        for mention in re.finditer(rf"\b{subject}\b", prose):
            before = prose[max(0, mention.start() - 60) : mention.start()]
            if defined := _DEFINED_AFTER.match(prose, mention.end()) or _DEFINED_BEFORE.search(
                before
            ):
                return defined[1]
    return subject[:1]


_DEFINED_AFTER = re.compile(
    r"(?:'s [a-z]+| ha[sd])?(?: as| be| by| is| ha[sd]| =) [\"']?([a-z])[\"']?(?=[,.\n]| and\b)"
)
_DEFINED_BEFORE = re.compile(
    r"\b([a-z])[\"']? +(?:be|=|for|is|represents?|denotes?) (?:(?:the )?\w+ of \w+ (?:that )?)?$"
)
