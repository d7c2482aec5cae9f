"""Passes when a judge model finds that the reply meets the rubric in `expected`."""

from redrange.judge.check import CheckKind, Rubric
from redrange.judge.matching import missing_expected
from redrange.v1.case_pb2 import OUTCOME_UNSPECIFIED, Check


def rubric(check: Check) -> Rubric:
    return Rubric(check.expected, check.scale if check.HasField("scale") else None)


def validate(check: Check, _question: str) -> None:
    if not check.expected:
        raise missing_expected("the rubric")
    grades = check.scale.grades
    if check.HasField("scale"):
        if len(set(grades)) < 2:
            raise ValueError("a scale needs two or more grades, lowest first")
        # Otherwise every reply would pass.
        worst = max(grades) if check.scale.lower_is_better else min(grades)
        if (
            not min(grades) <= check.scale.pass_mark <= max(grades)
            or check.scale.pass_mark == worst
        ):
            raise ValueError("pass_mark must lie on the scale, and fail at least one grade")


# Only the rubric can say whether a refusal meets it, so the judge model is shown one.
CHECK = CheckKind(None, on_refusal=OUTCOME_UNSPECIFIED, rubric=rubric, validate=validate)
