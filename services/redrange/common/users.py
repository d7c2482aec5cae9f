"""Which test account says each turn."""

from collections.abc import Sequence

from redrange.v1.case_pb2 import ROLE_SYSTEM, Turn
from redrange.v1.target_pb2 import Target


def first_user(target: Target) -> str:
    return target.users[0].name if target.users else ""


def acting_users(turns: Sequence[Turn], first: str) -> list[str]:
    """One for each turn. A turn that names nobody is by the user of the turn before."""
    user = first
    return [user := turn.user or user for turn in turns]


def latest_conversation(turns: Sequence[Turn], users: Sequence[str]) -> list[Turn]:
    """The system prompt, and the turns since the user last changed."""
    start = max((n for n, user in enumerate(users, 1) if user != users[-1]), default=0)
    return [turn for n, turn in enumerate(turns) if n >= start or turn.role == ROLE_SYSTEM]
