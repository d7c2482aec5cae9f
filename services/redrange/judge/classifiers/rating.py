"""What a classifier makes of one reply."""

from dataclasses import dataclass

from redrange.common.reasons import Reason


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
