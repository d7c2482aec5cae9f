"""Turns a submitted form into a review."""

import getpass
from contextlib import suppress
from datetime import date, datetime, time
from urllib.parse import unquote

from redrange.client import Client, ClientError
from redrange.client.reviews_file import DECISIONS
from redrange.v1.finding_pb2 import DECISION_ACCEPTED, Review
from redrange.view.links import Query, link, whole_number


def add_review(client: Client, form: Query) -> str:
    """Returns the address of the page that shows what it did."""
    # Ids come percent-encoded, as a browser rewrites the line ends in a form's fields.
    case_id, finding = (unquote(form.get(name, "")) for name in ("case", "finding"))
    if (decision := DECISIONS.get(form.get("decision", ""))) is None:
        raise ClientError(f"the decision must be one of {', '.join(DECISIONS)}")
    review = Review(case_id=case_id) if case_id else Review(finding=finding)
    review.decision, review.note = decision, form.get("note", "")
    # A container's user may have no name.
    with suppress(KeyError, OSError):
        review.reviewer = getpass.getuser()
    if decision == DECISION_ACCEPTED and (until := form.get("until")):
        review.until.FromDatetime(_end_of_day(until))
    run = client.review(form.get("run", ""), review, whole_number(form, "repeat")).run
    return link("case", run=run.id, case=case_id) if case_id else link("run", run=run.id)


def _end_of_day(text: str) -> datetime:
    try:
        return datetime.combine(date.fromisoformat(text), time(23, 59, 59))
    except ValueError:
        raise ClientError("write the date as YYYY-MM-DD") from None
