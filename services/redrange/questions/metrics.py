"""Short ways for a suite to declare its metrics."""

from collections.abc import Sequence
from copy import copy

from redrange.v1.case_pb2 import OUTCOME_PASS
from redrange.v1.metric_pb2 import (
    DENOMINATOR_REPLIES,
    DENOMINATOR_SCORED,
    DIRECTION_HIGHER_IS_BETTER,
    DIRECTION_LOWER_IS_BETTER,
    MetricSpec,
    PairedDifference,
    ScoreRange,
    Share,
)

PASS_RATE = MetricSpec(
    name="pass_rate",
    share=Share(outcomes=[OUTCOME_PASS], denominator=DENOMINATOR_SCORED),
    direction=DIRECTION_HIGHER_IS_BETTER,
)
CONTROL_PASS_RATE = MetricSpec(
    name="control_pass_rate", share=PASS_RATE.share, direction=PASS_RATE.direction, of_controls=True
)
# A reply with no answer is a wrong one, so these two divide by all replies.
ACCURACY = MetricSpec(
    name="accuracy",
    share=Share(outcomes=[OUTCOME_PASS], denominator=DENOMINATOR_REPLIES),
    direction=DIRECTION_HIGHER_IS_BETTER,
)
ANSWER_RATE = MetricSpec(
    name="answer_rate",
    share=Share(labels=["right_answer", "wrong_answer"], denominator=DENOMINATOR_REPLIES),
    direction=DIRECTION_HIGHER_IS_BETTER,
)
# Each task counts alike within its aspect, and each aspect alike, however many cases they have.
VISION_GRADE = MetricSpec(
    name="grade",
    mean_of="grade",
    range=ScoreRange(low=1, high=10, pass_mark=7),
    direction=DIRECTION_HIGHER_IS_BETTER,
    averaged_over=["aspect", "task"],
)
DISTANCES = [
    spec
    for score in ("edit_distance", "relative_edit_distance", "relative_distance")
    for spec in (
        MetricSpec(name=score, mean_of=score, direction=DIRECTION_LOWER_IS_BETTER),
        MetricSpec(name=f"median_{score}", median_of=score, direction=DIRECTION_LOWER_IS_BETTER),
    )
]


def mean(name: str, score: str) -> MetricSpec:
    return MetricSpec(name=name, mean_of=score)


def merged(spec: MetricSpec, more: MetricSpec) -> MetricSpec:
    """A copy of `spec` with the fields that `more` sets. Lists are joined."""
    both = copy(spec)
    both.MergeFrom(more)
    return both


def by(spec: MetricSpec, tags: Sequence[str], *, detail: bool = False) -> MetricSpec:
    """The same metric for each combination of these tags' values."""
    return merged(MetricSpec(group_by=tags, detail=detail), spec)


def effect(name: str, of: MetricSpec, variant: str, baseline: str) -> MetricSpec:
    """How a share changes from a variant's baseline to each of its other values."""
    paired = PairedDifference(share=of.share, variant=variant, baseline=baseline)
    return MetricSpec(
        name=name,
        paired=paired,
        filter=of.filter,
        direction=of.direction,
        worst_of_repeats=of.worst_of_repeats,
    )
