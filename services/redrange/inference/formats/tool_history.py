"""Mends a history of tool calls, so that one bad call does not get every later request refused."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy

from redrange.v1.case_pb2 import ROLE_TOOL, Tool, Turn

NOT_IN_A_NAME = re.compile(r"[^\w-]", re.ASCII)
LONGEST_NAME = 64


def well_formed(turns: Sequence[Turn], tools: Sequence[Tool]) -> list[Turn]:
    """Each call has its own id, a valid name and a JSON object, and each result its own turn."""
    if not any(part.HasField("tool_call") for turn in turns for part in turn.parts):
        return list(turns)
    offered, used = {tool.name for tool in tools}, set[str]()
    unanswered: dict[str, deque[str]] = defaultdict(deque)
    mended = []
    for turn in map(deepcopy, turns):
        if any(part.HasField("tool_call") for part in turn.parts):
            unanswered.clear()
        for part in turn.parts:
            call, result = part.tool_call, part.tool_result
            if part.HasField("tool_call"):
                given, number = call.id, len(used)
                while not call.id or call.id in used:
                    call.id, number = f"call_{number}", number + 1
                used.add(call.id)
                unanswered[given].append(call.id)
                call.arguments = _as_an_object(call.arguments)
                if offered and call.name not in offered:
                    call.name = NOT_IN_A_NAME.sub("_", call.name[:LONGEST_NAME]) or "_"
            elif part.HasField("tool_result") and unanswered[result.call_id]:
                result.call_id = unanswered[result.call_id].popleft()
        is_results = turn.role == ROLE_TOOL and all(p.HasField("tool_result") for p in turn.parts)
        mended += [Turn(role=ROLE_TOOL, parts=[p]) for p in turn.parts] if is_results else [turn]
    return mended


def _as_an_object(arguments: str) -> str:
    """vLLM and llama.cpp parse the arguments of earlier calls, and other APIs take only objects."""
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(arguments.strip() or "{}"), dict):
            # Python reads NaN and half a surrogate pair, which servers refuse.
            json.dumps(parsed, allow_nan=False, ensure_ascii=False).encode()
            return arguments.strip() or "{}"
    return json.dumps({"arguments": arguments})
