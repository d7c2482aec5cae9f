"""Reads CSV and its relatives."""

import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from redrange.common.file_limits import over_the_limit
from redrange.common.transport import MAX_ITEM_BYTES
from redrange.questions.files.headers import require_only_titles
from redrange.questions.files.rows import LINES_ABOVE_HEADER, Reading, Row, RowError, column_names
from redrange.questions.files.text import FENCE, LONGEST_ROW, ROW_TOO_LONG, open_text, require_end

# Excel's way to declare the separator.
DECLARED = re.compile(r'"?sep=(.)"?\s*', re.I)
MARKDOWN_RULE = re.compile(r"[-:]*")

csv.field_size_limit(MAX_ITEM_BYTES)


class _Lines:
    """Counts rows and their length, since a quoted cell can run over many lines."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._room = LONGEST_ROW
        self.rows_read = 0

    def __iter__(self) -> Iterator[str]:
        while line := self._file.readline(self._room + 1):
            self._room -= len(line)
            if self._room < 0:
                raise RowError(self.rows_read + 1, ROW_TOO_LONG)
            yield line

    def end_row(self) -> int:
        self._room = LONGEST_ROW
        self.rows_read += 1
        return self.rows_read


@dataclass(frozen=True)
class _Header:
    line: str
    separator: str
    cells: list[str]


def read_csv(path: Path, reading: Reading) -> Iterator[Row]:
    return _read(path, reading, ",;\t|")


def read_tsv(path: Path, reading: Reading) -> Iterator[Row]:
    return _read(path, reading, "\t,;|")


def _read(path: Path, reading: Reading, separators: str) -> Iterator[Row]:
    with open_text(path) as file:
        lines = _Lines(file)
        try:
            yield from _rows_under(_find_header(lines, reading, separators), lines)
        except csv.Error as error:
            problem = (
                f"a cell is {over_the_limit(MAX_ITEM_BYTES)}" if "limit" in str(error) else error
            )
            raise RowError(
                lines.rows_read + 1,
                f"{problem}; a quoted cell ends at its closing quote, and doubles those inside",
            ) from None


def _find_header(lines: _Lines, reading: Reading, separators: str) -> _Header:
    """The first row that names a key column."""
    above: list[str] = []
    for line in itertools.islice(lines, LINES_ABOVE_HEADER + 1):
        for separator in separators:
            if reading.is_header(cells := _cells(line, separator)):
                rows = {n: _cells_above(text, line, separators) for n, text in enumerate(above, 1)}
                require_only_titles(rows, len(above) + 1, cells)
                return _Header(line, separator, cells)
        if declared := DECLARED.fullmatch(line):
            separators = declared[1] + separators
        above.append("" if declared else line)
        lines.end_row()
    separator = max(separators, key=lambda one: sum(one in line for line in above))
    raise reading.no_header(_cells(line, separator) for line in above)


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _cells_above(line: str, header: str, separators: str) -> list[str]:
    """The comma in a title such as "Our cases, March" has a space that the header's lack."""
    filled = line.strip(f"{separators} \n")
    splitting = [
        separator
        for separator in separators
        if f"{separator} " in header or separator in filled.replace(f"{separator} ", "")
    ]
    return max((_cells(line, separator) for separator in splitting), key=len, default=[filled])


def _rows_under(header: _Header, lines: _Lines) -> Iterator[Row]:
    columns = column_names(header.cells, lines.end_row())
    separator, width = header.separator, len(columns)
    is_markdown = separator == "|" and header.line.startswith("|")
    spaced = f"{separator} " in header.line
    for cells in csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True):
        number = lines.end_row()
        text = "".join(cells).strip()
        # Files that were joined end to end repeat their header.
        if not text or [cells[0].lstrip("\ufeff"), *cells[1:]] == header.cells:
            continue
        if text.startswith("```") and FENCE.fullmatch(text):
            return require_end(number, lines)
        if len(cells) > width and "".join(cells[width:]).strip():
            raise RowError(
                number,
                f"{len(cells)} cells under {width} column names; "
                f"put double quotes around a cell that holds {separator!r}",
            )
        if is_markdown:
            cells = [cell.strip() for cell in cells]
            if MARKDOWN_RULE.fullmatch("".join(cells)):
                continue
        yield Row(number, dict(zip(columns, cells, strict=False)), separator == ";")
    return None
