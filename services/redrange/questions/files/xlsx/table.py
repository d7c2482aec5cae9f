"""Finds the table of cases in a workbook."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from pathlib import Path

from openpyxl.utils import get_column_letter

from redrange.common.file_limits import over_the_limit
from redrange.questions.files.columns.names import column_for
from redrange.questions.files.headers import names_case_part, require_only_titles
from redrange.questions.files.rows import LINES_ABOVE_HEADER, Reading, Row, RowError, column_names
from redrange.questions.files.xlsx.cells import Doubtful
from redrange.questions.files.xlsx.sheets import read_sheets
from redrange.questions.files.xlsx.survey import MOST_ELEMENTS, MOST_UNZIPPED_BYTES, Cells, Sheet
from redrange.runtime.errors import quoted


def read_workbook(path: Path, reading: Reading) -> Iterator[Row]:
    sheet, top = _chosen(read_sheets(path), reading)
    header = sheet.rows[top]
    names = [_label(header.get(column, "")) for column in range(1, max(header) + 1)]
    above = {n: list(map(_label, sheet.rows.get(n, {}).values())) for n in range(1, top)}
    require_only_titles(above, top, names)
    columns = dict(enumerate(column_names(names, top), 1))
    # In any other column, a date or a rounded number is only the name of a group.
    exact = {*filter(column_for, columns.values()), *reading.keys, *reading.own_names}
    # In promptfoo's tables, an assertion may quote any column.
    if any(name.startswith("__expected") for name in columns.values()):
        exact.update(columns.values())
    numbers = sorted(n for n, cells in sheet.rows.items() if n > top and _is_case(cells, header))
    _fill_merged(sheet, top, numbers)
    if hidden := sheet.hidden_rows.intersection(numbers):
        reading.notes.add(f"hidden rows are read too: {len(hidden)}, from row {min(hidden)}")
    # A text is stored once, however many cells show it.
    room = MOST_UNZIPPED_BYTES
    for number in numbers:
        # As in a CSV, a cell under a name is there even if it is empty.
        values = {columns[column]: "" for column in header}
        for column, cell in sheet.rows.pop(number).items():
            name = columns.get(column, f"column {column}")
            if isinstance(cell, Doubtful):
                if cell.text is None or name in exact:
                    place = f"{get_column_letter(column)}{number}"
                    raise RowError(number, f"{name} (cell {place}) {cell.problem}")
                cell = cell.text
            values[name] = cell
        if (room := room - len(values) - sum(map(len, values.values()))) < 0:
            raise RowError(number, f"the cells' text is {over_the_limit(MOST_UNZIPPED_BYTES)}")
        yield Row(number, values)


def _label(cell: str | Doubtful) -> str:
    return cell if isinstance(cell, str) else cell.text or ""


def _is_case(cells: Cells, header: Cells) -> bool:
    return cells != header and any(isinstance(c, Doubtful) or c.strip() for c in cells.values())


def _header_row(sheet: Sheet, reading: Reading) -> int | None:
    for number in range(1, LINES_ABOVE_HEADER + 2):
        if reading.is_header(map(_label, sheet.rows.get(number, {}).values())):
            return number
    return None


def _chosen(sheets: list[Sheet], reading: Reading) -> tuple[Sheet, int]:
    """The one sheet of cases, and the row of its header."""
    wanted = reading.sheet.strip().casefold()
    named = [sheet for sheet in sheets if wanted in ("", sheet.name.strip().casefold())]
    if wanted and not named:
        raise ValueError(f"no sheet {quoted(reading.sheet)} among {_listed(sheets)}")
    tables = [(sheet, top) for sheet in named if (top := _header_row(sheet, reading))]
    if not tables:
        rows = named[0].rows if named else {}
        first_rows = (rows[n] for n in sorted(rows)[: LINES_ABOVE_HEADER + 1])
        raise reading.no_header(
            [_label(row.get(column, "")) for column in range(1, max(row) + 1)] for row in first_rows
        )
    if tables[1:]:
        raise ValueError(
            f"sheets {_listed([sheet for sheet, _ in tables])} each hold cases; "
            "choose one with -o sheet=NAME"
        )
    if others := [sheet for sheet in named if sheet is not tables[0][0]]:
        if unread := [sheet for sheet in others if _holds_case_parts(sheet)]:
            raise ValueError(
                f"sheet {quoted(unread[0].name)} would not be read, and seems to hold cases or a "
                f"part of them; move that to the sheet of cases, or pass "
                f"-o sheet={quoted(tables[0][0].name)} to leave it out"
            )
        reading.notes.add(
            f"sheets with no {reading.keys[0]} column are not read: {_listed(others)}"
        )
    return tables[0]


def _holds_case_parts(sheet: Sheet) -> bool:
    first_row = map(_label, sheet.rows[min(sheet.rows)].values())
    return any(map(names_case_part, [sheet.name, *first_row]))


def _listed(sheets: list[Sheet]) -> str:
    return ", ".join([quoted(sheet.name) for sheet in sheets[:10]] + ["…"] * bool(sheets[10:]))


def _fill_merged(sheet: Sheet, top: int, numbers: list[int]) -> None:
    """A cell that is merged down a column stands for each case beside it."""
    filled = 0
    for span in sheet.merged:
        first, column = span.min_row, span.min_col
        value = sheet.rows.get(first, {}).get(column)
        if span.max_row < top or value is None:
            continue
        if span.max_col > column or first <= top < span.max_row:
            raise RowError(first, f"cells {span.coord} are merged across the table; unmerge them")
        beside = numbers[bisect_left(numbers, first) : bisect_right(numbers, span.max_row)]
        if (filled := filled + len(beside)) > MOST_ELEMENTS:
            raise RowError(first, f"over the limit of {MOST_ELEMENTS:,} merged cells")
        for number in beside:
            sheet.rows[number][column] = value
