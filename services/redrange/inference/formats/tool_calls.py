"""Reads tool calls in the shapes that chat APIs use, whole or in a stream's fragments."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from redrange.inference.replies import as_text
from redrange.v1.case_pb2 import ToolCall

NAME_KEYS = ("name", "tool", "tool_name", "toolName", "function")
ARGUMENT_KEYS = ("arguments", "input", "args", "parameters", "partial_json", "tool_input")
# Gemini may send a part that holds nothing else.
SIGNATURE_KEYS = {"thought", "thoughtSignature"}
LABEL_KEYS = {"id", "type", "index", *NAME_KEYS}
# A provider's own tools, and their results, have no name but their type.
BUILT_IN = re.compile(
    r"(?!function|tool|custom|mcp_call)(\w+(?=_call$)|\w+_(?:result|output|tools)$)"
)
CALL_REASONS = ("tool_calls", "tool_use", "function_call")


def tool_calls_in(found: Iterable[Any], streamed: bool) -> list[ToolCall]:
    calls: list[ToolCall] = []
    latest: dict[str, ToolCall] = {}
    for item in (one for match in found for one in (match if type(match) is list else [match])):
        outer = item if isinstance(item, dict) else {"name": item}
        if outer.keys() <= SIGNATURE_KEYS:
            continue
        piece, has_arguments = _read(outer)
        key = as_text(outer.get("index")) or piece.id
        call = latest.get(key)
        if not (call or piece.name or "index" in outer) and has_arguments and calls:
            call = calls[-1]
        if streamed and call and _continues(call, piece):
            call.name = piece.name if piece.name.startswith(call.name) else call.name + piece.name
            # Anthropic opens a call with an empty object, and then sends the real one in pieces.
            if piece.arguments:
                call.arguments = (
                    "" if call.arguments == "{}" else call.arguments
                ) + piece.arguments
            continue
        calls.append(piece)
        if key:
            latest[key] = piece
    for number, call in enumerate(calls):
        call.id = call.id or f"call_{number}"
    return calls


def lacks_a_call(calls: Sequence[ToolCall], finish_reason: str) -> bool:
    """Whether the reply may have called a tool that we cannot name."""
    return not all(call.name for call in calls) if calls else finish_reason in CALL_REASONS


def _read(outer: dict[str, Any]) -> tuple[ToolCall, bool]:
    """The call or fragment, and whether it has arguments under a key that we know."""
    kind = as_text(outer.get("type"))
    wrapped = (outer.get(key) for key in ("function", "custom", kind))
    inner = next((one for one in wrapped if isinstance(one, dict)), outer)
    name = next((inner[key] for key in NAME_KEYS if isinstance(inner.get(key), str)), "")
    if not name and (built_in := BUILT_IN.match(kind)):
        name = built_in[1]
    given = [as_text(inner[key]) for key in ARGUMENT_KEYS if key in inner]
    arguments = "".join(given)
    # A call of an unknown shape is kept whole, so that checks still see all of it.
    rest = [value for key, value in inner.items() if key not in LABEL_KEYS or type(value) is dict]
    if not given and any(rest):
        arguments = as_text(outer)
    call_id = as_text(outer.get("call_id") or outer.get("id"))
    return ToolCall(id=call_id, name=as_text(name), arguments=arguments), bool(given)


def _continues(call: ToolCall, piece: ToolCall) -> bool:
    """Some servers repeat the name in each fragment, and some give every call the same index."""
    if not (call.name and piece.name):
        return True
    if not call.arguments:
        return piece.id in ("", call.id)
    if piece.name != call.name:
        return False
    if call.arguments.rstrip().endswith("}"):
        with suppress(ValueError, RecursionError):
            json.loads(call.arguments)
            return not piece.arguments
    return True
