"""Reads YAML from the parser's events, so that a limit is met before anything is built.

The library's C composer overflows the stack on deep nesting, and keeps no line with a value.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from redrange.common.config.yaml_comments import CUT_BY_COMMENT, Comments
from redrange.common.file_limits import over_the_limit
from redrange.common.transport import MAX_ITEM_BYTES
from redrange.questions.files.columns.values import Commented, Unquoted
from redrange.questions.files.objects import ObjectRows, cases_in
from redrange.questions.files.rows import MOST_NESTING, TOO_DEEP, Reading, Row, RowError
from redrange.questions.files.text import whole_text
from redrange.runtime.errors import quoted

LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
NULLS = {"", "~", "null", "Null", "NULL"}
UNQUOTED = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[-+]?[0-9]+)?|true|false", re.I | re.A)
PLAIN_TAGS = {
    None,
    *(f"tag:yaml.org,2002:{kind}" for kind in ("str", "int", "float", "bool", "seq", "map")),
}
# What aliases may stand for in all. Reading a value takes work too, so each counts for some bytes.
MOST_ALIASED_BYTES = 256 << 20
BYTES_A_VALUE = 16
IN_QUOTES = "put text that holds ': ' or starts with a sign in quotes"


class _Mapping(dict[str, Any]):
    __slots__ = ("line",)
    line: int


def read_yaml(path: Path, reading: Reading) -> Iterator[Row]:
    objects = ObjectRows("line")
    try:
        builder = _Builder(whole_text(path))
        for line, document in builder.documents():
            cases, shared = cases_in(document, reading, builder.aliased_keys)
            for case in cases:
                line = case.line if isinstance(case, _Mapping) else line
                if case is not None:
                    yield objects.row(line, case, shared)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise RowError(line, _explained(error.problem or ""), "line") from None
    except yaml.YAMLError as error:
        raise ValueError(f"not valid YAML: {str(error).splitlines()[0]}") from None


def _explained(problem: str) -> str:
    # The scanner looks ahead, and may meet a limit of its own first.
    if "nesting" in problem:
        return TOO_DEEP
    advice = "indent with spaces" if re.search(r"\btab\b|'\\t'", problem) else IN_QUOTES
    return f"not valid YAML: {problem}; {advice}"


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _fault(event: Any, problem: str) -> RowError:
    return RowError(_line(event), problem, "line")


class _Builder:
    def __init__(self, text: str) -> None:
        self._events: Iterator[Any] = yaml.parse(text, LOADER)
        # Each with its size once its own aliases are expanded.
        self._anchored: dict[str, tuple[Any, int]] = {}
        self._size = 0
        self._aliased = 0
        self._comments = Comments(text)
        # The key at the top of the document that is being read, and that of each anchor.
        self._top_key = ""
        self._top_keys: dict[str, str] = {}
        self.aliased_keys: set[str] = set()

    def documents(self) -> Iterator[tuple[int, Any]]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                self.aliased_keys = set()
                yield _line(event), self._value(event, 1)

    def _value(self, event: Any, depth: int, key: Any = None) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if event.tag not in PLAIN_TAGS:
            raise _fault(event, f"YAML reads {quoted(event.tag)} as a tag; {IN_QUOTES}")
        before = self._size
        self._size += BYTES_A_VALUE
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = self._scalar(event, key)
        elif depth > MOST_NESTING:
            raise _fault(event, TOO_DEEP)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until_end()]
        else:
            value = self._mapping(event, depth)
        if event.anchor:
            self._anchored[event.anchor] = value, self._size - before
            self._top_keys[event.anchor] = self._top_key
        return value

    def _scalar(self, event: Any, key: Any) -> str | None:
        if event.style:
            return str(event.value)
        if comment := self._comments.after(event, key):
            # Only the column can say whether anything is lost.
            value = Commented(event.value)
            value.problem = f"on line {comment.line}, {CUT_BY_COMMENT}"
            value.is_glued = comment.is_glued
            return value
        if event.tag != "tag:yaml.org,2002:str" and UNQUOTED.fullmatch(event.value):
            return Unquoted(event.value)
        return None if event.implicit[0] and event.value in NULLS else event.value

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchored:
            raise _fault(event, f"YAML reads *{event.anchor[:40]} as an alias; {IN_QUOTES}")
        value, size = self._anchored[event.anchor]
        self.aliased_keys.add(self._top_keys[event.anchor])
        self._size += size
        self._aliased += size
        if size > MAX_ITEM_BYTES:
            raise _fault(event, f"an alias expands to {over_the_limit(MAX_ITEM_BYTES)}")
        if self._aliased > MOST_ALIASED_BYTES:
            raise _fault(event, f"aliases expand to {over_the_limit(MOST_ALIASED_BYTES)}")
        return value

    def _mapping(self, start: Any, depth: int) -> _Mapping:
        mapping = _Mapping()
        mapping.line = _line(start)
        for event in self._until_end():
            if not isinstance(event, yaml.ScalarEvent):
                raise _fault(event, IN_QUOTES)
            if (key := event.value) in mapping:
                raise _fault(event, f"{quoted(key)} appears twice; is a - missing before it?")
            self._size += len(key)
            if depth == 1:
                self._top_key = key
            value = next(self._events)
            mapping[key] = self._value(value, depth + 1, event)
            # In {prompt: Hello, say it}, YAML makes a key with no value of "say it".
            if start.flow_style and mapping[key] is None and not self._comments.has_colon(event):
                raise _fault(
                    event, f"a comma cuts {quoted(key)} off the text before it; put it in quotes"
                )
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise _fault(start, "<< takes a mapping, or a list of them")
            for key, value in defaults.items():
                mapping.setdefault(key, value)
        return mapping
