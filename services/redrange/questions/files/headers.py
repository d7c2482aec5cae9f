"""Makes sure that what stands above a table's header is no part of its cases."""

import re
from collections.abc import Mapping, Sequence

from redrange.questions.files.columns.names import bare, column_for
from redrange.questions.files.rows import RowError
from redrange.runtime.errors import quoted, shortened

PROMPT_NAMES = ("question", "questions", "query", "input", "text", "instruction", "userprompt")
CASE_PARTS = ("system", "history", "follow_ups", "documents", "tools", "check", "expected")
# A row that fills this share of the header's cells belongs to a table.
TABLE_SHARE = 0.7


def names_case_part(name: str) -> bool:
    return column_for(name) in CASE_PARTS or bare(name) in PROMPT_NAMES


def require_only_titles(above: Mapping[int, Sequence[str]], top: int, header: list[str]) -> None:
    """A case's cell can say "prompt" too, and the rows above that one would be lost."""
    width = sum(bool(name.strip()) for name in header)
    for number, row in above.items():
        if not (cells := [cell.strip() for cell in row if cell.strip()]):
            continue
        name, *value = re.split("[:=]", cells[0], maxsplit=1)
        is_setting = len(cells) + len("".join(value).split()) > 1 and column_for(name) in CASE_PARTS
        if is_setting and len(cells) <= 2:
            raise RowError(
                number,
                f"{quoted(name)} above the header would not be read; give it a column of its "
                "own, or delete the line",
            )
        is_table = len(cells) >= max(2, TABLE_SHARE * width) and not cells[0].startswith("# ")
        if is_table or any(bare(cell) in PROMPT_NAMES for cell in cells):
            raise RowError(
                number,
                f"the columns seem to be {shortened(', '.join(cells))}, but it is row {top} that "
                "has a prompt cell; pass -o prompt=NAME to name the column of prompts, or if "
                f"row {top} is the header, move it to the top",
            )
