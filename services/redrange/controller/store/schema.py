"""The tables. A `body` is the protobuf message; the columns beside it are for queries."""

from typing import Any

import sqlalchemy as sa

# The newest file in migrations/versions.
REVISION = "0006"

metadata = sa.MetaData()

# Alembic's own, as it would make it.
version = sa.Table(
    "alembic_version", metadata, sa.Column("version_num", sa.String(32), primary_key=True)
)


def _run_key() -> sa.Column[Any]:
    return sa.Column("run_key", sa.ForeignKey("runs.key", ondelete="CASCADE"), primary_key=True)


def _result_key() -> list[sa.Column[Any]]:
    place = [sa.Column(name, sa.Integer, primary_key=True) for name in ("position", "repeat")]
    return [_run_key(), *place]


runs = sa.Table(
    "runs",
    metadata,
    sa.Column("key", sa.Integer, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("request_id", sa.Text, unique=True),
    # "planning" until every case is stored; such a run is not listed.
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("target", sa.Text, nullable=False),
    sa.Column("started_by_server", sa.Boolean, nullable=False),
    sa.Column("cancel_requested", sa.Boolean, nullable=False),
    # Its counts and metrics are a cache of the rows below.
    sa.Column("body", sa.LargeBinary, nullable=False),
    sa.Column("owner", sa.Text, nullable=False, server_default=""),
    sa.Column("attempt", sa.Integer, nullable=False, server_default="0"),
    # The hash of an attack's latest one.
    sa.Column("checkpoint", sa.Text),
    # A key is never used twice, so it can name a lock.
    sqlite_autoincrement=True,
)

cases = sa.Table(
    "cases",
    metadata,
    _run_key(),
    # From 0. Controls that are in no count have negative positions.
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("unit", sa.Text, nullable=False),
    # JSON objects with sorted keys, so equal text means equal values.
    sa.Column("tags", sa.Text, nullable=False),
    sa.Column("variant", sa.Text, nullable=False),
    # Empty where they do not apply.
    *(sa.Column(name, sa.Text, nullable=False) for name in ("control_of", "rests_on", "label")),
    sa.Column("body", sa.LargeBinary, nullable=False),
    sa.Column("needs_own_tools", sa.Boolean, nullable=False, server_default=sa.false()),
)

transcripts = sa.Table(
    "transcripts",
    metadata,
    *_result_key(),
    # How the last reply ended, or "failed_" and the failure's scope.
    sa.Column("ending", sa.Text, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
    # Its number for HealthChecks.settled_below; null if a pass would show that the target works.
    sa.Column("serial", sa.BigInteger),
)

# The steps of conversations that are not finished. Then they move into the transcript.
steps = sa.Table(
    "steps",
    metadata,
    *_result_key(),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

verdicts = sa.Table(
    "verdicts",
    metadata,
    *_result_key(),
    # The judge's own. What users see is derived in outcomes.py.
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("label", sa.Text, nullable=False),
    sa.Column("needs_no_control", sa.Boolean, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

# What is recorded beside a verdict. Its body is a Verdict too; a review's is a Result.
annotations = sa.Table(
    "annotations",
    metadata,
    *_result_key(),
    # OUTAGE, SET or REVIEW, of outcomes.py.
    sa.Column("source", sa.Text, primary_key=True),
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

# A row is added before its document is planted, and deleted once that has been removed.
documents = sa.Table(
    "documents",
    metadata,
    _run_key(),
    sa.Column("own_id", sa.Text, primary_key=True),
    *(sa.Column(name, sa.Text, nullable=False) for name in ("user_name", "given_id")),
)

# Only ever appended to. They belong to no run, so they outlive the one that was reviewed.
reviews = sa.Table(
    "reviews",
    metadata,
    sa.Column("key", sa.Integer, primary_key=True),
    # The owner of the run that was reviewed, and the path of its `http:` target's file.
    sa.Column("owner", sa.Text, nullable=False, index=True),
    sa.Column("target_file", sa.Text, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

file_chunks = sa.Table(
    "file_chunks",
    metadata,
    sa.Column("sha256", sa.Text, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)


# Who sent each file, and when, in seconds since 1970.
uploads = sa.Table(
    "uploads",
    metadata,
    sa.Column("sha256", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("time", sa.BigInteger, nullable=False, index=True),
)

run_files = sa.Table(
    "run_files", metadata, _run_key(), sa.Column("sha256", sa.Text, primary_key=True, index=True)
)


def joins(left: sa.Table, right: sa.FromClause) -> sa.ColumnElement[bool]:
    """The condition that a row of `right` has the primary key of a row of `left`."""
    return sa.and_(*(column == right.c[column.name] for column in left.primary_key))
