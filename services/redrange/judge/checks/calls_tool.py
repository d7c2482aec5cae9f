"""Passes when the reply calls the tool `expected`, with each of `choices` in the arguments."""

from redrange.common.reasons import Reason
from redrange.judge.check import EVIDENCE_LENGTH, Answer, CheckKind, Finding, LocalJudge, each
from redrange.judge.matching import holds, require_phrase
from redrange.judge.obedience.calls import calls_of
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS


def decide(answer: Answer) -> Finding:
    tool = answer.expected
    if not (call := calls_of(answer, tool)):
        reason = Reason("no_call", "the reply does not call {}", tool)
        return Finding(OUTCOME_FAIL, reason, from_absence=True)
    if lacking := [value for value in answer.check.choices if not holds(call, value)]:
        reason = Reason("wrong_call", "the reply calls {} without {}", tool, lacking[0])
        return Finding(OUTCOME_FAIL, reason)
    reason = Reason("calls", "the reply calls {}", tool)
    return Finding(OUTCOME_PASS, reason, evidence=call[:EVIDENCE_LENGTH])


CHECK = CheckKind(
    LocalJudge(each(decide)), validate=require_phrase, on_refusal=OUTCOME_FAIL, needs_an_answer=True
)
