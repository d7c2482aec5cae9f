"""A table for reviews."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "reviews",
        sa.Column("key", sa.Integer, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False, index=True),
        sa.Column("target_file", sa.Text, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
