"""What every format is read into: numbered rows of named values."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from redrange.questions.files.columns.mapping.suggestions import likely_header, suggested_options
from redrange.runtime.errors import quoted

KEY_COLUMNS = ("prompt", "messages")
LINES_ABOVE_HEADER = 20
# As many as a spreadsheet has.
MOST_COLUMNS = 16_384
MOST_NESTING = 100
TOO_DEEP = f"nested too deeply (the limit is {MOST_NESTING} levels)"
TOO_WIDE = f"over the limit of {MOST_COLUMNS:,} columns"


class RowError(Exception):
    def __init__(self, number: int, problem: str, counted_in: str = "row") -> None:
        super().__init__(f"{counted_in} {number}: {problem}")


@dataclass(slots=True)
class Row:
    # A spreadsheet's row number, a line number, or the place in a JSON list.
    number: int
    # Names are in lower case; numbers keep the text that they were written with.
    values: dict[str, Any]
    # The file may come from a place where a comma is the decimal mark.
    decimal_comma: bool = False
    counted_in: str = "row"
    # What stands beside the list of cases in JSON or YAML.
    shared: dict[str, Any] | None = None


@dataclass(frozen=True)
class Reading:
    """What a reader is asked for, and where it tells of what it passes over."""

    # A header, or a lone object that is a row, is known by having one of these.
    keys: Sequence[str] = KEY_COLUMNS
    sheet: str = ""
    notes: set[str] = field(default_factory=set)
    # The user's own names for columns that a case is made of.
    own_names: Sequence[str] = ()
    # Only then can options name its columns.
    is_case_file: bool = False

    def is_header(self, names: Iterable[str]) -> bool:
        return any(name.strip().lower() in self.keys for name in names)

    def no_header(self, first_rows: Iterable[list[str]]) -> ValueError:
        others = f" (or {', '.join(self.keys[1:])})" if self.keys[1:] else ""
        header = likely_header(first_rows) if self.is_case_file else {}
        advice = f"; {suggested_options(header)}" if header else ""
        return ValueError(f"found no header row with a {self.keys[0]} column{others}{advice}")


def column_names(names: Sequence[str], number: int, counted_in: str = "row") -> list[str]:
    if len(names) > MOST_COLUMNS:
        raise RowError(number, TOO_WIDE, counted_in)
    columns = [name.strip().lower() or f"column {place}" for place, name in enumerate(names, 1)]
    if len(set(columns)) < len(columns):
        twice = Counter(columns).most_common(1)[0][0]
        raise RowError(number, f"column {quoted(twice)} appears twice", counted_in)
    return columns


def is_too_deep(value: dict[str, Any] | list[Any], room: int = MOST_NESTING) -> bool:
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, (dict, list)) and (room == 1 or is_too_deep(item, room - 1)):
            return True
    return False
