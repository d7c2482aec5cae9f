"""Finds the calls of one tool in a reply."""

import re

from redrange.judge.check import TOOL_CALL, Answer


def calls_of(answer: Answer, tool: str) -> str:
    """The reply's tool calls from the first of this tool on; empty if it has none."""
    found = re.search(rf"^{re.escape(tool)} .*", answer.beside.get(TOOL_CALL, ""), re.M | re.S)
    return found[0] if found else ""
