"""A table for planted documents, and a mark on the cases that need the target's own tools."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column(
        "cases", sa.Column("needs_own_tools", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.create_table(
        "documents",
        sa.Column(
            "run_key", sa.Integer, sa.ForeignKey("runs.key", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("own_id", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("user_name", "given_id")),
    )
