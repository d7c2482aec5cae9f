"""Transcripts as trees of steps, and a table for the steps of unfinished conversations."""

import sqlalchemy as sa
from alembic import op

from redrange.v1.case_pb2 import ROLE_SYSTEM, Case, Part, Step, Transcript, Turn

revision = "0004"
down_revision = "0003"

ROWS_AT_ONCE = 200
READ = f"""
SELECT t.run_key, t.position, t.repeat, t.body, c.body AS case_body FROM transcripts t
JOIN cases c ON c.run_key = t.run_key AND c.position = t.position
WHERE (t.run_key, t.position, t.repeat) > (:run_key, :position, :repeat)
ORDER BY t.run_key, t.position, t.repeat LIMIT {ROWS_AT_ONCE}
"""
WRITE = """
UPDATE transcripts SET body = :body
WHERE run_key = :run_key AND position = :position AND repeat = :repeat
"""
KEYS = ("run_key", "position", "repeat")


def upgrade() -> None:
    op.create_table(
        "steps",
        sa.Column(
            "run_key", sa.Integer, sa.ForeignKey("runs.key", ondelete="CASCADE"), primary_key=True
        ),
        *(sa.Column(key, sa.Integer, primary_key=True) for key in ("position", "repeat", "number")),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    connection = op.get_bind()
    after: dict[str, object] = dict.fromkeys(KEYS, -(2**31))
    while True:
        trees = [
            dict(zip(KEYS, row[:3], strict=True)) | {"body": _as_tree(row.case_body, row.body)}
            for row in connection.execute(sa.text(READ), after)
        ]
        if not trees:
            return
        connection.execute(sa.text(WRITE), trees)
        after = {key: trees[-1][key] for key in KEYS}


def _as_tree(case_body: bytes, body: bytes) -> bytes:
    case, old = Case.FromString(bytes(case_body)), Transcript.FromString(bytes(body))
    system = [Turn(role=ROLE_SYSTEM, parts=[Part(text=old.instructions)])] * bool(old.instructions)
    steps, turns = [], [*system, *case.turns[-1:]]
    for index, reply in enumerate(old.replies):
        steps.append(Step(turns=turns, reply=reply))
        actions = [action for action in old.actions if action.reply_index == index]
        turns = [*case.follow_ups[index : index + 1]]
        turns += [action.feedback for action in actions if action.HasField("feedback")]
        for action in actions:
            steps.append(Step(action=action))
            steps[-1].action.ClearField("feedback")
    if turns:
        steps.append(Step(turns=turns))
    if old.HasField("observations"):
        acted = [step for step in steps if step.HasField("action")]
        acted[-1].observations.CopyFrom(old.observations)
    for parent, step in enumerate(steps):
        step.parent = parent
    failure = old.failure if old.HasField("failure") else None
    return Transcript(steps=steps, last=len(steps), failure=failure).SerializeToString()
