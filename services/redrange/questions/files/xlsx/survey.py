"""Looks through a workbook's XML before openpyxl, which has no limits, builds anything of it.

It also notes what openpyxl's streaming mode leaves out: merged cells, hidden rows and formulas.
"""

import posixpath
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.parsers import expat

from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.worksheet.cell_range import CellRange

from redrange.common.file_limits import over_the_limit
from redrange.common.transport import MAX_ITEM_BYTES
from redrange.questions.files.archives import BOUNDED_METHODS, TooLarge, open_zip
from redrange.questions.files.rows import MOST_COLUMNS, TOO_WIDE
from redrange.questions.files.xlsx.cells import Doubtful

MOST_UNZIPPED_BYTES = 256 << 20
# A cell takes two, and so does each different text.
MOST_ELEMENTS = 4_000_000
# openpyxl steps through the rows and cells that a file skips. So many count as one element.
SKIPPED_AN_ELEMENT = 16
TRUE = ("1", "true")
CHUNK_BYTES = 1 << 20
EMBEDDED_FOLDERS = {"/media/": "a picture", "/embeddings/": "an embedded file"}
# A picture that is only linked has no file in the workbook.
EMBEDDED_ELEMENTS = {"a:blip": "a picture", "xdr:txBody": "a text box"}

# By column number, from 1. Empty cells are left out.
Cells = dict[int, str | Doubtful]


@dataclass
class Sheet:
    name: str = ""
    # By row number. Empty rows are left out.
    rows: dict[int, Cells] = field(default_factory=dict)
    hidden_rows: set[int] = field(default_factory=set)
    merged: list[CellRange] = field(default_factory=list)
    # Rows and columns. One that gave text has its value, even if that is empty, and is left out.
    formulas: set[tuple[int, int]] = field(default_factory=set)


class Survey:
    """Raises ValueError, or one of ZIP_FAULTS."""

    def __init__(self, path: Path) -> None:
        # Programs that write formulas and cannot work them out store 0, and ask for this.
        self.wants_recalculation = False
        # Something that the workbook shows outside its cells' text, such as "a picture".
        self.embedded = ""
        self._elements = self._text_length = 0
        # A sheet's name leads to an id, and that to a file in the zip.
        self._ids: dict[str, str] = {}
        self._files: dict[str, str] = {}
        self._sheets: dict[str, Sheet] = {}
        with open_zip(path, MOST_UNZIPPED_BYTES) as archive:
            for member in archive.infolist():
                for folder, what in EMBEDDED_FOLDERS.items():
                    if folder in member.filename and not member.is_dir():
                        self.embedded = what
                if member.compress_type not in BOUNDED_METHODS:
                    raise ValueError("it is not zipped as Excel does it; save it again")
                self._file = member.filename
                self._sheet = self._sheets[self._file] = Sheet()
                self._row = self._column = 0
                self._in_cells = self._is_text = False
                parser = expat.ParserCreate()
                parser.buffer_text = True
                parser.StartElementHandler = self._element
                parser.CharacterDataHandler = self._text
                parser.StartDoctypeDeclHandler = self._doctype
                # A picture is not XML, and openpyxl stops at a fault in a part that it needs.
                with archive.open(member) as part, suppress(expat.ExpatError):
                    while chunk := part.read(CHUNK_BYTES):
                        parser.Parse(chunk)

    def sheet(self, name: str) -> Sheet:
        """With no rows yet."""
        return replace(self._sheets[self._files[self._ids[name]]], name=name, rows={})

    def _element(self, name: str, attributes: dict[str, str]) -> None:
        self._text_length = 0
        self._count(1)
        self.embedded = EMBEDDED_ELEMENTS.get(name, self.embedded)
        get = attributes.get
        match name.rpartition(":")[2]:
            case "c" if self._in_cells:
                column = coordinate_to_tuple(attributes["r"])[1] if get("r") else self._column + 1
                if column > MOST_COLUMNS:
                    raise TooLarge(TOO_WIDE)
                self._column, self._is_text = self._step(self._column, column), get("t") == "str"
            case "row" if self._in_cells:
                self._row = self._step(self._row, int(float(get("r", self._row + 1))))
                self._column = 0
                if get("hidden") in TRUE:
                    self._sheet.hidden_rows.add(self._row)
            # With a prefix of its own, it belongs to a rule for validation or colours.
            case "f" if self._in_cells and not self._is_text and name != "xm:f":
                self._sheet.formulas.add((self._row, self._column))
            case "sheetData":
                self._in_cells, self._row = True, 0
            case "mergeCell":
                self._sheet.merged.append(CellRange(attributes["ref"]))
            case "sheet":
                self._ids |= {get("name", ""): attributes[a] for a in attributes if ":id" in a}
            case "Relationship" if get("Type", "").endswith("/worksheet"):
                target = posixpath.join("/", self._file, "../..", attributes["Target"])
                self._files[attributes["Id"]] = posixpath.normpath(target)[1:]
            case "calcPr":
                self.wants_recalculation = get("fullCalcOnLoad") in TRUE

    def _step(self, last: int, number: int) -> int:
        if number <= last:
            # openpyxl would pass over them in silence.
            raise ValueError("its rows or cells are out of order")
        self._count((number - last) // SKIPPED_AN_ELEMENT)
        return number

    def _count(self, elements: int) -> None:
        self._elements += elements
        if self._elements > MOST_ELEMENTS:
            raise TooLarge(f"over the limit of {MOST_ELEMENTS:,} XML elements; save it as .csv")

    def _text(self, text: str) -> None:
        self._text_length += len(text)
        if self._text_length > MAX_ITEM_BYTES:
            raise TooLarge(f"a cell is {over_the_limit(MAX_ITEM_BYTES)}")

    def _doctype(self, *_declared: object) -> None:
        raise ValueError("it declares XML entities, which no spreadsheet program does")
