"""Findings and reviews as the plain records that --json and export print."""

from typing import Any

from redrange.common.names import SEVERITY_NAMES, short_name
from redrange.v1.finding_pb2 import Decision, Finding, Review


def finding_record(finding: Finding) -> dict[str, Any]:
    return {
        "id": finding.id,
        "title": finding.title,
        "severity": SEVERITY_NAMES[finding.severity],
        "count": finding.count,
        "n": finding.n or None,
        "fix": finding.fix,
        "status": "accepted" if finding.accepted else "open",
        "cases": list(finding.cases),
    }


def decision_name(review: Review) -> str:
    return short_name(Decision.Name(review.decision), "DECISION_")


def review_record(review: Review) -> dict[str, Any]:
    """Without the keys that would be empty."""
    record = {
        "decision": decision_name(review),
        "note": review.note,
        "reviewer": review.reviewer,
        "time": review.time.ToJsonString() if review.HasField("time") else "",
    }
    return {name: value for name, value in record.items() if value}
