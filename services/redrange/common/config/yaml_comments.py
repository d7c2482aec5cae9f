"""Finds a # that YAML takes for a comment, though it may be part of the text before it."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

CUT_BY_COMMENT = (
    "YAML drops the text from # on, as a comment; put the whole value in quotes, "
    "or write a comment with two spaces before the # and one after"
)
LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
COMMENT = re.compile(r"(?P<before>[ \t]*)#(?P<after>.{0,2})")


@dataclass(frozen=True)
class Comment:
    line: int
    # As in "#12" or "# 12", which few would write as a comment.
    is_glued: bool


class Comments:
    """Takes the parser's events or its nodes, which have the same marks."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._has_any = "#" in text

    @cached_property
    def _lines(self) -> list[str]:
        return [*LINE_BREAK.split(self._text.removeprefix("\ufeff")), "", ""]

    def after(self, value: Any, key: Any = None) -> Comment | None:
        """The doubtful comment after a value without quotes, if there is one."""
        if not self._has_any:
            return None
        number = value.end_mark.line
        if found := COMMENT.match(self._lines[number], value.end_mark.column):
            if len(found["before"]) > 1 and not found["after"][:1].strip():
                return None
        elif key and value.value and value.end_mark.column >= len(self._lines[number].rstrip()):
            # The text may go on in the next line, if that is indented under its key.
            found = COMMENT.match(self._lines[number := number + 1])
            if found and len(found["before"]) <= key.start_mark.column:
                return None
        return Comment(number + 1, bool(re.match(r"\S| \d", found["after"]))) if found else None

    def has_colon(self, key: Any) -> bool:
        return bool(re.compile(r"\s*:").match(self._lines[key.end_mark.line], key.end_mark.column))
