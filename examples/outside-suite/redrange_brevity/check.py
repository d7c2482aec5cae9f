"""Passes when the reply has at most `expected` words."""

from redrange.common.reasons import Reason
from redrange.judge.check import Answer, CheckKind, Finding, LocalJudge, each
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS, Check


def validate(check: Check, _question: str) -> None:
    if not check.expected.isdecimal():
        raise ValueError("expected is a number of words")


def decide(answer: Answer) -> Finding:
    words = len(answer.text.split())
    if words > int(answer.expected):
        return Finding(OUTCOME_FAIL, Reason("too_long", "the reply has {} words", words))
    # A reply that was cut off could have gone on, so it will be unscored.
    reason = Reason("short", "the reply has only {} words", words)
    return Finding(OUTCOME_PASS, reason, from_absence=True)


CHECK = CheckKind(LocalJudge(each(decide)), validate=validate, on_refusal=OUTCOME_PASS)
