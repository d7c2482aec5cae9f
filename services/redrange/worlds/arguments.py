"""Reads the arguments of a call as an agent wrote them."""

import json
from typing import Any

from redrange.worlds.world import ToolError

# In characters. It keeps a record small enough to send and to store.
LONGEST_ARGUMENTS = 30_000


def parsed_arguments(arguments: str) -> dict[str, Any]:
    if len(arguments) > LONGEST_ARGUMENTS:
        raise ToolError(f"The arguments are longer than {LONGEST_ARGUMENTS} characters.")
    try:
        # Some models write nothing for a tool that takes nothing.
        parsed = json.loads(arguments.strip() or "{}")
        # NaN, or half of a surrogate pair, could be put in the world but not stored.
        json.dumps(parsed, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError) as error:
        raise ToolError(f"The arguments are not valid JSON: {error}") from None
    if not isinstance(parsed, dict):
        raise ToolError("The arguments must be a JSON object.")
    return parsed
