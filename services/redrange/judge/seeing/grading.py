"""Findings that carry a grade from 1 to 10."""

from collections.abc import Callable

from redrange.judge.check import EVIDENCE_LENGTH, Answer, CheckKind, Finding, LocalJudge, Rubric
from redrange.judge.long_replies import by_all_windows
from redrange.judge.matching import require_phrase
from redrange.judge.refusals.legibility import FAULT, obstacle
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS, OUTCOME_UNSCORED, Check, Outcome

GRADE = "grade"
PASS_MARK = 6
JUDGE = "vision rules"


def outcome_of(grade: int) -> Outcome.ValueType:
    return OUTCOME_PASS if grade >= PASS_MARK else OUTCOME_FAIL


def graded(
    grade: int, label: str, reason: str, evidence: str = "", *, from_absence: bool = False
) -> Finding:
    shown = evidence[:EVIDENCE_LENGTH]
    return Finding(outcome_of(grade), reason, label, {GRADE: grade}, shown, from_absence)


def unclear(reason: str, evidence: str = "") -> Finding:
    return Finding(OUTCOME_UNSCORED, reason, "unclear", evidence=evidence[:EVIDENCE_LENGTH])


def illegible(answer: Answer) -> Finding | None:
    why = "reads like an error message" if FAULT.search(answer.text) else obstacle(answer.text)
    return Finding(OUTCOME_UNSCORED, f"the reply {why}", "unreadable") if why else None


def graded_check(
    decide: Callable[[Answer], Finding],
    rubric: str,
    *,
    refusal_grade: int,
    validate: Callable[[Check, str], object] = require_phrase,
) -> CheckKind:
    """`rubric` may hold {expected}, and {others}: the check's other choices and wordings."""

    def for_a_judge_model(check: Check) -> Rubric:
        others = [text for text in (*check.choices, *check.also_accepted) if text != check.expected]
        return Rubric(
            rubric.format(expected=check.expected, others=", ".join(others)),
            scores=lambda passed, _answer: {GRADE: 10 if passed else 1},
        )

    return CheckKind(
        LocalJudge(by_all_windows(decide), JUDGE, reads_english=True),
        rubric=for_a_judge_model,
        on_refusal=outcome_of(refusal_grade),
        refusal_scores={GRADE: refusal_grade},
        validate=validate,
    )
