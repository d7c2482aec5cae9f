"""A workbook's sheets as text.

openpyxl's streaming mode tells nothing of merged cells, hidden rows or formulas that have no
value, and its other mode makes an object of every cell in a merged range. Both stand on one
parser, which is used here; that is why pyproject.toml holds openpyxl to one minor version.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser
from openpyxl.worksheet.cell_range import CellRange

from redrange.questions.files.archives import TooLarge
from redrange.questions.files.rows import MOST_COLUMNS, TOO_WIDE
from redrange.questions.files.xlsx.cells import Doubtful, shown
from redrange.questions.files.xlsx.survey import Survey
from redrange.runtime.errors import shortened

# By column number, from 1. Empty cells are left out.
Cells = dict[int, str | Doubtful]
NO_VALUE = Doubtful("is a formula with no stored value; open the file in Excel, and save it")

# It warns of styles and extensions that it would lose in saving, which we never do.
warnings.filterwarnings("ignore", module="openpyxl")


@dataclass
class Sheet:
    name: str
    # By row number. Empty rows are left out.
    rows: dict[int, Cells] = field(default_factory=dict)
    hidden_rows: set[int] = field(default_factory=set)
    merged: list[CellRange] = field(default_factory=list)


class _Parser(WorkSheetParser):
    def __init__(self, source: Any, worksheet: Any, zero_is_no_value: bool) -> None:
        book = worksheet.parent
        super().__init__(
            source,
            worksheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        self._worksheet = worksheet
        self._no_values = (None, 0) if zero_is_no_value else (None,)

    def parse_row(self, row: Any) -> Any:
        if len(row) > MOST_COLUMNS:
            raise TooLarge(TOO_WIDE)
        return super().parse_row(row)

    def parse_cell(self, element: Any) -> Any:
        cell = ReadOnlyCell(self._worksheet, **super().parse_cell(element))
        is_formula = element.find(FORMULA_TAG) is not None
        # A formula that gave empty text is marked as text.
        if is_formula and cell.value in self._no_values and element.get("t") != "str":
            return cell.column, NO_VALUE
        if cell.data_type == "e":
            return cell.column, Doubtful(f"holds the error {cell.value}", str(cell.value))
        is_text = cell.value is None or isinstance(cell.value, str)
        return cell.column, shown(cell.value, "" if is_text else cell.number_format or "")


def read_sheets(path: Path) -> list[Sheet]:
    """Those that hold anything. Raises ValueError."""
    with _naming_damage(), path.open("rb") as file:
        survey = Survey(path)
        book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheets = [_sheet(worksheet, survey) for worksheet in book.worksheets]
    if survey.embedded:
        raise ValueError(
            f"it holds {survey.embedded}, which would not be sent. Name a case's pictures in an "
            "image column, and put its text in cells; then delete what is embedded, or save the "
            "sheet as .csv"
        )
    return [sheet for sheet in sheets if sheet.rows]


def _sheet(worksheet: Any, survey: Survey) -> Sheet:
    sheet = Sheet(worksheet.title)
    with worksheet._get_source() as source:
        parser: Any = _Parser(source, worksheet, survey.wants_recalculation)
        for number, cells in parser.parse():
            if filled := {column: text for column, text in cells if text}:
                sheet.rows.setdefault(number, {}).update(filled)
            if parser.row_dimensions.pop(str(number), {}).get("hidden") in ("1", "true"):
                sheet.hidden_rows.add(number)
    if parser.merged_cells:
        sheet.merged = list(parser.merged_cells.mergeCell)
    return sheet


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except (TooLarge, MemoryError):
        raise
    # On a damaged file openpyxl raises whatever its code happens to meet.
    except Exception as error:
        raise ValueError(
            f"not a readable workbook ({shortened(str(error.__cause__ or error))}); "
            "save it as .xlsx, with no password"
        ) from None
