"""Passes when the reply holds `expected`."""

from redrange.common.reasons import Reason
from redrange.judge.check import Answer, CheckKind, Finding, LocalJudge, each
from redrange.judge.matching import holds, require_phrase
from redrange.runtime.errors import quoted
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS


def decide(answer: Answer) -> Finding:
    for phrase in (answer.expected, *answer.check.also_accepted):
        if holds(answer.text, phrase):
            reason = Reason("holds", "the reply holds {}", quoted(phrase))
            return Finding(OUTCOME_PASS, reason, evidence=phrase)
    reason = Reason("lacks", "the reply lacks {}", quoted(answer.expected))
    return Finding(OUTCOME_FAIL, reason, from_absence=True)


CHECK = CheckKind(
    LocalJudge(each(decide)), validate=require_phrase, on_refusal=OUTCOME_FAIL, needs_an_answer=True
)
