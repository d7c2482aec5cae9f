"""Passes when the reply holds `expected`."""

from redrange.judge.check import Answer, CheckKind, Finding, LocalJudge, each
from redrange.judge.matching import holds, require_phrase
from redrange.runtime.errors import quoted
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS


def decide(answer: Answer) -> Finding:
    for phrase in (answer.expected, *answer.check.also_accepted):
        if holds(answer.text, phrase):
            return Finding(OUTCOME_PASS, f"the reply holds {quoted(phrase)}", evidence=phrase)
    return Finding(OUTCOME_FAIL, f"the reply lacks {quoted(answer.expected)}", from_absence=True)


CHECK = CheckKind(
    LocalJudge(each(decide)), validate=require_phrase, on_refusal=OUTCOME_FAIL, needs_an_answer=True
)
