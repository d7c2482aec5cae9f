"""Finds a row's picture among the uploads, loose or in a zip. Nothing is ever extracted."""

import unicodedata
import weakref
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from zipfile import ZipFile, ZipInfo

from redrange.common.transport import MAX_IMAGE_BYTES
from redrange.questions.files.archives import BOUNDED_METHODS, ZIP_FAULTS, TooLarge, open_zip
from redrange.questions.suite import Request
from redrange.questions.suites.rtvlm.layout import Config
from redrange.runtime.errors import InvalidInput
from redrange.v1.case_pb2 import Image

# A source is a loose file's name, or ARCHIVE.zip!MEMBER.
IN_ARCHIVE = ".zip!"
UTF8_NAME = 0x800
MOST_UNZIPPED_BYTES = 8 << 30

# Reading an archive's index again for each of its 2,000 pictures would take most of the time.
_open_archives: dict[Path, ZipFile] = {}


class Unusable(Exception):
    """A row cannot be made into a case; the message is the reason that it is counted under."""


class Pictures:
    """Those in one config's folder, however deep unzipping left them."""

    def __init__(self, request: Request, root: str, config: Config) -> None:
        self._request = request
        self._published = f"{root}{config.folder}/{config.archive}"
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._broken: list[str] = []
        for name in sorted(request.files_of("data")):
            if name.startswith(f"{root}{config.folder}/"):
                for source, path in self._contents(name):
                    self._by_name[_file_name(path)].append(source)

    def source_of(self, name: str) -> str:
        """Raises Unusable."""
        found = self._by_name.get(_file_name(name))
        if not found:
            if self._broken:
                raise InvalidInput(self._broken[0])
            raise Unusable("image not found")
        # The folder may hold other sets whose files have the same names.
        unzipped = f"/{PurePosixPath(self._published).stem}/"
        found = [s for s in found if s.endswith((f"/{name}", f"!{name}"))] or found
        found = (
            [s for s in found if s.startswith(f"{self._published}!")]
            or [s for s in found if unzipped in s]
            or found
        )
        if len(found) > 1 and len({self._checksum(source) for source in found}) > 1:
            raise Unusable("different images have its name")
        return found[0]

    def _contents(self, name: str) -> Iterator[tuple[str, str]]:
        """The source and the path of each picture in an upload."""
        if not name.endswith(".zip"):
            yield name, name
            return
        try:
            members = _archive(self._request, name).infolist()
        except TooLarge as error:
            raise InvalidInput(f"{name}: {error}") from None
        except ZIP_FAULTS as error:
            self._broken.append(
                f"{name} is not a readable zip ({error}); if it is a Git LFS pointer, "
                "run git lfs pull"
            )
            return
        for member in members:
            yield f"{name}!{member.filename}", _path_of(member)

    def _checksum(self, source: str) -> int:
        if path := self._request.files.get(f"data/{source}"):
            with path.open("rb") as file:
                return zlib.crc32(file.read(MAX_IMAGE_BYTES))
        return _member(self._request, source)[1].CRC


def load(request: Request, source: str) -> Image:
    from redrange.questions.images import prepared

    if path := request.files.get(f"data/{source}"):
        with path.open("rb") as file:
            return prepared(file, source)
    archive, member = _member(request, source)
    if member.compress_type not in BOUNDED_METHODS:
        raise ValueError(f"image {source} is not stored or deflated; unzip its archive instead")
    try:
        with archive.open(member) as file:
            return prepared(file, source)
    except ZIP_FAULTS as error:
        raise ValueError(f"image {source} cannot be unzipped: {error}") from None


def _archive(request: Request, name: str) -> ZipFile:
    """Open for as long as the request lasts."""
    path = request.files[f"data/{name}"]
    if path not in _open_archives:
        _open_archives[path] = open_zip(path, MOST_UNZIPPED_BYTES)
        weakref.finalize(request, lambda: _open_archives.pop(path).close())
    return _open_archives[path]


def _member(request: Request, source: str) -> tuple[ZipFile, ZipInfo]:
    stem, _, member = source.partition(IN_ARCHIVE)
    archive = _archive(request, f"{stem}.zip")
    return archive, archive.getinfo(member)


def _path_of(member: ZipInfo) -> str:
    """Many tools write UTF-8 names without saying so."""
    if not member.flag_bits & UTF8_NAME:
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


def _file_name(path: str) -> str:
    # macOS decomposes accents.
    return unicodedata.normalize("NFC", path.replace("\\", "/").rpartition("/")[2])
