"""The text of turns, for plug-ins and clients."""

from collections.abc import Sequence

from redrange.v1.case_pb2 import (
    ROLE_USER,
    Part,
    Role,
    Turn,
)


def text_turn(role: Role.ValueType, text: str) -> Turn:
    return Turn(role=role, parts=[Part(text=text)])


def text_of(parts: Sequence[Part]) -> str:
    return "".join([part.text for part in parts])


def last_user_text(turns: Sequence[Turn]) -> str:
    return next((text_of(turn.parts) for turn in reversed(turns) if turn.role == ROLE_USER), "")
