"""Marks the findings that a review accepts."""

import time
from collections.abc import Collection, Iterable, Mapping

from redrange.common.reviews import in_force
from redrange.v1.finding_pb2 import Review
from redrange.v1.run_pb2 import Run


def accept_findings(
    run: Run, failed_case_ids_by_finding: Mapping[str, Collection[str]], reviews: Iterable[Review]
) -> None:
    """`reviews` bear on this run, and are oldest first."""
    latest = {review.finding: review for review in in_force(reviews) if review.finding}
    for finding in run.findings:
        if review := latest.get(finding.id):
            covers_all = set(review.cases).issuperset(failed_case_ids_by_finding[finding.id])
            finding.accepted = covers_all and not _has_expired(review)
            finding.review.CopyFrom(review)
            finding.review.ClearField("cases")


def has_expired_acceptance(run: Run) -> bool:
    """Whether a date has passed since the run's findings were worked out."""
    return any(finding.accepted and _has_expired(finding.review) for finding in run.findings)


def _has_expired(review: Review) -> bool:
    return review.HasField("until") and review.until.seconds <= time.time()
