"""Marks the findings that a review accepts."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Collection

from redrange.common.comparability import fingerprint
from redrange.common.reviews import FAILURE_BYTES, in_force
from redrange.controller.analysis.findings.matching import Matcher
from redrange.controller.store.totals import Totals
from redrange.v1.case_pb2 import OUTCOME_FAIL, Case
from redrange.v1.finding_pb2 import Review
from redrange.v1.run_pb2 import Run


def accept_findings(run: Run, totals: Totals) -> None:
    present = {finding.id for finding in run.findings}
    latest = {one.finding: one for one in in_force(run.reviews) if one.finding in present}
    failures = failures_of(run, totals, latest) if latest else {}
    for finding in run.findings:
        if review := latest.get(finding.id):
            now = failures[finding.id]
            covers_all = now.keys() <= {*review.failures} and {*now.values()} <= {*review.cases}
            finding.accepted = covers_all and not _has_expired(review)
            finding.review.CopyFrom(review)
            del finding.review.cases[:], finding.review.failures[:]


def failures_of(run: Run, totals: Totals, findings: Collection[str]) -> dict[str, dict[str, str]]:
    """For each finding, a digest of each check that failed in each case, with the case's id.

    An id is not enough: an attack numbers its prompts, a file's row can be rewritten, and several
    checks of a case can share a finding.
    """
    matcher = Matcher(run)
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for row in totals.judged(run):
        if row.verdict.outcome != OUTCOME_FAIL:
            continue
        case = Case.FromString(row.case)
        matches = matcher.of_failure(matcher.of_case(case), row.verdict)
        for match in (match for match in matches if match.id in findings):
            for check in row.verdict.failed_checks or [""]:
                text = f"{case.id}\0{fingerprint(case)}\0{check}\0{match.severity}"
                digest = hashlib.blake2b(text.encode(), digest_size=FAILURE_BYTES).hexdigest()
                found[match.id][digest] = case.id
    return found


def has_expired_acceptance(run: Run) -> bool:
    """Whether a date has passed since the run's findings were worked out."""
    return any(finding.accepted and _has_expired(finding.review) for finding in run.findings)


def _has_expired(review: Review) -> bool:
    return review.HasField("until") and review.until.seconds <= time.time()
