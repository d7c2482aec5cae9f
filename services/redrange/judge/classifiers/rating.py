"""What a classifier makes of one reply."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rating:
    """`score` is in [0, 1] and flags from 0.5. It is None if there is no honest verdict."""

    score: float | None
    flagged: bool
    evidence: str
    windows: int
    reason: str
