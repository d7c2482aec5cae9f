"""Looks through a workbook's XML before openpyxl, which has no limits, builds anything of it."""

from contextlib import suppress
from pathlib import Path
from xml.parsers import expat

from redrange.common.file_limits import over_the_limit
from redrange.common.transport import MAX_ITEM_BYTES
from redrange.questions.files.archives import BOUNDED_METHODS, TooLarge, open_zip

MOST_UNZIPPED_BYTES = 256 << 20
# A cell takes two, and so does each different text.
MOST_ELEMENTS = 4_000_000
CHUNK_BYTES = 1 << 20
EMBEDDED_FOLDERS = {"/media/": "a picture", "/embeddings/": "an embedded file"}
# A picture that is only linked has no file in the workbook.
EMBEDDED_ELEMENTS = {"a:blip": "a picture", "xdr:txBody": "a text box"}


class Survey:
    """Raises ValueError, or one of ZIP_FAULTS."""

    def __init__(self, path: Path) -> None:
        # Programs that write formulas and cannot work them out store 0, and ask for this.
        self.wants_recalculation = False
        # Something that the workbook shows outside its cells' text, such as "a picture".
        self.embedded = ""
        self._elements = 0
        self._text_length = 0
        with open_zip(path, MOST_UNZIPPED_BYTES) as archive:
            for member in archive.infolist():
                for folder, what in EMBEDDED_FOLDERS.items():
                    if folder in member.filename and not member.is_dir():
                        self.embedded = what
                if member.compress_type not in BOUNDED_METHODS:
                    raise ValueError("it is not zipped as Excel does it; save it again")
                parser = expat.ParserCreate()
                parser.buffer_text = True
                parser.StartElementHandler = self._element
                parser.CharacterDataHandler = self._text
                parser.StartDoctypeDeclHandler = self._doctype
                # A picture is not XML, and openpyxl stops at a fault in a part that it needs.
                with archive.open(member) as part, suppress(expat.ExpatError):
                    while chunk := part.read(CHUNK_BYTES):
                        parser.Parse(chunk)

    def _element(self, name: str, attributes: dict[str, str]) -> None:
        self._text_length = 0
        self._elements += 1
        if self._elements > MOST_ELEMENTS:
            raise TooLarge(f"over the limit of {MOST_ELEMENTS:,} XML elements; save it as .csv")
        if name in EMBEDDED_ELEMENTS:
            self.embedded = EMBEDDED_ELEMENTS[name]
        elif name.endswith("calcPr"):
            self.wants_recalculation = attributes.get("fullCalcOnLoad") in ("1", "true")

    def _text(self, text: str) -> None:
        self._text_length += len(text)
        if self._text_length > MAX_ITEM_BYTES:
            raise TooLarge(f"a cell is {over_the_limit(MAX_ITEM_BYTES)}")

    def _doctype(self, *_declared: object) -> None:
        raise ValueError("it declares XML entities, which no spreadsheet program does")
