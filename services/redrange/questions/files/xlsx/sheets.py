"""A workbook's sheets as text."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.cell.read_only import EMPTY_CELL

from redrange.questions.files.archives import TooLarge
from redrange.questions.files.xlsx.cells import Doubtful, shown
from redrange.questions.files.xlsx.survey import Sheet, Survey
from redrange.runtime.errors import shortened

NO_VALUE = Doubtful("is a formula with no stored value; open the file in Excel, and save it")

# It warns of styles and extensions that it would lose in saving, which we never do.
warnings.filterwarnings("ignore", module="openpyxl")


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
    sheet = survey.sheet(worksheet.title)
    no_values = (None, 0) if survey.wants_recalculation else (None,)
    # Some programs state too small a size, and openpyxl would read no further.
    worksheet.reset_dimensions()
    for cell in (cell for row in worksheet.rows for cell in row if cell is not EMPTY_CELL):
        is_unworked = cell.value in no_values and (cell.row, cell.column) in sheet.formulas
        if text := NO_VALUE if is_unworked else _text(cell):
            sheet.rows.setdefault(cell.row, {})[cell.column] = text
    return sheet


def _text(cell: Any) -> str | Doubtful:
    if cell.data_type == "e":
        return Doubtful(f"holds the error {cell.value}", str(cell.value))
    is_text = cell.value is None or isinstance(cell.value, str)
    return shown(cell.value, "" if is_text else cell.number_format or "")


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
