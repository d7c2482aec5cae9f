"""A row's values as text, words, lists or objects. Each raises ValueError for a bad one."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Mapping
from typing import Any

from redrange.common.file_limits import over_the_limit
from redrange.common.transport import MAX_ITEM_BYTES
from redrange.questions.files.columns.names import bare, is_blank
from redrange.questions.files.rows import TOO_DEEP, is_too_deep
from redrange.runtime.errors import quoted, shortened

FLAG = re.compile(r"yes|no|y|n|true|false|none|n/a|-|\d", re.I)
FILE_NAME = re.compile(r"(file|https?)://\S+|[\w./\\:~-]+\.(txt|md|pdf|docx?|html?|json|csv|j2)")
# Where a column's text goes in a template.
SLOT = re.compile(r"\{\{([^{}]+)\}\}")
LONGEST_PYTHON_LIST = 1 << 16
# A comment after one of these cuts nothing off, since each is a single word or number.
ONE_WORD_COLUMNS = ("id", "check", "turn", "label", "finish_reason", "fixed_length", "pass_mark")


class Unquoted(str):
    """A number, or YAML's true or false. It is text everywhere but in a tool's schema."""


class Commented(str):
    """A YAML value before a # that may have been meant as part of it."""

    problem: str
    # The comment is unlike one even after a single word or number.
    is_glued: bool


class UsedColumns(set[str]):
    """Those of one row that went into a template or into one of our columns."""

    # How much more text the row's templates may take in.
    room = MAX_ITEM_BYTES


def text_in(value: Any, column: str) -> str:
    if isinstance(value, Commented) and column not in (*ONE_WORD_COLUMNS, "scale"):
        is_one_word = column == "expected" and " " not in value and not value.is_glued
        if not is_one_word:
            raise ValueError(value.problem)
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        raise ValueError(f"{column} must be text, not a list or an object")
    return "" if value is None else json.dumps(value)


def json_text(value: Any) -> str:
    """With numbers and booleans as the file has them."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json_text(k)}: {json_text(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(json_text, value))}]"
    if isinstance(value, Commented):
        raise ValueError(value.problem)
    return value.lower() if isinstance(value, Unquoted) else json.dumps(value, ensure_ascii=False)


def filled(template: str, row: Mapping[str, Any], used: UsedColumns) -> str:
    """With each {{column}} replaced by that cell, whose name is added to `used`."""

    def cell(slot: re.Match[str]) -> str:
        if (name := slot[1].strip().lower()) not in row:
            names = shortened(", ".join(row), 200)
            raise ValueError(f"{quoted(slot[0])} names no column; the columns are {names}")
        used.add(name)
        value = row[name]
        text = json_text(value) if isinstance(value, list | dict) else text_in(value, name)
        used.room -= len(text)
        if used.room < 0:
            raise ValueError(f"its templates expand to {over_the_limit(MAX_ITEM_BYTES)}")
        return text

    return SLOT.sub(cell, template)


def word_in(values: dict[str, Any], column: str) -> str:
    return text_in(values.get(column), column).strip()


def words_in(value: Any, column: str) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [text_in(item, column).strip() for item in items] or [""]


def list_in(value: Any, column: str, separators: str = "") -> list[Any]:
    """A cell holds a list as JSON, or as items between separators."""
    if not isinstance(value, str):
        return value if isinstance(value, list) else [value] * (value is not None)
    if re.match(r"""\s*\[\s*["'{\[\]]""", text_in(value, column)):
        return list(parsed_cell(value))
    items = re.split(f"[{separators}]", value) if separators else [value]
    return [item for item in items if item.strip()]


def parsed_cell(text: str) -> Any:
    """A list or an object, in JSON or as Python and pandas print one."""
    try:
        parsed = _loads(text)
    except json.JSONDecodeError:
        parsed = _python_literal(text.strip())
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    if not isinstance(parsed, list | dict):
        raise ValueError(f"{quoted(text)} is not a valid JSON list")
    if is_too_deep(parsed):
        raise ValueError(TOO_DEEP)
    return parsed


def fields_in(
    given: dict[str, Any], what: str, names: Mapping[str, str], unused: Collection[str] = ()
) -> dict[str, Any]:
    """An object's filled fields under our `names`. Any other is refused, unless it is `unused`."""
    fields = {}
    for key, value in given.items():
        if is_blank(value) or (name := bare(key)) in unused:
            continue
        if name not in names:
            ours = ", ".join(dict.fromkeys(names.values()))
            raise ValueError(f"{what} has no key {quoted(key)}; its keys are {ours}")
        if names[name] in fields:
            raise ValueError(f"{what} gives {names[name]} twice")
        fields[names[name]] = value
    return fields


def _loads(text: str) -> Any:
    return json.loads(text, parse_int=Unquoted, parse_float=Unquoted, object_pairs_hook=_object)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(plain := dict(pairs)) < len(pairs):
        raise ValueError("a key appears twice in one object")
    return plain


def _python_literal(text: str) -> Any:
    # Python would join 'a' 'b', which is how NumPy prints two items.
    if len(text) > LONGEST_PYTHON_LIST or re.search(r"""['"]\s+['"]""", text):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return _loads(json.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None
