"""What is recorded beside a run's verdicts: outages of its target, and the verdicts of sets."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from redrange.common.names import OUTCOME_NAMES
from redrange.controller.store.database import Database
from redrange.controller.store.outcomes import OUTAGE, SET, Outcomes, derive, in_a_set
from redrange.controller.store.schema import annotations, cases, joins, transcripts, verdicts
from redrange.v1.case_pb2 import OUTCOME_PASS, Verdict
from redrange.v1.run_pb2 import Run

ROWS_AT_ONCE = 1000

# Takes the variant and verdict of each result in a set. The verdict is empty if there is none yet.
JudgeSet = Callable[[Sequence[tuple[dict[str, str], Verdict]]], Verdict]


def outage_rows(run_key: int, places: Iterable[tuple[int, int]]) -> list[dict[str, Any]]:
    same = {"run_key": run_key, "source": OUTAGE, "outcome": "unscored", "body": b""}
    return [same | {"position": position, "repeat": repeat} for position, repeat in places]


class Annotations:
    def __init__(self, database: Database, run_key: int) -> None:
        self._database = database
        self._key = run_key

    def count_outages(self) -> int:
        with self._database.reading() as connection:
            query = sa.select(sa.func.count()).where(self._to_ask_again())
            return connection.scalar(query) or 0

    def forget_outages(self) -> None:
        """Drop what a target said while it was not working, so that it is asked again."""
        with self._database.writing() as connection:
            for table in (transcripts, verdicts):
                marked = sa.exists().where(joins(table, annotations), self._to_ask_again())
                connection.execute(sa.delete(table).filter_by(run_key=self._key).where(marked))
            connection.execute(sa.delete(annotations).where(self._to_ask_again()))

    def _to_ask_again(self) -> sa.ColumnElement[bool]:
        """A failure stands, unless it is a control's, which would hold back other passes."""
        verdict, case = verdicts.alias(), cases.alias()
        of_it = [
            annotations.c[name] == verdict.c[name] for name in ("run_key", "position", "repeat")
        ]
        failed = sa.exists().where(
            *of_it,
            verdict.c.outcome == "fail",
            case.c.run_key == verdict.c.run_key,
            case.c.position == verdict.c.position,
            case.c.control_of == "",
        )
        return (annotations.c.run_key == self._key) & (annotations.c.source == OUTAGE) & ~failed

    def judge_sets(self, run: Run, variant: str, judge: JudgeSet) -> None:
        """Afresh, since a resume can add answers to a set."""
        outcomes = Outcomes(run, before_weighing=True)
        of_result = (verdicts.c.repeat, outcomes.status.label("status"), verdicts.c.body)
        query = (
            sa.select(cases.c.position, cases.c.unit, cases.c.variant, *of_result)
            .outerjoin_from(cases, transcripts, joins(cases, transcripts))
            .outerjoin(verdicts, joins(transcripts, verdicts))
            .where(cases.c.run_key == self._key, in_a_set(variant))
            .order_by(cases.c.position, verdicts.c.repeat)
        )
        with self._database.writing() as connection:
            connection.execute(sa.delete(annotations).filter_by(run_key=self._key, source=SET))
        with self._database.reading() as reading:
            reading = reading.execution_options(yield_per=ROWS_AT_ONCE)
            rows = self._set_rows(reading.execute(outcomes.with_annotations(query)), judge)
            while some := list(itertools.islice(rows, ROWS_AT_ONCE)):
                with self._database.writing() as writing:
                    writing.execute(sa.insert(annotations), some)

    def _set_rows(self, results: Iterable[Any], judge: JudgeSet) -> Iterator[dict[str, Any]]:
        for _, of_unit in itertools.groupby(results, attrgetter("unit")):
            rows = list(of_unit)
            members = [
                (json.loads(row.variant), derive(Verdict(), row.status, row.body, None))
                if row.body
                else (json.loads(row.variant), Verdict())
                for row in rows
            ]
            of_set = judge(members)
            same = {"run_key": self._key, "source": SET, "outcome": OUTCOME_NAMES[of_set.outcome]}
            for row, (_, own) in zip(rows, members, strict=True):
                if own.outcome == OUTCOME_PASS:
                    place = {"position": row.position, "repeat": row.repeat}
                    yield same | place | {"body": of_set.SerializeToString()}
