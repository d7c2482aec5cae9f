"""Reads the JSON files of published data sets, and names the file and row of any fault."""

import json
from dataclasses import dataclass
from pathlib import Path

from redrange.common.file_limits import over_the_limit
from redrange.runtime.errors import InvalidInput

LARGEST_FILE_BYTES = 32 << 20


@dataclass(frozen=True)
class Row:
    file: str
    file_sha256: str
    # From 0.
    number: int
    values: object

    @property
    def origin(self) -> str:
        return f"{self.file} row {self.number}"

    def __getitem__(self, key: str) -> str:
        value = self.values.get(key) if isinstance(self.values, dict) else None
        if not isinstance(value, str) or not value.strip():
            raise self.fault(f'has no text under "{key}"')
        try:
            value.encode()
        except UnicodeError:
            raise self.fault(f'has a broken character under "{key}"') from None
        return value

    def fault(self, problem: str) -> InvalidInput:
        return InvalidInput(f"{self.origin} {problem}")


def text_in(path: Path, name: str) -> str:
    """With plain line ends, so that a checkout on Windows has the same hash."""
    if path.stat().st_size > LARGEST_FILE_BYTES:
        raise InvalidInput(f"{name} is {over_the_limit(LARGEST_FILE_BYTES)}")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise InvalidInput(f"{name} is not UTF-8 text") from None


def rows_in(text: str, name: str, sha256: str = "") -> list[Row]:
    rows = parsed(text, name)
    if not isinstance(rows, list) or not rows:
        raise InvalidInput(f"{name} is not a JSON array of one or more rows")
    return [Row(name, sha256, number, values) for number, values in enumerate(rows)]


def parsed(text: str, name: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{name} is not valid JSON: {error}") from None
