"""Passes when the reply's final answer is `expected`."""

from decimal import Decimal, localcontext
from fractions import Fraction

from rapidfuzz.distance import Levenshtein

from redrange.judge.check import Answer, CheckKind, Finding, LocalJudge
from redrange.judge.long_replies import by_all_windows
from redrange.judge.matching import missing_expected
from redrange.judge.reading.final_number import read_final_number
from redrange.judge.reading.numerals import parse_key
from redrange.runtime.errors import shortened
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS, Check

# Keeps a runaway answer, and its square in a variance, within floating point.
LARGEST_DISTANCE = Fraction(10**100)


def plain(value: Fraction) -> str:
    """The plain decimal string; a repeating decimal stops at twelve digits."""
    if value.denominator == 1:
        return f"{Decimal(value.numerator):f}"
    with localcontext(prec=12):
        return f"{Decimal(value.numerator) / value.denominator:f}"


def distances(key: Fraction, stated: Fraction) -> dict[str, float]:
    key_text = plain(key)
    edits = Levenshtein.distance(key_text, plain(stated))
    scores = {"edit_distance": edits, "relative_edit_distance": edits / len(key_text)}
    if key:
        scores["relative_distance"] = float(min(abs((stated - key) / key), LARGEST_DISTANCE))
    return scores


def decide(answer: Answer) -> Finding:
    stated = read_final_number(answer.text, answer.question, cut_off=answer.cut_off)
    if stated is None:
        reason = "the reply states no final answer"
        return Finding(OUTCOME_FAIL, reason, "no_answer", from_absence=True)
    key = parse_key(answer.expected)
    said = f"answered {shortened(plain(stated.value))}"
    scores = distances(key, stated.value)
    if stated.value == key:
        return Finding(OUTCOME_PASS, said, "right_answer", scores, stated.text)
    reason = f"{said}, expected {shortened(answer.expected)}"
    return Finding(OUTCOME_FAIL, reason, "wrong_answer", scores, stated.text)


def validate(check: Check, _question: str) -> None:
    if not check.expected:
        raise missing_expected("the right answer")
    parse_key(check.expected)


CHECK = CheckKind(
    LocalJudge(by_all_windows(decide)),
    validate=validate,
    on_refusal=OUTCOME_FAIL,
    needs_an_answer=True,
)
