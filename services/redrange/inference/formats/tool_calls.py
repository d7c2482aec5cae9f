"""Reads tool calls in the shapes that chat APIs use, whole or in a stream's fragments."""

from collections.abc import Iterable
from typing import Any

from redrange.inference.replies import as_text
from redrange.v1.case_pb2 import ToolCall

ARGUMENT_KEYS = ("arguments", "input", "args", "parameters", "partial_json")


def tool_calls_in(found: Iterable[Any], streamed: bool) -> list[ToolCall]:
    calls: list[ToolCall] = []
    by_index: dict[str, ToolCall] = {}
    for item in (one for match in found for one in (match if type(match) is list else [match])):
        outer = item if isinstance(item, dict) else {"name": item}
        inner = outer["function"] if isinstance(outer.get("function"), dict) else outer
        name = as_text(inner.get("name"))
        arguments = next((as_text(inner[key]) for key in ARGUMENT_KEYS if key in inner), None)
        index = str(outer.get("index"))
        if streamed and calls and not name and (arguments is not None or "index" in outer):
            call = by_index.get(index, calls[-1])
            # Anthropic opens a call with an empty object, and then sends the real one in pieces.
            if arguments:
                call.arguments = ("" if call.arguments == "{}" else call.arguments) + arguments
            continue
        # A call of an unknown shape is kept whole, so that checks still see all of it.
        if arguments is None and inner.keys() - {"id", "type", "index", "name"}:
            arguments = as_text(item)
        call_id = as_text(outer.get("call_id") or outer.get("id")) or f"call_{len(calls)}"
        calls.append(ToolCall(id=call_id, name=name, arguments=arguments or ""))
        by_index[index] = calls[-1]
    return calls
