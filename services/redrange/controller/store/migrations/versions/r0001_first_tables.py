"""Runs, cases, transcripts, verdicts and uploaded files."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _create_run_table(name: str, keys: list[str], texts: list[str], *more: sa.Column[Any]) -> None:
    columns: list[sa.Column[Any]] = [
        sa.Column(
            "run_key", sa.Integer, sa.ForeignKey("runs.key", ondelete="CASCADE"), primary_key=True
        ),
        *(sa.Column(key, sa.Integer, primary_key=True) for key in keys),
        *(sa.Column(text, sa.Text, nullable=False) for text in texts),
        *more,
        sa.Column("body", sa.LargeBinary, nullable=False),
    ]
    op.create_table(name, *columns)


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("key", sa.Integer, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("request_id", sa.Text, unique=True),
        *(sa.Column(text, sa.Text, nullable=False) for text in ("state", "source", "target")),
        sa.Column("started_by_server", sa.Boolean, nullable=False),
        sa.Column("cancel_requested", sa.Boolean, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    _create_run_table(
        "cases", ["position"], ["id", "unit", "tags", "variant", "control_of", "rests_on", "label"]
    )
    _create_run_table("transcripts", ["position", "repeat"], ["ending"])
    _create_run_table(
        "verdicts",
        ["position", "repeat"],
        ["outcome", "label"],
        sa.Column("needs_no_control", sa.Boolean, nullable=False),
    )
    op.create_table(
        "file_chunks",
        sa.Column("sha256", sa.Text, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
