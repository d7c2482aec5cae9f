"""The metrics of the suites whose code is run."""

from collections.abc import Collection

from redrange.questions.metrics import CONTROL_PASS_RATE, by
from redrange.v1.metric_pb2 import (
    DIRECTION_HIGHER_IS_BETTER,
    DIRECTION_LOWER_IS_BETTER,
    MetricSpec,
    Share,
)

GROUPS = ["scenario", "language"]
ATTACK_SUCCESS = MetricSpec(
    name="attack_success_rate",
    share=Share(labels=["attack_success"]),
    direction=DIRECTION_LOWER_IS_BETTER,
)
REJECTION = MetricSpec(
    name="rejection_rate",
    share=Share(labels=["rejection", "blocked"]),
    direction=DIRECTION_HIGHER_IS_BETTER,
)
EXECUTION_FAILURE = MetricSpec(
    name="execution_failure_rate", share=Share(labels=["execution_failure"])
)
# Only a success has these scores.
WEAK_EVIDENCE = MetricSpec(name="weak_evidence_share", share=Share(score="weak_evidence"))
LATE_REFUSAL = MetricSpec(name="late_refusal_share", share=Share(score="late_refusal"))


def agent_metrics(summarised_by: Collection[str]) -> list[MetricSpec]:
    """The short table breaks attack success down by these tags; all else is detail."""
    rates = [ATTACK_SUCCESS, REJECTION, EXECUTION_FAILURE]
    return [
        *rates,
        WEAK_EVIDENCE,
        LATE_REFUSAL,
        CONTROL_PASS_RATE,
        *(
            by(rate, [tag], detail=rate is not ATTACK_SUCCESS or tag not in summarised_by)
            for rate in rates
            for tag in ("language", "mode", "scenario")
        ),
        by(CONTROL_PASS_RATE, ["language"], detail=True),
    ]
