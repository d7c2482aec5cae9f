"""Reads JSON and JSON Lines."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from redrange.questions.files.columns.values import Unquoted
from redrange.questions.files.objects import ObjectRows, RepeatingObject, cases_in
from redrange.questions.files.rows import TOO_DEEP, Reading, Row, RowError
from redrange.questions.files.text import filled_lines, whole_text


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    plain = dict(pairs)
    return plain if len(plain) == len(pairs) else RepeatingObject(pairs)


_DECODER = json.JSONDecoder(
    parse_int=Unquoted,
    parse_float=Unquoted,
    parse_constant=lambda _: None,
    object_pairs_hook=_object,
)


def read_json_lines(path: Path, _reading: Reading) -> Iterator[Row]:
    objects = ObjectRows()
    for number, line in filled_lines(path):
        try:
            yield objects.row(number, _DECODER.decode(line))
        except RecursionError:
            raise RowError(number, TOO_DEEP) from None
        except json.JSONDecodeError as error:
            hint = "if it is one list, name it .json" if line[0] == "[" else "one case is one line"
            problem = f"not valid JSON ({error.msg}, column {error.colno}); {hint}"
            raise RowError(number, problem) from None


def read_json(path: Path, reading: Reading) -> Iterator[Row]:
    objects = ObjectRows()
    cases, shared = cases_in(_parsed(whole_text(path)), reading)
    for number, value in enumerate(cases, 1):
        yield objects.row(number, value, shared)


def _parsed(text: str) -> Any:
    try:
        return [] if not text or text.isspace() else _DECODER.decode(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        hint = "; if each line is a case, name it .jsonl" if "Extra" in error.msg else ""
        raise ValueError(f"not valid JSON at line {error.lineno} ({error.msg}){hint}") from None
