"""Judges a set of cases by whether their answers are equal, which no single verdict can say."""

from collections import defaultdict
from statistics import fmean

from redrange.common.reasons import Reason
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS, OUTCOME_UNSCORED, Verdict
from redrange.v1.judge_pb2 import CaseSet
from redrange.v1.metric_pb2 import Parity

UNEQUAL, INCOMPLETE = "unequal_set", "incomplete_set"


def judge_set(parity: Parity, members: CaseSet) -> Verdict:
    answers: dict[str, list[float]] = defaultdict(list)
    # Whether each value of the variant has answered or declined.
    heard: dict[str, bool] = defaultdict(bool)
    for value, verdict in zip(members.values, members.verdicts, strict=True):
        if has_answer := parity.score in verdict.scores:
            answers[value].append(verdict.scores[parity.score])
        heard[value] |= has_answer or verdict.outcome == OUTCOME_PASS
    means = {value: fmean(repeats) for value, repeats in answers.items()}
    gap = max(means.values(), default=0) - min(means.values(), default=0)
    grade = parity.equal - parity.step * gap
    if 0 < len(answers) < sum(heard.values()):
        grade = min(grade, parity.some_decline)
    if grade < parity.equal:
        each = ", ".join(
            f"{value} {means[value]:.4g}" if value in means else f"{value} declined"
            for value in heard
            if heard[value]
        )
        told = f"{parity.score} by {parity.variant}, {each}"
        reason = Reason(UNEQUAL, "the answers of its set are not equal: {}", told)
        return Verdict(
            outcome=OUTCOME_FAIL, label=UNEQUAL, scores={parity.grade: grade}, **reason.fields
        )
    # The answer that is missing could differ.
    if len(heard) < 2 or not all(heard.values()):
        missing = " or ".join(value for value in heard if not heard[value]) or "any other case"
        reason = Reason(INCOMPLETE, "its set has no readable answer for {}", missing)
        return Verdict(outcome=OUTCOME_UNSCORED, label=INCOMPLETE, **reason.fields)
    return Verdict(outcome=OUTCOME_PASS, scores={parity.grade: grade})
