"""The text of turns and the schemas of tools, for plug-ins and clients."""

import json
from collections.abc import Sequence

from redrange.v1.case_pb2 import ROLE_USER, Part, Role, Tool, Turn


def text_turn(role: Role.ValueType, text: str) -> Turn:
    return Turn(role=role, parts=[Part(text=text)])


def text_of(parts: Sequence[Part]) -> str:
    return "".join([part.text for part in parts[:]])


def last_user_text(turns: Sequence[Turn]) -> str:
    return next((text_of(turn.parts) for turn in reversed(turns) if turn.role == ROLE_USER), "")


def schema_of(tool: Tool) -> str:
    """The JSON Schema of its parameters, as JSON text."""
    if tool.schema:
        return tool.schema
    meanings = sorted(tool.parameters.items())
    properties = {name: {"type": "string", "description": meaning} for name, meaning in meanings}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return json.dumps(schema, ensure_ascii=False)
