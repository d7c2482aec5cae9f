"""Cells that a spreadsheet shows as text."""

import re

from redrange.common.text import visible

# Excel's limit. It spills a longer cell into new rows, where a formula could start.
LONGEST_CELL = 32_767
CUT = " [… cut: too long for a cell]"
# Importers may trim leading space, and some read full-width signs as the plain ones.
FORMULA = re.compile(r"[\t\r\n]|[\s\u200b-\u200f\u2060\ufeff]*[-+=@－＋＝＠]")
NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?%?")


def safe_cell(cell: str) -> str:
    """The text, behind an apostrophe if it could be run as a formula, and cut to fit a cell."""
    cell = visible(cell)
    if FORMULA.match(cell) and not NEGATIVE_NUMBER.fullmatch(cell):
        cell = f"'{cell}"
    # The limit is in UTF-16 units, of which a character takes one or two.
    if len(cell) > LONGEST_CELL // 2 and len(units := cell.encode("utf-16-le")) > 2 * LONGEST_CELL:
        return units[: 2 * (LONGEST_CELL - len(CUT))].decode("utf-16-le", "ignore") + CUT
    return cell
