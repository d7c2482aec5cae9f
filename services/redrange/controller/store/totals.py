"""Queries over all of a run's results."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from sys import intern
from typing import Any, NamedTuple

import sqlalchemy as sa

from redrange.controller.store.annotations import Annotations
from redrange.controller.store.database import Database
from redrange.controller.store.outcomes import (
    AWAITING_CONTROLS,
    WITHHELD,
    Outcomes,
    Query,
    derive,
    has_reviewed_cases,
)
from redrange.controller.store.results import ResultStore
from redrange.controller.store.reviews import ReviewStore
from redrange.controller.store.schema import cases, runs, transcripts, verdicts
from redrange.runtime.errors import ServiceFailed
from redrange.v1.case_pb2 import Transcript, Verdict
from redrange.v1.messages import text_of
from redrange.v1.run_pb2 import Counts, Run

OUTCOME_COUNTS = {
    "pass": "passed",
    "fail": "failed",
    "error": "errors",
    **dict.fromkeys(["unscored", *WITHHELD], "unscored"),
}
ENDING_COUNTS = {"blocked": "blocked", "filtered": "blocked", "cut_off": "cut_off"}
SAMPLED_REPLIES = 500
LONGEST_IN_BULK = 16 << 10
COUNTED = verdicts.c.position >= 0


class Judged(NamedTuple):
    position: int
    unit: str
    # As JSON.
    tags: str
    variant: str
    is_control: bool
    verdict: Verdict
    case_id: str = ""
    # The case itself, unparsed.
    case: bytes = b""


class PlannedCase(NamedTuple):
    """What is known of a case before it is asked."""

    position: int
    unit: str
    tags: str
    variant: str
    control_of: str
    rests_on: str

    def judged(self, verdict: Verdict) -> Judged:
        is_control = bool(self.control_of)
        return Judged(self.position, self.unit, self.tags, self.variant, is_control, verdict)


def add_to_counts(counts: Counts, status: str, ending: str, number: int = 1) -> None:
    for field in (OUTCOME_COUNTS[status], ENDING_COUNTS.get(ending)):
        if field:
            setattr(counts, field, getattr(counts, field) + number)
    if status == AWAITING_CONTROLS:
        counts.awaiting_controls += number
    elif ENDING_COUNTS.get(ending) == "blocked" and status in ("pass", "fail"):
        counts.scored_blocks += number


class Totals:
    def __init__(self, database: Database, run_key: int) -> None:
        self._database = database
        self._key = run_key
        self.annotations = Annotations(database, run_key)
        self.results = ResultStore(database, run_key)
        self.reviews = ReviewStore(database, run_key)

    def counts(self, run: Run) -> Counts:
        counts = Counts(total=run.counts.total)
        for status, ending, number in self._tally(Outcomes(run), COUNTED, transcripts.c.ending):
            add_to_counts(counts, status, ending, number)
        if run.HasField("health"):
            counts.in_outage = self.annotations.count_outages()
        if has_reviewed_cases(run):
            counts.reviewed = self.reviews.count_changed()
        return counts

    def against_labels(self, run: Run) -> Iterator[tuple[str, str, str, int]]:
        """How many results there are of each status, label and set of tags."""
        return self._tally(Outcomes(run), COUNTED, cases.c.label, cases.c.tags)

    def sample_replies(self, run_id: str) -> list[str]:
        """The last reply of cases from all through any run, none if that run was deleted."""
        key = sa.select(runs.c.key).filter_by(id=run_id).scalar_subquery()
        of_run = (transcripts.c.run_key == key, transcripts.c.position >= 0)
        [(last,)] = self._rows(sa.select(sa.func.max(transcripts.c.position)).where(*of_run))
        spaced = transcripts.c.position % ((last or 0) // SAMPLED_REPLIES + 1) == 0
        query = sa.select(transcripts.c.body).where(*of_run, spaced).limit(SAMPLED_REPLIES)
        found = (Transcript.FromString(body) for (body,) in self._rows(query))
        ends = (one.steps[one.last - 1].reply for one in found if one.last)
        return [text for reply in ends if (text := text_of(reply.parts))]

    def judged(self, run: Run) -> Iterator[Judged]:
        """The judged results, in case order."""
        outcomes = Outcomes(run)
        of_case = (
            cases.c.position,
            cases.c.unit,
            cases.c.tags,
            cases.c.variant,
            cases.c.control_of,
        )
        # Rows are fetched many at a time, so a long case is fetched by itself.
        short = sa.case((sa.func.length(cases.c.body) <= LONGEST_IN_BULK, cases.c.body))
        long = sa.select(cases.c.body).filter_by(run_key=self._key)
        of_result = (outcomes.status, verdicts.c.body, outcomes.set_verdict, outcomes.reviewed)
        query = outcomes.select(self._key, *of_case, *of_result, cases.c.id, short).where(COUNTED)
        with self._database.reading() as connection:
            rows = connection.execution_options(yield_per=2000).execute(
                query.order_by(verdicts.c.position, verdicts.c.repeat)
            )
            for row in rows:
                position, unit, tags, variant, control, status, body, sets, review, name, case = row
                verdict = derive(Verdict(), status, body, sets, review)
                case = case or connection.scalar(long.filter_by(position=position))
                yield Judged(position, unit, tags, variant, bool(control), verdict, name, case)

    def planned(self) -> Iterator[PlannedCase]:
        """Every case in order, the uncounted controls included."""
        columns = [cases.c[name] for name in PlannedCase._fields]
        query = sa.select(*columns).filter_by(run_key=self._key).order_by(cases.c.position)
        for position, unit, *shared in self._rows(query):
            yield PlannedCase(position, unit, *map(intern, shared))

    def of_cases(self, run: Run, first: int, last: int) -> dict[int, Counts]:
        """How the repeats of each case in a range of positions ended."""
        counts: dict[int, Counts] = defaultdict(lambda: Counts(total=run.spec.repeats))
        among = verdicts.c.position.between(first, last)
        for status, position, number in self._tally(Outcomes(run), among, verdicts.c.position):
            add_to_counts(counts[position], status, "", number)
        return counts

    def evaluate_controls(self, run: Run) -> tuple[list[str], list[str]]:
        """The groups of controls that failed, and those that are undecided.

        A group holds once half of all its controls have passed.
        """
        groups = (cases.c.control_of, cases.c.rests_on)
        sizes = sa.select(*groups, sa.func.count()).filter_by(run_key=self._key).group_by(*groups)
        planned: Counter[str] = Counter()
        for control_of, rests_on, number in self._rows(sizes):
            planned[control_of or rests_on] += number * run.spec.repeats * bool(control_of)
        del planned[""]
        passed: Counter[str] = Counter()
        missed: Counter[str] = Counter()
        outcomes, is_control = Outcomes(run, per_result=True), cases.c.control_of != ""
        by = (cases.c.control_of, cases.c.position)
        for status, group, position, n in self._tally(outcomes, is_control, *by) if planned else ():
            # The error of an uncounted control shows nowhere else, so it waits for a resume.
            if status != AWAITING_CONTROLS and not (status == "error" and position < 0):
                (passed if status == "pass" else missed)[group] += n
        failed = {group for group, size in planned.items() if 2 * missed[group] > size}
        held = {group for group, size in planned.items() if 2 * passed[group] >= size > 0}
        return sorted(failed), sorted(planned.keys() - failed - held)

    def store_if_unchanged(self, as_read: Run, run: Run) -> None:
        """Saves later readers some work, so it needs no lock on the run, and may fail."""
        body = self._database.scalar(sa.select(runs.c.body).filter_by(key=self._key))
        if body and Run.FromString(body) == as_read:
            update = sa.update(runs).filter_by(key=self._key, body=body)
            with suppress(ServiceFailed):
                self._database.write(update.values(body=run.SerializeToString()))

    def _tally(
        self, outcomes: Outcomes, where: sa.ColumnElement[bool], *columns: sa.ColumnElement[Any]
    ) -> Iterator[Any]:
        rows = outcomes.select(self._key, outcomes.status.label("status"), *columns)
        groups = rows.where(where).subquery().c
        return self._rows(sa.select(*groups, sa.func.count()).group_by(*groups))

    def _rows(self, query: Query) -> Iterator[Any]:
        with self._database.reading() as connection:
            yield from connection.execute(query)
