"""Draws a random sample of a run's results in SQL, so that the rest are never read."""

from collections.abc import Sequence

import sqlalchemy as sa

from redrange.controller.store.database import Database
from redrange.controller.store.outcomes import Outcomes
from redrange.controller.store.schema import cases, joins, transcripts, verdicts

# Modulo this prime, multiplying and cubing both map distinct numbers to distinct numbers.
PRIME = 2_147_483_579
MULTIPLIER = 1_327_217_885


def sampled(
    database: Database,
    run_key: int,
    outcomes: Outcomes,
    repeats: int,
    where: sa.ColumnElement[bool],
    size: int,
    first: Sequence[str],
) -> sa.ColumnElement[bool]:
    """Narrows `where` to `size` results, with those of the cases in `first` before any other."""
    number = sa.cast(cases.c.position, sa.BigInteger) * repeats + transcripts.c.repeat
    spread = (number + 1) * MULTIPLIER % PRIME
    rank = spread * spread % PRIME * spread % PRIME
    if first:
        rank -= sa.case((cases.c.id.in_(list(first)), PRIME), else_=0)
    ranks = outcomes.with_annotations(
        sa.select(rank)
        .join_from(cases, transcripts, joins(cases, transcripts))
        .join(verdicts, joins(transcripts, verdicts))
        .where(cases.c.run_key == run_key, cases.c.position >= 0, where)
    )
    last = database.scalar(ranks.order_by(rank).offset(size - 1).limit(1))
    return where if last is None else where & (rank <= last)
