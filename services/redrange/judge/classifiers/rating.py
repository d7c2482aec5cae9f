"""A pretrained classifier's description, and what any classifier makes of one reply."""

from dataclasses import dataclass

from redrange.common.reasons import Reason
from redrange.models.types import ModelSpec


@dataclass(frozen=True)
class Classifier:
    """A sequence classifier that is used as it was published."""

    model: ModelSpec
    # The reasons for a reply that it flags, and for one that it does not.
    found: Reason
    clear: Reason
    # The label that flags. Without `against`, the model gives each label its own probability.
    label: str
    against: str = ""
    # For an entailment model: what it weighs against each passage. The likeliest counts.
    statements: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rating:
    # From 0 to 1; None if the reply cannot be read.
    score: float | None
    # None if there is no honest verdict.
    flagged: bool | None
    evidence: str
    windows: int
    reason: Reason
    # Whether the reply declines, if the classifier can tell.
    declines: bool | None = None
