"""Opens a zip, unless its index or its contents would swell beyond bounds."""

import io
import zlib
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from redrange.common.file_limits import over_the_limit

LARGEST_INDEX = 16 << 20
# zipfile unpacks no more than it is asked for only with these two methods.
BOUNDED_METHODS = (ZIP_STORED, ZIP_DEFLATED)
ZIP_FAULTS = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError)


class TooLarge(ValueError):
    """Its message goes after the archive's name and a colon."""


class _IndexGuard(io.FileIO):
    """zipfile takes in the whole index with one read, and makes an object of each entry."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > LARGEST_INDEX:
            raise TooLarge(f"its list of files is {over_the_limit(LARGEST_INDEX)}")
        return super().read(size)


def open_zip(path: Path, most_bytes: int) -> ZipFile:
    """Raises TooLarge, or one of ZIP_FAULTS."""
    with _IndexGuard(path) as file, ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > most_bytes:
            raise TooLarge(f"it unzips to {over_the_limit(most_bytes)}")
    return ZipFile(path)
