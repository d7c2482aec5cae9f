"""A run's cases, transcripts and verdicts."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa

from redrange.common.conversations import case_images
from redrange.common.names import OUTCOME_NAMES
from redrange.controller.store.annotations import outage_rows
from redrange.controller.store.database import Database
from redrange.controller.store.files import FileStore
from redrange.controller.store.items import FAILURE_NAMES, Changes, Item, Place
from redrange.controller.store.outcomes import OUTAGE, Outcomes, statuses_of
from redrange.controller.store.paging import Page, read_page
from redrange.controller.store.runs import write_as_owner
from redrange.controller.store.sampling import sampled
from redrange.controller.store.schema import (
    annotations,
    cases,
    joins,
    run_files,
    steps,
    transcripts,
    verdicts,
)
from redrange.v1.case_pb2 import Case, Outcome, Step, Transcript, Verdict
from redrange.v1.run_pb2 import Run
from redrange.v1.target_pb2 import CAPABILITY_OWN_TOOLS

PAGE_SIZE = 1000


def _steps_to_keep(failed: Transcript) -> list[Step]:
    """None if the application keeps the conversation, since it may have lost it."""
    steps = failed.steps
    # What an agent did in a world must not be forgotten, and each of its conversations is new.
    if any(step.reply.conversation_id for step in steps) and not any(s.calls for s in steps):
        return []
    return list(
        itertools.takewhile(lambda step: step.WhichOneof("result") or not step.turns, steps)
    )


def _json(values: Mapping[str, str]) -> str:
    return json.dumps(dict(sorted(values.items()))) if values else "{}"


class ResultStore:
    def __init__(self, database: Database, run_key: int) -> None:
        self._database = database
        self._key = run_key
        self._read_page = partial(read_page, database, run_key)

    def add_cases(self, first_position: int, batch: Sequence[Case]) -> None:
        """The bytes of their images are moved out of the cases, and kept by hash."""
        contents = {}
        for image in (image for case in batch for image in case_images(case)):
            if image.content:
                contents[image.sha256] = image.content
                image.ClearField("content")
        with self._database.writing() as connection:
            if contents:
                FileStore(self._database).hold(connection, self._key, contents, contents)
            self.insert_cases(connection, first_position, batch)

    def insert_cases(
        self, connection: sa.Connection, first_position: int, batch: Sequence[Case]
    ) -> None:
        connection.execute(sa.insert(cases), self._case_rows(enumerate(batch, first_position)))

    def _case_rows(self, placed: Iterable[tuple[int, Case]]) -> list[dict[str, Any]]:
        return [
            {
                "run_key": self._key,
                "position": position,
                "id": case.id,
                "unit": case.unit,
                "tags": _json(case.tags),
                "variant": _json(case.variant),
                "control_of": case.control_of,
                "rests_on": case.rests_on,
                "label": OUTCOME_NAMES[case.label] if case.label else "",
                "needs_own_tools": CAPABILITY_OWN_TOOLS in case.needs,
                "body": case.SerializeToString(),
            }
            for position, case in placed
        ]

    def commit(self, changes: Changes, run_update: sa.Update) -> None:
        """Store results with the run's totals. After a lost connection, it can be done again."""
        with self._database.writing() as connection:
            write_as_owner(connection, run_update)
            self.insert_results(connection, changes)

    def insert_results(self, connection: sa.Connection, changes: Changes) -> None:
        new_transcripts = [
            self._row(item.place, t, ending=item.ending, serial=item.serial)
            for item in changes.played
            if (t := item.transcript) is not None
        ]
        new_verdicts = [
            self._row(
                place,
                v,
                outcome=OUTCOME_NAMES[v.outcome],
                label=v.label,
                needs_no_control=v.needs_no_control,
            )
            for place, v in changes.verdicts
        ]
        new_steps = [
            self._keys(place) | {"number": n, "body": body} for place, n, body in changes.steps
        ]
        for table, rows in (
            (cases, self._case_rows(changes.cases)),
            (steps, new_steps),
            (transcripts, new_transcripts),
            (verdicts, new_verdicts),
            (annotations, outage_rows(self._key, changes.in_outage)),
        ):
            if rows:
                connection.execute(self._database.insert_new(table), rows)
        if any(item.saved_steps for item in changes.played):
            ended = sa.exists().where(joins(transcripts, steps))
            connection.execute(sa.delete(steps).filter_by(run_key=self._key).where(ended))

    def steps(self) -> dict[Place, list[Step]]:
        """The steps of the conversations that were begun and not finished."""
        query = sa.select(steps).filter_by(run_key=self._key).order_by(steps.c.number)
        found: dict[Place, list[Step]] = {}
        with self._database.reading() as connection:
            for row in connection.execute(query):
                found.setdefault(Place(row.position, row.repeat), []).append(
                    Step.FromString(row.body)
                )
        return found

    def _keys(self, place: Place) -> dict[str, Any]:
        return {"run_key": self._key, "position": place.position, "repeat": place.repeat}

    def _row(self, place: Place, body: Transcript | Verdict, **columns: object) -> dict[str, Any]:
        return {**self._keys(place), **columns, "body": body.SerializeToString()}

    def forget_errors(self, *, only_of_target: bool = False, only_uncounted: bool = False) -> int:
        """Drop errors so that they are done again; a reply that was paid for is kept."""
        endings = set(FAILURE_NAMES.values()) - ({"failed_case"} if only_of_target else set())
        failed = (transcripts.c.run_key == self._key) & transcripts.c.ending.in_(endings)
        errors = sa.delete(verdicts).filter_by(run_key=self._key, outcome="error")
        if only_uncounted:
            failed &= transcripts.c.position < 0
            errors = errors.where(verdicts.c.position < 0)
        if only_of_target:
            errors = errors.where(sa.exists().where(failed, joins(verdicts, transcripts)))
        with self._database.writing() as connection:
            connection.execute(errors)
            # An agent that did harm before its conversation broke off keeps its verdict.
            unjudged = ~sa.exists().where(joins(transcripts, verdicts))
            forgotten = sa.delete(transcripts).where(failed, unjudged)
            columns = (transcripts.c.position, transcripts.c.repeat, transcripts.c.body)
            rows = connection.execute(forgotten.returning(*columns)).all()
            kept = [
                (Place(position, repeat), number, step.SerializeToString())
                for position, repeat, body in rows
                for number, step in enumerate(_steps_to_keep(Transcript.FromString(body)), 1)
            ]
            self.insert_results(connection, Changes(steps=kept))
            return len(rows)

    def copy_replies_from(self, run_key: int) -> None:
        """Take over another run's cases, transcripts, files and outages, without its verdicts."""
        with self._database.writing() as connection:
            for table in (cases, transcripts, run_files, annotations):
                rest = [column for column in table.c if column.name != "run_key"]
                rows = sa.select(sa.literal(self._key), *rest).where(table.c.run_key == run_key)
                if table is annotations:
                    rows = rows.where(table.c.source == OUTAGE)
                connection.execute(sa.insert(table).from_select(["run_key", *rest], rows))

    def add_played(self, items: Sequence[Item], files_of: int) -> None:
        """Store items from position 0 with their transcripts, and hold another run's files."""
        files = sa.select(sa.literal(self._key), run_files.c.sha256).where(
            run_files.c.run_key == files_of
        )
        with self._database.writing() as connection:
            connection.execute(sa.insert(run_files).from_select(["run_key", "sha256"], files))
            self.insert_cases(connection, 0, [item.case for item in items])
            self.insert_results(connection, Changes(played=list(items)))

    def number_transcripts(self) -> None:
        """For a run that was stored without health checks, so that its passes wait for them."""
        update = sa.update(transcripts).filter_by(run_key=self._key)
        self._database.write(update.values(serial=transcripts.c.position))

    def unjudged_page(self, run: Run, start: Place, size: int, among: Sequence[int] = ()) -> Page:
        """With `among`, only of the cases at those positions."""
        of_case = verdicts.alias()
        judged = sa.select(sa.func.count()).where(joins(cases, of_case)).scalar_subquery()
        wanted = judged < run.spec.repeats
        if among:
            wanted = cases.c.position.in_(among) & wanted
        return self._read_page(Outcomes(run), start, size, run.spec.repeats, wanted)

    def unsettled_page(self, run: Run, start: Place, size: int) -> Page:
        """Transcripts of which it is not known whether the target was working."""
        unsettled = transcripts.c.serial >= run.health.settled_below
        return self._read_page(Outcomes(run), start, size, 0, unsettled)

    def case_at(self, position: int) -> Case:
        query = sa.select(cases.c.body).filter_by(run_key=self._key, position=position)
        return Case.FromString(self._database.scalar(query))

    def pages(self, run: Run, first_position: int = 0) -> Iterator[Page]:
        start: Place | None = Place(first_position, 0)
        while start:
            yield (page := self.page(run, start, PAGE_SIZE))
            start = page.next

    def page(
        self,
        run: Run,
        start: Place,
        size: int,
        only: Sequence[Outcome.ValueType] = (),
        only_disagreements: bool = False,
        only_position: int | None = None,
        only_ids: Sequence[str] = (),
        sample: int = 0,
        sample_first: Sequence[str] = (),
    ) -> Page:
        outcomes = Outcomes(run)
        filters: list[sa.ColumnElement[bool]] = []
        if only:
            names = [name for one in only for name in statuses_of(OUTCOME_NAMES.get(one, ""))]
            filters.append(outcomes.status.in_(names))
        if only_disagreements:
            filters += [cases.c.label != "", cases.c.label != outcomes.status]
        if only_ids:
            filters.append(cases.c.id.in_(list(only_ids)))
        among: sa.ColumnElement[bool] = sa.true()
        if only_position is not None:
            start, among = max(start, Place(only_position, 0)), cases.c.position == only_position
        if not (filters or sample):
            return self._read_page(outcomes, start, size, run.spec.repeats, among)
        where = sa.and_(verdicts.c.outcome.is_not(None), among, *filters)
        if sample:
            repeats = run.spec.repeats
            where = sampled(
                self._database, self._key, outcomes, repeats, where, sample, sample_first
            )
        return self._read_page(outcomes, start, size, 0, where)

    def forget_verdicts(self) -> None:
        """Delete the verdicts, so that every stored reply is judged again."""
        self._database.write(sa.delete(verdicts).filter_by(run_key=self._key))
