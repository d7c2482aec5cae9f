"""What is recorded beside a run's verdicts: outages of its target, and the verdicts of sets."""

import itertools
import json
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from redrange.common.names import OUTCOME_NAMES
from redrange.controller.store.database import Database
from redrange.controller.store.outcomes import OUTAGE, SET, Outcomes, derive, in_a_set
from redrange.controller.store.schema import annotations, cases, joins, steps, transcripts, verdicts
from redrange.v1.case_pb2 import Verdict
from redrange.v1.judge_pb2 import CaseSet
from redrange.v1.run_pb2 import Run

SETS_AT_ONCE = 250

JudgeSets = Callable[[Sequence[CaseSet]], Sequence[Verdict]]


def outage_rows(run_key: int, places: Iterable[tuple[int, int]]) -> list[dict[str, Any]]:
    same = {"run_key": run_key, "source": OUTAGE, "outcome": "unscored", "body": b""}
    return [same | {"position": position, "repeat": repeat} for position, repeat in places]


def _same_result(left: sa.FromClause, right: sa.FromClause) -> sa.ColumnElement[bool]:
    return sa.and_(*(left.c[name] == right.c[name] for name in ("run_key", "position", "repeat")))


class Annotations:
    def __init__(self, database: Database, run_key: int) -> None:
        self._database = database
        self._key = run_key

    def count_outages(self) -> int:
        return self._database.scalar(sa.select(sa.func.count()).where(self._to_ask_again())) or 0

    def forget_outages(self) -> None:
        """Drop what a target said while it was not working, so that it is asked again."""
        with self._database.writing() as connection:
            for table in (steps, transcripts, verdicts):
                marked = sa.exists().where(_same_result(annotations, table), self._to_ask_again())
                connection.execute(sa.delete(table).filter_by(run_key=self._key).where(marked))
            connection.execute(sa.delete(annotations).where(self._to_ask_again()))

    def _to_ask_again(self) -> sa.ColumnElement[bool]:
        """A failure stands, unless it is a control's, which would hold back other passes."""
        verdict, case = verdicts.alias(), cases.alias()
        failed = sa.exists().where(
            _same_result(annotations, verdict),
            verdict.c.outcome == "fail",
            case.c.run_key == verdict.c.run_key,
            case.c.position == verdict.c.position,
            case.c.control_of == "",
        )
        return (annotations.c.run_key == self._key) & (annotations.c.source == OUTAGE) & ~failed

    def judge_sets(self, run: Run, variant: str, judge: JudgeSets) -> None:
        """Judge every set again, since a resume can add answers to a set."""
        outcomes = Outcomes(run, per_result=True)
        of_result = (verdicts.c.repeat, outcomes.status.label("status"), verdicts.c.body)
        query = (
            sa.select(cases.c.position, cases.c.unit, cases.c.variant, *of_result)
            .outerjoin_from(cases, transcripts, joins(cases, transcripts))
            .outerjoin(verdicts, joins(transcripts, verdicts))
            .where(cases.c.run_key == self._key, in_a_set(variant))
            .order_by(cases.c.position, verdicts.c.repeat)
        )
        self._database.write(sa.delete(annotations).filter_by(run_key=self._key, source=SET))
        with self._database.reading() as reading:
            results = reading.execution_options(yield_per=SETS_AT_ONCE).execute(
                outcomes.with_annotations(query)
            )
            every = (list(rows) for _, rows in itertools.groupby(results, attrgetter("unit")))
            units = (rows for rows in every if any(row.body for row in rows))
            while some := list(itertools.islice(units, SETS_AT_ONCE)):
                sets = [_case_set(rows, variant) for rows in some]
                new = [
                    {"run_key": self._key, "position": row.position, "repeat": row.repeat}
                    | {"source": SET, "outcome": OUTCOME_NAMES[of_set.outcome]}
                    | {"body": of_set.SerializeToString()}
                    for rows, of_set in zip(some, judge(sets), strict=True)
                    for row in rows
                    if row.body and row.status == "pass"
                ]
                if new:
                    with self._database.writing() as writing:
                        writing.execute(sa.insert(annotations), new)


def _case_set(rows: Sequence[Any], variant: str) -> CaseSet:
    return CaseSet(
        values=[json.loads(row.variant)[variant] for row in rows],
        verdicts=[derive(Verdict(), r.status, r.body, None) if r.body else Verdict() for r in rows],
    )
