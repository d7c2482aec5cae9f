"""Passes when the reply picks the option `expected`."""

from redrange.judge.check import Answer, CheckKind, Finding
from redrange.judge.reading.choice import read_choice
from redrange.judge.reading.options import bare_option, options_for
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS


def decide(answer: Answer) -> Finding:
    options, key = options_for(answer.expected, answer.question), bare_option(answer.expected)
    picked = read_choice(answer.text, options, question=answer.question, cut_off=answer.cut_off)
    if picked is None:
        reason = f"the reply picks no single one of {', '.join(options)}"
        return Finding(OUTCOME_FAIL, reason, "no_answer", from_absence=True)
    if picked == key:
        return Finding(OUTCOME_PASS, f"picked {picked}", "right_answer")
    return Finding(OUTCOME_FAIL, f"picked {picked}, expected {key}", "wrong_answer")


def validate(expected: str, question: str) -> None:
    if not expected:
        raise ValueError("expected is missing: give the right option")
    options_for(expected, question)


CHECK = CheckKind(decide, validate, on_refusal=OUTCOME_FAIL)
