"""Finds the rows in the lists and objects of JSON and YAML."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from redrange.common.file_limits import over_the_limit
from redrange.questions.files.columns.names import column_for
from redrange.questions.files.rows import (
    TOO_DEEP,
    Reading,
    Row,
    RowError,
    column_names,
    is_too_deep,
)

MOST_SHARED_BYTES = 256 << 20


class RepeatingObject(dict[str, Any]):
    """Remembers a repeated key, which a plain dict would silently lose."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.names = [name for name, _ in pairs]


def cases_in(
    content: Any, reading: Reading, aliased: Collection[str] = ()
) -> tuple[list[Any], dict[str, Any]]:
    """The cases, and what stands beside them. An object is one case, or holds the list.

    The values of `aliased` keys are there for the cases that refer to them, and not for all.
    """
    if not isinstance(content, dict) or reading.is_header(content):
        return content if isinstance(content, list) else [content], {}
    names = dict(zip(content, column_names(_names(content), 1), strict=True))
    lists = [key for key in content if isinstance(content[key], list) and not column_for(key)]
    lists = [key for key in lists if any(isinstance(i, dict) for i in content[key])] or lists
    if len(lists) != 1:
        raise ValueError("expected a list of cases, or an object that holds one such list")
    shared = {names[key]: content[key] for key in content if key not in (*lists, *aliased)}
    if is_too_deep(shared):
        raise ValueError(TOO_DEEP)
    if len(json.dumps(shared)) * len(content[lists[0]]) > MOST_SHARED_BYTES:
        raise ValueError(
            f"what stands beside the list of cases is {over_the_limit(MOST_SHARED_BYTES)} once "
            "each case has it; split the file"
        )
    return content[lists[0]], shared


class ObjectRows:
    """Makes rows of objects, which nearly always have the names of the one before."""

    def __init__(self, counted_in: str = "row") -> None:
        self._counted_in = counted_in
        self._names: Sequence[str] = []
        self._columns: list[str] = []

    def row(self, number: int, value: Any, shared: dict[str, Any] | None = None) -> Row:
        if not isinstance(value, dict):
            problem = 'a case is an object, such as {"prompt": "..."}'
            raise RowError(number, problem, self._counted_in)
        if (names := _names(value)) != self._names:
            self._names, self._columns = names, column_names(names, number, self._counted_in)
        if is_too_deep(value):
            raise RowError(number, TOO_DEEP, self._counted_in)
        _require_single_keys(value, number)
        values = dict(zip(self._columns, value.values(), strict=True))
        return Row(number, values, False, self._counted_in, shared)


def _require_single_keys(value: Any, number: int) -> None:
    if isinstance(value, RepeatingObject):
        column_names(value.names, number)
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, (dict, list)):
            _require_single_keys(item, number)


def _names(value: dict[str, Any]) -> list[str]:
    return value.names if isinstance(value, RepeatingObject) else list(value)
