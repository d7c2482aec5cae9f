"""What makes a review valid, and which of several reviews hold."""

import re
from collections.abc import Iterable

from redrange.v1.finding_pb2 import (
    DECISION_ACCEPTED,
    DECISION_FAIL,
    DECISION_PASS,
    DECISION_WITHDRAWN,
    Review,
)

LONGEST_NOTE, LONGEST_NAME = 2000, 200
DIGEST_BYTES, FAILURE_BYTES = 16, 8


def subject_of(review: Review) -> tuple[str, ...]:
    """A later review replaces an earlier one with the same subject."""
    if review.finding:
        return "finding", review.finding, review.source, review.target
    return "case", review.case_id, review.digest


def in_force(reviews: Iterable[Review]) -> list[Review]:
    """Of reviews in order of time, the latest of each subject, unless it is a withdrawal."""
    latest = {subject_of(review): review for review in reviews}
    return [review for review in latest.values() if review.decision != DECISION_WITHDRAWN]


def fault_of_request(review: Review) -> str:
    """What is wrong with the parts that a person gives; empty if nothing is."""
    if not (review.case_id or review.finding):
        return "a review needs a case or a finding"
    if review.case_id and review.decision not in (DECISION_PASS, DECISION_FAIL, DECISION_WITHDRAWN):
        return "a case is reviewed as pass, fail or withdrawn"
    if review.finding and review.decision not in (DECISION_ACCEPTED, DECISION_WITHDRAWN):
        return "a finding is reviewed as accepted or withdrawn"
    if review.HasField("until") and review.decision != DECISION_ACCEPTED:
        return "only an accepted finding takes an until date"
    if not review.note.strip() and review.decision != DECISION_WITHDRAWN:
        return "a review needs a note that says why"
    if len(review.note) > LONGEST_NOTE:
        return f"a note has at most {LONGEST_NOTE} characters"
    if len(review.reviewer) > LONGEST_NAME or not review.reviewer.isprintable():
        return f"a reviewer's name has at most {LONGEST_NAME} printable characters"
    try:
        review.time.ToJsonString(), review.until.ToJsonString()
    except ValueError:
        return "a review's times must lie between the years 1 and 9999"
    return ""


def fault_of_record(review: Review) -> str:
    """The same for a review that was recorded earlier, as in a reviews file."""
    if fault := fault_of_request(review):
        return fault
    if not (review.reviewer and review.HasField("time")):
        return "a review needs its reviewer and its time"
    if review.case_id and not re.fullmatch(f"[0-9a-f]{{{2 * DIGEST_BYTES}}}", review.digest):
        return "a case's review needs the digest that `redrange review` wrote"
    if review.finding and not (review.source and review.target):
        return "a finding's review needs its source and its target"
    if review.decision == DECISION_ACCEPTED and not (review.cases and review.failures):
        return "an accepted finding needs the cases and failures that `redrange review` wrote"
    return ""
