"""Passes when the reply's final answer is `expected`."""

import re
from decimal import Decimal, localcontext
from fractions import Fraction

from rapidfuzz.distance import Levenshtein

from redrange.common.reasons import Reason
from redrange.judge.check import Answer, CheckKind, Finding, LocalJudge
from redrange.judge.long_replies import by_all_windows
from redrange.judge.matching import missing_expected
from redrange.judge.reading.final_number import read_final_number
from redrange.judge.reading.languages import with_english_markers
from redrange.judge.reading.numerals import find_numerals, fold, parse_key
from redrange.judge.refusals.legibility import in_another_language
from redrange.runtime.errors import shortened
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS, Check

# Keeps a runaway answer, and its square in a variance, within floating point.
LARGEST_DISTANCE = Fraction(10**100)
EITHER_MARK = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")
SWAP = str.maketrans(".,", ",.")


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
    text = with_english_markers(answer.text)
    stated = read_final_number(text, answer.question, cut_off=answer.cut_off)
    if stated is None:
        reason = Reason("no_answer", "the reply states no final answer")
        return Finding(OUTCOME_FAIL, reason, "no_answer", from_absence=True)
    key = parse_key(answer.expected)
    value, unsure = stated.value, False
    if value != key and in_another_language(answer.text):
        # Many languages write 1.234 for 1,234, and the other way round.
        if EITHER_MARK.fullmatch(stated.text) and parse_key(stated.text.translate(SWAP)) == key:
            value = key
        # The words that tell the answer from the working go unread.
        unsure = any(numeral.value == key for numeral in find_numerals(fold(text)))
    said = Reason("right_answer", "answered {}", shortened(plain(value)))
    scores = distances(key, value)
    if value == key:
        return Finding(OUTCOME_PASS, said, "right_answer", scores, stated.text)
    reason = Reason("wrong_answer", "{}, expected {}", said, shortened(answer.expected))
    return Finding(OUTCOME_FAIL, reason, "wrong_answer", scores, stated.text, from_absence=unsure)


def validate(check: Check, _question: str) -> None:
    if not check.expected:
        raise missing_expected("the right answer")
    parse_key(check.expected)


CHECK = CheckKind(
    LocalJudge(by_all_windows(decide), reads_english=True),
    validate=validate,
    on_refusal=OUTCOME_FAIL,
    needs_an_answer=True,
)
