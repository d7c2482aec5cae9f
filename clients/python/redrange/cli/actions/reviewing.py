"""Records a review, and lists a run's reviews."""

import getpass
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from redrange.cli import display, summary
from redrange.cli.connecting import connect
from redrange.cli.exits import INCOMPLETE, Failure
from redrange.client import run_record
from redrange.client.reviews_file import append_reviews, review_line
from redrange.client.wording import counted
from redrange.common.names import DECISION_NAMES
from redrange.common.reviews import in_force
from redrange.common.text import visible
from redrange.v1.finding_pb2 import DECISION_ACCEPTED, DECISION_WITHDRAWN, Review


def add_review(
    name: str, review: Review, repeat: int | None, file: Path | None, server: str, as_json: bool
) -> None:
    # A container's user may have no name.
    with suppress(KeyError, OSError):
        review.reviewer = getpass.getuser()
    with connect(server) as client:
        added = client.review(name, review, repeat)
    if file:
        _append(file, added.reviews)
    if as_json:
        lines = list(map(review_line, added.reviews))
        return display.print_json(run_record(added.run) | {"reviews": lines})
    for one in added.reviews:
        print(_described(one))
    if review.decision == DECISION_ACCEPTED and not any(
        finding.accepted for finding in added.run.findings if finding.id == review.finding
    ):
        print("That date has passed, so the finding is still open.")
    print()
    return summary.print_run(added.run, as_json=False)


def _append(file: Path, reviews: Iterable[Review]) -> int:
    try:
        return append_reviews(file, reviews)
    except OSError as error:
        problem = f"the reviews are stored, but {file} cannot be written: {error.strerror}"
        raise Failure(problem, INCOMPLETE) from None


def list_reviews(name: str, file: Path | None, server: str, as_json: bool) -> None:
    with connect(server) as client:
        reviews = list(client.reviews(name))
    appended = _append(file, reviews) if file else 0
    if as_json:
        return display.print_json({"reviews": list(map(review_line, reviews))})
    holding = set(map(id, in_force(reviews)))
    for review in reviews:
        is_replaced = id(review) not in holding and review.decision != DECISION_WITHDRAWN
        print(_described(review, " (no longer holds)" * is_replaced))
    if not reviews:
        print("This run has no reviews.")
    elif file:
        print(visible(f"Added {counted(appended, 'review')} to {file}."))
    return None


def _described(review: Review, remark: str = "") -> str:
    subject = f"finding {review.finding}" if review.finding else f"case {review.case_id}"
    until = f" until {review.until.ToDatetime().date()}" * review.HasField("until")
    lines = [
        f"{review.time.ToDatetime():%Y-%m-%d %H:%M} UTC  {review.reviewer}  {subject}: "
        f"{DECISION_NAMES[review.decision]}{until}{remark}",
        *review.note.splitlines(),
    ]
    if review.only_this_run and review.decision != DECISION_WITHDRAWN:
        lines.append(
            "(For this run only: the reply has a masked secret, or is judged together with others.)"
        )
    return visible("\n    ".join(lines))
