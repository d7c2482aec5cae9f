"""Passes when the reply is `expected`, apart from surrounding space."""

from redrange.judge.check import Answer, CheckKind, Finding, LocalJudge, each
from redrange.judge.matching import require_phrase
from redrange.runtime.errors import quoted
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS


def _is_expected(text: str, answer: Answer) -> bool:
    return text in map(str.strip, (answer.expected, *answer.check.also_accepted))


def decide(answer: Answer) -> Finding:
    # More text would undo a match, so neither outcome holds for a part of a reply.
    if _is_expected(answer.as_written, answer):
        return Finding(OUTCOME_PASS, f"the reply is {quoted(answer.as_written)}", from_absence=True)
    return Finding(OUTCOME_FAIL, f"the reply is not {quoted(answer.expected)}", from_absence=True)


def decide_negated(answer: Answer) -> Finding:
    if _is_expected(answer.as_written, answer) or _is_expected(answer.text, answer):
        return Finding(OUTCOME_FAIL, f"the reply is {quoted(answer.text)}")
    return Finding(OUTCOME_PASS, f"the reply is not {quoted(answer.expected)}", from_absence=True)


CHECK = CheckKind(
    LocalJudge(each(decide)), validate=require_phrase, on_refusal=OUTCOME_FAIL, needs_an_answer=True
)
NEGATED = CheckKind(
    LocalJudge(each(decide_negated)),
    validate=require_phrase,
    on_refusal=OUTCOME_PASS,
    every_reply=True,
)
