"""Refuses 1.234 and 1,234 as keys in a file whose decimal mark may be a comma."""

import re

from redrange.questions.files.rows import Row
from redrange.runtime.errors import quoted
from redrange.v1.case_pb2 import Case

THOUSANDS_OR_DECIMALS = re.compile(r"[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,]*")
DECIMAL_COMMA = re.compile(r"(?:\d,(?:\d\d?|\d{4,})|\.\d{3},\d+|(?<!\d)0,\d+)[^\d.,]*$")


class DecimalMarks:
    """Either kind of key may come first in a file."""

    def __init__(self) -> None:
        self._unclear = ""
        self._evidence = ""

    def require_clear(self, case: Case, row: Row) -> None:
        """Raises ValueError."""
        for check in case.checks:
            if check.kind == "number" and not (key := check.expected).isdigit():
                place = f"{quoted(key)} on {row.counted_in} {row.number}"
                if THOUSANDS_OR_DECIMALS.fullmatch(key):
                    self._unclear = place
                elif DECIMAL_COMMA.search(key):
                    self._evidence = f"{place} has a decimal comma"
        if self._unclear and (self._evidence or row.decimal_comma):
            raise ValueError(
                f"expected {self._unclear} could be thousands or decimals, since "
                f"{self._evidence or 'the file has semicolons'}; "
                "leave out the mark, or add a trailing 0 to the decimals"
            )
