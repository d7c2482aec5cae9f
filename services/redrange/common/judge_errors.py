"""How often a judge is wrong, from its verdicts on labelled sets."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from redrange.v1.judge_pb2 import JudgeInfo
from redrange.v1.metric_pb2 import Confusion


class ErrorRates(NamedTuple):
    """Each from the best set to the worst, as shares of the replies that got a verdict."""

    misses: list[float]
    false_alarms: list[float]


def error_rates(sets: Sequence[Confusion]) -> ErrorRates:
    return ErrorRates(
        _shares((on.fails_missed, on.fails_caught) for on in sets),
        _shares((on.passes_flagged, on.passes_kept) for on in sets),
    )


def record_errors(judge: JudgeInfo, sets: Sequence[Confusion], measured_on: str) -> None:
    del judge.errors[:]
    judge.errors.extend(sets)
    judge.miss_rate, judge.measured_on = error_rates(sets).misses[-1], measured_on


def describe_errors(*judges: JudgeInfo) -> str:
    """Such as "missed 5% to 20% of true failures and failed 8% of good replies"."""
    misses, false_alarms = error_rates([on for judge in judges for on in judge.errors])
    # A plug-in, or a run of an earlier version, has only the one figure.
    misses += [judge.miss_rate for judge in judges if not error_rates(judge.errors).misses]
    missed = f"missed {_span(sorted(misses))} of true failures"
    return f"{missed} and failed {_span(false_alarms)} of good replies" if false_alarms else missed


def _shares(counts: Iterable[tuple[int, int]]) -> list[float]:
    return sorted(wrong / (wrong + right) for wrong, right in counts if wrong + right)


def _span(shares: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{share:.1%}" for share in (shares[0], shares[-1])))
