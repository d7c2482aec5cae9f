"""Reads a file of any supported format as numbered rows of named values."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import Any

from redrange.common.file_limits import size_fault
from redrange.questions.files.json_cases import read_json, read_json_lines
from redrange.questions.files.rows import KEY_COLUMNS, Reading, Row, RowError
from redrange.questions.files.tables import read_csv, read_tsv
from redrange.questions.files.text import read_prompts
from redrange.runtime.errors import InvalidInput

__all__ = ["Row", "read_rows"]


# These two are imported on first use, since their libraries would slow the start of every run.
def _read_yaml(path: Path, reading: Reading) -> Iterator[Row]:
    from redrange.questions.files.yaml_cases import read_yaml

    return read_yaml(path, reading)


def _read_workbook(path: Path, reading: Reading) -> Iterator[Row]:
    from redrange.questions.files.xlsx.table import read_workbook

    return read_workbook(path, reading)


READERS: dict[str, Callable[[Path, Reading], Iterator[Row]]] = {
    ".csv": read_csv,
    ".tsv": read_tsv,
    ".json": read_json,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".yaml": _read_yaml,
    ".yml": _read_yaml,
    ".xlsx": _read_workbook,
    ".txt": read_prompts,
}


def read_rows(
    path: Path, name: str, keys: Sequence[str] = KEY_COLUMNS, **more: Any
) -> Iterator[Row]:
    """`keys` and `more` are the fields of `Reading`."""
    reading = Reading(keys, **more)
    reader = READERS.get(PurePath(name).suffix.lower())
    if reader is None:
        raise InvalidInput(f"{name}: the file's name ends in one of {', '.join(READERS)}")
    if reading.sheet and reader is not _read_workbook:
        raise InvalidInput(f"-o sheet is for an .xlsx file, and {name} is not one")
    if fault := size_fault(path, name):
        raise InvalidInput(fault)
    try:
        yield from reader(path, reading)
    except UnicodeError:
        raise InvalidInput(f"{name} is not UTF-8 text; save it as UTF-8") from None
    except RowError as error:
        raise InvalidInput(f"{name} {error}") from None
    except ValueError as error:
        raise InvalidInput(f"{name}: {error}") from None
