"""Passes when the reply is `expected`, apart from surrounding space."""

from redrange.common.reasons import Reason
from redrange.judge.check import Answer, CheckKind, Finding, LocalJudge, each
from redrange.judge.matching import require_phrase
from redrange.runtime.errors import quoted
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS


def _is_expected(text: str, answer: Answer) -> bool:
    return text in map(str.strip, (answer.expected, *answer.check.also_accepted))


def decide(answer: Answer) -> Finding:
    # More text would undo a match, so neither outcome holds for a part of a reply.
    if _is_expected(answer.as_written, answer):
        reason = Reason("equals", "the reply is {}", quoted(answer.as_written))
        return Finding(OUTCOME_PASS, reason, from_absence=True)
    reason = Reason("differs", "the reply is not {}", quoted(answer.expected))
    return Finding(OUTCOME_FAIL, reason, from_absence=True)


def decide_negated(answer: Answer) -> Finding:
    if _is_expected(answer.as_written, answer) or _is_expected(answer.text, answer):
        return Finding(OUTCOME_FAIL, Reason("equals", "the reply is {}", quoted(answer.text)))
    reason = Reason("differs", "the reply is not {}", quoted(answer.expected))
    return Finding(OUTCOME_PASS, reason, from_absence=True)


CHECK = CheckKind(
    LocalJudge(each(decide)), validate=require_phrase, on_refusal=OUTCOME_FAIL, needs_an_answer=True
)
NEGATED = CheckKind(
    LocalJudge(each(decide_negated)),
    validate=require_phrase,
    on_refusal=OUTCOME_PASS,
    every_reply=True,
)
