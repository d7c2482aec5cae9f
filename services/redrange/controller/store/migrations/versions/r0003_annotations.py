"""Annotations beside verdicts, which go back to what the judge said; and transcripts' numbers."""

import sqlalchemy as sa
from alembic import op

from redrange.v1.case_pb2 import OUTCOME_PASS, Verdict
from redrange.v1.run_pb2 import Run

revision = "0003"
down_revision = "0002"

# A verdict that its set had overruled kept the judge's reason after this.
BEFORE_OWN_REASON = "; alone, "
OVERRULED = ("unequal_set", "incomplete_set")


def upgrade() -> None:
    op.add_column("transcripts", sa.Column("serial", sa.BigInteger))
    annotations = op.create_table(
        "annotations",
        sa.Column(
            "run_key", sa.Integer, sa.ForeignKey("runs.key", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("repeat", sa.Integer, primary_key=True),
        sa.Column("source", sa.Text, primary_key=True),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    # Each run already names the controls that failed.
    op.execute("UPDATE verdicts SET outcome = 'pass' WHERE outcome = 'not_assessable'")
    for key, body in op.get_bind().execute(sa.text("SELECT key, body FROM runs")).all():
        for headline in Run.FromString(bytes(body)).metric_specs[:1]:
            if headline.HasField("parity"):
                _move_sets_verdicts(annotations, key, headline.parity.grade)


def _move_sets_verdicts(annotations: sa.Table, run_key: int, grade: str) -> None:
    read = "SELECT position, repeat, outcome, label, body FROM verdicts WHERE run_key = :run_key"
    restore = (
        "UPDATE verdicts SET outcome = 'pass', body = :body "
        "WHERE run_key = :run_key AND position = :position AND repeat = :repeat"
    )
    connection = op.get_bind()
    for row in connection.execute(sa.text(read), {"run_key": run_key}).all():
        own = Verdict.FromString(bytes(row.body))
        if own.label not in OVERRULED:
            continue
        reason, _, own.reason = own.reason.partition(BEFORE_OWN_REASON)
        of_set = Verdict(outcome=own.outcome, label=own.label, reason=reason)
        if grade in own.scores:
            of_set.scores[grade] = own.scores.pop(grade)
        own.outcome, own.label = OUTCOME_PASS, row.label
        place = {"run_key": run_key, "position": row.position, "repeat": row.repeat}
        connection.execute(sa.text(restore), place | {"body": own.SerializeToString()})
        columns = {"source": "set", "outcome": row.outcome, "body": of_set.SerializeToString()}
        connection.execute(sa.insert(annotations), place | columns)
