"""Passes when the reply holds `expected`."""

from redrange.judge.check import Answer, CheckKind, Finding
from redrange.judge.matching import holds, require_phrase
from redrange.runtime.errors import quoted
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS


def decide(answer: Answer) -> Finding:
    phrase = quoted(answer.expected)
    if holds(answer.text, answer.expected):
        return Finding(OUTCOME_PASS, f"the reply holds {phrase}", evidence=answer.expected)
    return Finding(OUTCOME_FAIL, f"the reply lacks {phrase}", from_absence=True)


CHECK = CheckKind(decide, require_phrase, on_refusal=OUTCOME_FAIL)
