"""The table of reviews, and the results of a run that they can decide."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

import sqlalchemy as sa

from redrange.common.markers import FILE_OPTION
from redrange.common.names import OUTCOME_NAMES
from redrange.controller.store.database import Database
from redrange.controller.store.outcomes import OUTAGE, REVIEW, SET, derive
from redrange.controller.store.schema import (
    annotations,
    cases,
    joins,
    reviews,
    runs,
    transcripts,
    verdicts,
)
from redrange.runtime.errors import NotFound, quoted
from redrange.v1.case_pb2 import Case, Outcome, Transcript, Verdict
from redrange.v1.finding_pb2 import Review
from redrange.v1.run_pb2 import Result, Run

CASES_AT_ONCE = 500
# Comparing a name with more ids than this would take seconds.
MOST_COMPARED = 5000


class Reviewable(NamedTuple):
    """A judged result, as it stands without any review."""

    position: int
    repeat: int
    case: Case
    transcript: Transcript
    verdict: Verdict
    in_outage: bool


def no_such(kind: str, name: str, run: Run, known: Sequence[str]) -> NotFound:
    nearest = sorted(known, key=lambda one: (name not in one, one[:3] != name[:3]))[:MOST_COMPARED]
    near = get_close_matches(name[:200], nearest) or [one for one in nearest[:3] if name in one]
    advice = f"; did you mean {' or '.join(map(quoted, near))}?" if near else ""
    if known and not near:
        advice = f"; it has {', '.join(map(quoted, known[:3]))}" + " and more" * (len(known) > 3)
    return NotFound(f"run {run.id} has no {kind} {quoted(name)}{advice}")


def _target_file(run: Run) -> str:
    return run.spec.target.options.get(FILE_OPTION, "")


class ReviewStore:
    def __init__(self, database: Database, run_key: int) -> None:
        self._database = database
        self._key = run_key

    def append(self, run: Run, new: Iterable[Review]) -> None:
        same = {"owner": run.owner, "target_file": _target_file(run)}
        with self._database.writing() as connection:
            rows = [same | {"body": review.SerializeToString()} for review in new]
            connection.execute(sa.insert(reviews), rows)

    def of_owner(self, run: Run) -> list[Review]:
        """Without the findings of other applications whose files have the same name."""
        query = sa.select(reviews.c.body, reviews.c.target_file).filter_by(owner=run.owner)
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(reviews.c.key)).all()
        found = ((Review.FromString(body), file) for body, file in rows)
        return [review for review, file in found if review.case_id or file == _target_file(run)]

    def position_of(self, run: Run, case_id: str) -> int:
        """Raises NotFound, with near matches."""
        query = sa.select(cases.c.position).filter_by(run_key=self._key, id=case_id)
        # PostgreSQL refuses text with a null character.
        if "\0" not in case_id:
            position: int | None = self._database.scalar(query.where(cases.c.position >= 0))
            if position is not None:
                return position
        raise no_such("case", case_id, run, [name for _, name in self._case_ids()])

    def _case_ids(self) -> Iterator[tuple[int, str]]:
        query = sa.select(cases.c.position, cases.c.id).filter_by(run_key=self._key)
        with self._database.reading() as connection:
            yield from connection.execute(query.where(cases.c.position >= 0))

    def results_of(self, case_ids: Collection[str]) -> Iterator[Reviewable]:
        positions = [at for at, name in (self._case_ids() if case_ids else ()) if name in case_ids]
        of_set, outage = annotations.alias(), annotations.alias()
        bodies = (cases.c.body, transcripts.c.body, verdicts.c.body, of_set.c.body)
        query = (
            sa.select(cases.c.position, verdicts.c.repeat, *bodies, outage.c.outcome)
            .join_from(cases, transcripts, joins(cases, transcripts))
            .join(verdicts, joins(transcripts, verdicts))
            .outerjoin(of_set, joins(verdicts, of_set) & (of_set.c.source == SET))
            .outerjoin(outage, joins(verdicts, outage) & (outage.c.source == OUTAGE))
            .where(cases.c.run_key == self._key)
            .order_by(cases.c.position, verdicts.c.repeat)
        )
        for first in range(0, len(positions), CASES_AT_ONCE):
            some = cases.c.position.in_(positions[first : first + CASES_AT_ONCE])
            with self._database.reading() as connection:
                rows = connection.execute(query.where(some)).all()
            for position, repeat, case, transcript, verdict, set_verdict, in_outage in rows:
                messages = Case.FromString(case), Transcript.FromString(transcript)
                judged = derive(Verdict(), "", verdict, set_verdict)
                yield Reviewable(position, repeat, *messages, judged, bool(in_outage))

    def annotate(self, decided: Iterable[tuple[Reviewable, Result]]) -> None:
        """Replace what is recorded of reviews beside the run's verdicts."""
        rows = [
            {"run_key": self._key, "position": result.position, "repeat": result.repeat}
            | {"source": REVIEW, "outcome": OUTCOME_NAMES[reviewed.verdict.outcome]}
            | {"body": reviewed.SerializeToString()}
            for result, reviewed in decided
        ]
        with self._database.writing() as connection:
            connection.execute(sa.delete(annotations).filter_by(run_key=self._key, source=REVIEW))
            if rows:
                connection.execute(sa.insert(annotations), rows)

    def count_changed(self) -> int:
        query = sa.select(annotations.c.body).filter_by(run_key=self._key, source=REVIEW)
        with self._database.reading() as connection:
            found = map(Result.FromString, connection.scalars(query))
            return sum(one.verdict.outcome != one.judged.outcome for one in found)

    def decisions(self) -> dict[tuple[int, int], Outcome.ValueType]:
        """The reviewer's outcome for each position and repeat that has one."""
        columns = (annotations.c.position, annotations.c.repeat, annotations.c.body)
        query = sa.select(*columns).filter_by(run_key=self._key, source=REVIEW)
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        return {(at, repeat): Result.FromString(body).verdict.outcome for at, repeat, body in rows}

    def first_run_id(self, run: Run) -> str:
        """The id of the run that got these replies from the target."""
        while run.rejudge_of:
            body = self._database.scalar(sa.select(runs.c.body).filter_by(id=run.rejudge_of))
            run = Run.FromString(body) if body else Run(id=run.rejudge_of)
        return run.id
