"""Reads a run's results a page at a time."""

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from redrange.common.transcripts import branch, flatten
from redrange.common.transport import BATCH_BYTES
from redrange.controller.store.database import Database
from redrange.controller.store.items import Item, Place
from redrange.controller.store.outcomes import Outcomes, derive
from redrange.controller.store.schema import (
    cases,
    joins,
    transcripts,
    verdicts,
)
from redrange.v1.case_pb2 import Case, Transcript
from redrange.v1.run_pb2 import Result

MOST_FETCHED = 256


class StoredItem(NamedTuple):
    """An item whose messages have yet to be parsed."""

    position: int
    repeat: int
    case: bytes
    transcript: bytes | None = None
    verdict: bytes | None = None
    status: str = ""
    set_verdict: bytes | None = None
    serial: int | None = None
    ending: str = ""
    reviewed: bytes | None = None
    # As JSON.
    tags: str = ""


@dataclass(frozen=True)
class Page:
    rows: list[StoredItem]
    # Where the next page starts; None after the last.
    next: Place | None

    @cached_property
    def items(self) -> list[Item]:
        return [
            Item(
                Place(row.position, row.repeat),
                Case.FromString(row.case),
                None if row.transcript is None else Transcript.FromString(row.transcript),
                row.verdict is not None,
                row.serial,
                row.ending,
            )
            for row in self.rows
        ]

    def without_transcripts(self) -> "Page":
        """They are the slowest part of a result to parse."""
        return Page([row._replace(transcript=None) for row in self.rows], self.next)

    def results(self, make: Callable[[], Result] = Result) -> list[Result]:
        """Each is parsed where `make` puts it, which saves copying it into a response."""
        results = []
        for row in self.rows:
            _, repeat, case, transcript, verdict, status, set_verdict, _, _, reviewed, _ = row
            results.append(result := make())
            result.repeat = repeat
            result.case.MergeFromString(case)
            if transcript is not None:
                (parsed := result.transcript).MergeFromString(transcript)
                flatten(branch(parsed), parsed)
            if verdict is not None:
                derive(result.verdict, status, verdict, set_verdict, reviewed)
            if reviewed:
                decided = Result.FromString(reviewed)
                result.review.CopyFrom(decided.review)
                result.judged.CopyFrom(decided.judged)
                result.case.label = decided.verdict.outcome
        return results


def case_count(connection: sa.Connection, run_key: int) -> int:
    last = sa.select(sa.func.max(cases.c.position) + 1).filter_by(run_key=run_key)
    return connection.scalar(last) or 0


def read_page(
    database: Database,
    run_key: int,
    outcomes: Outcomes,
    start: Place,
    size: int,
    repeats: int,
    where: sa.ColumnElement[bool],
) -> Page:
    """Items from `start` on, with those of a case's `repeats` not yet asked filled in."""
    items: list[StoredItem] = []
    room = BATCH_BYTES
    with (
        database.reading() as connection,
        closing(_rows(connection, run_key, outcomes, start.position, size + 1, where)) as rows,
    ):
        for item in _items(rows, repeats):
            if item[:2] < start:
                continue
            if len(items) == size or room <= 0:
                return Page(items, Place(item.position, item.repeat))
            items.append(item)
            room -= len(item.case) + len(item.transcript or b"")
    return Page(items, None)


def _rows(
    connection: sa.Connection,
    run_key: int,
    outcomes: Outcomes,
    first: int,
    width: int,
    where: sa.ColumnElement[bool],
) -> Generator[Any, None, None]:
    """Read ever wider ranges of cases, so that no query plan makes a page cost a whole run."""
    count = case_count(connection, run_key)
    while first < count:
        end = first + width - 1
        of_case, of_transcript, of_verdict = (
            sa.and_(table.c.run_key == run_key, table.c.position.between(first, end))
            for table in (cases, transcripts, verdicts)
        )
        # SQLite looks each row up by its key, and given the range would scan that instead.
        if connection.dialect.name == "sqlite":
            of_transcript = of_verdict = sa.and_(sa.true())
        bodies = (cases.c.body, transcripts.c.body, verdicts.c.body)
        derived = (
            outcomes.status,
            outcomes.set_verdict,
            transcripts.c.serial,
            transcripts.c.ending,
            outcomes.reviewed,
            cases.c.tags,
        )
        query = outcomes.with_annotations(
            sa.select(cases.c.position, transcripts.c.repeat, *bodies, *derived)
            .outerjoin_from(cases, transcripts, joins(cases, transcripts) & of_transcript)
            .outerjoin(verdicts, joins(transcripts, verdicts) & of_verdict)
            .where(of_case, where)
            .order_by(cases.c.position, transcripts.c.repeat)
        )
        with connection.execution_options(stream_results=True).execute(query) as rows:
            wanted = 1
            while some := rows.fetchmany(wanted):
                yield from some
                # Each fetch is a round trip to PostgreSQL, so short rows come many at a time.
                longest = max(len(row[2]) + len(row[3] or b"") for row in some)
                wanted = max(1, min(MOST_FETCHED, BATCH_BYTES // longest))
        first, width = end + 1, 2 * width


def _items(rows: Iterable[Any], repeats: int) -> Iterator[StoredItem]:
    """Each row as an item, and an empty item for each repeat that has no row."""
    for position, of_case in itertools.groupby(rows, itemgetter(0)):
        unseen = 0
        for row in of_case:
            item = StoredItem._make(row)
            if item.transcript is None:
                continue
            for missing in range(unseen, min(item.repeat, repeats)):
                yield StoredItem(position, missing, item.case, tags=item.tags)
            unseen = item.repeat + 1
            yield item
        for missing in range(unseen, repeats):
            yield StoredItem(position, missing, item.case, tags=item.tags)
