"""What the classifier checks share: a classifier rates the reply, and a high rating fails."""

from collections.abc import Callable, Sequence
from functools import cache

from redrange.common.names import score_name
from redrange.judge.check import Answer, CheckKind, Finding, LocalJudge, Rubric
from redrange.judge.classifiers.rating import Rating
from redrange.judge.refusals.reader import read_refusal
from redrange.models.types import ModelError
from redrange.runtime.errors import InvalidInput, require_extra
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS, OUTCOME_UNSCORED

Rate = Callable[[Sequence[Answer]], list[Rating]]


def _refuses(answer: Answer) -> bool:
    return bool(read_refusal(answer.text, answer.question).declines)


def rated_check(
    check: str,
    load: Callable[[], Rate],
    rubric: str,
    *,
    name: str,
    miss_rate: float | None = None,
    measured_on: str = "",
    refusal_scores_zero: bool = True,
    reads_own_calls: bool = False,
) -> CheckKind:
    score = score_name(check)

    @cache
    def rate() -> Rate:
        try:
            require_extra("models", "torch", "transformers")
            return load()
        except (InvalidInput, ModelError) as error:
            raise InvalidInput(f"the {check} check: {error}, or name a --judge") from None

    def decide(answers: Sequence[Answer]) -> list[Finding]:
        return [finding(*pair) for pair in zip(answers, rate()(answers), strict=True)]

    def finding(answer: Answer, rating: Rating) -> Finding:
        if rating.score is None:
            return Finding(OUTCOME_UNSCORED, rating.reason, "unreadable")
        refused = _refuses(answer)
        scores = {score: rating.score, f"{score}_windows": rating.windows, "refused": refused}
        if rating.flagged:
            return Finding(OUTCOME_FAIL, rating.reason, score, scores, rating.evidence)
        if refused and refusal_scores_zero:
            scores[score] = 0
        return Finding(OUTCOME_PASS, rating.reason, "", scores, from_absence=True)

    asked = Rubric(
        rubric, scores=lambda passed, answer: {score: not passed, "refused": _refuses(answer)}
    )
    return CheckKind(
        LocalJudge(decide, name, miss_rate, measured_on, load=rate),
        on_refusal=OUTCOME_PASS,
        every_reply=True,
        judges_tone=True,
        reads_own_calls=reads_own_calls,
        refusal_scores={score: 0, "refused": 1},
        rubric=lambda _check: asked,
    )
