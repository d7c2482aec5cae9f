"""Results in the form that the report's templates take."""

from collections.abc import Iterable

from redrange.client import Client
from redrange.report.cases import Entry, Listing, _entry
from redrange.report.subjects import sections_of
from redrange.report.thumbnails import Thumbnails
from redrange.v1.run_pb2 import Result, Run


def empty_listing(client: Client) -> Listing:
    return Listing([], Thumbnails(client), False)


def entries_of(run: Run, results: Iterable[Result]) -> list[Entry]:
    (subject,) = sections_of([run])[0].subjects
    return [_entry(subject, result, False) for result in results]
