"""Notices changes to paths. It looks only while none of the code is running."""

from __future__ import annotations

import errno
import os
import stat
from binascii import b2a_base64
from hashlib import md5

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

CONTENT_BYTES = 64 << 10
CONTENT_BYTES_IN_ALL = 4 << 20
# Sparse files cost the code nothing, so the large files that one look hashes are bounded.
SMALL_FILE_BYTES = 1 << 20
HASHED_BYTES = 256 << 20
# Only these errors show that a path leads nowhere. Any other leaves that unknown.
NOTHING_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


def encoded(data: bytes | bytearray) -> str:
    return b2a_base64(data, newline=False).decode()


class Snapshot:
    """What stood at a path. Only a regular file has content: links are not followed."""

    def __init__(self, path: str, status: os.stat_result, most_hashed: int) -> None:
        self.identity = (status.st_dev, status.st_ino)
        self.mode = status.st_mode
        self.size = status.st_size if stat.S_ISREG(self.mode) else 0
        self.start, self.md5 = b"", ""
        if stat.S_ISREG(self.mode):
            self._read(path, self.size <= most_hashed)

    def _read(self, path: str, whole: bool) -> None:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            self.start = file.read(min(self.size, CONTENT_BYTES))
            if whole:
                digest = md5(self.start, usedforsecurity=False)
                for _ in range(len(self.start), self.size, CONTENT_BYTES):
                    digest.update(file.read(CONTENT_BYTES))
                self.md5 = digest.hexdigest()

    @property
    def state(self) -> tuple[object, ...]:
        return self.identity, self.mode, self.size, self.md5, self.start


class Files:
    def __init__(self, paths: list[str]) -> None:
        self.changes: list[dict[str, object]] = []
        self._room = CONTENT_BYTES_IN_ALL
        self._first = {path: _look(path, HASHED_BYTES) for path in paths}
        self._last = dict(self._first)
        self._stamps = {path: _stamp(path) for path in paths}
        for path, snapshot in self._first.items():
            if snapshot:
                # Held open, so that no new file can be given its inode number and pass for it.
                os.open(path.rstrip("/") or "/", os.O_PATH | os.O_NOFOLLOW)

    def observe(self) -> None:
        allowance = HASHED_BYTES
        for path, first in self._first.items():
            last = self._last[path]
            try:
                now = _look(path, max(allowance, SMALL_FILE_BYTES, first.size if first else 0))
                stamp = _stamp(path)
            except OSError:
                self.changes.append({"path": path, "change": "CHANGE_UNREADABLE"})
                continue
            self._last[path] = now
            allowance -= now.size if now else 0
            same_file = last and now and last.identity == now.identity
            if last and not same_file:
                self.changes.append({"path": path, "change": "CHANGE_DELETED"})
            if now and all(now.state != known.state for known in (first, last) if known):
                self._record(path, "CHANGE_MODIFIED" if same_file else "CHANGE_CREATED", now)
            last_stamp, self._stamps[path] = self._stamps[path], stamp
            if (last and last.state) == (now and now.state) and stamp != last_stamp:
                self.changes.append({"path": path, "change": "CHANGE_PERHAPS_UNDONE"})

    def _record(self, path: str, change: str, snapshot: Snapshot) -> None:
        content = snapshot.start[: self._room]
        self._room -= len(content)
        self.changes.append(
            {
                "path": path,
                "change": change,
                "content": encoded(content),
                "content_cut": len(content) < snapshot.size,
                "md5": snapshot.md5,
                "mode": stat.S_IMODE(snapshot.mode),
            }
        )


def _stamp(path: str) -> int:
    """A file's change time, which code cannot set; if it is missing, its nearest folder's."""
    if status := _status(os.lstat, path):
        return status.st_ctime_ns * stat.S_ISREG(status.st_mode)
    while not status:
        path = os.path.dirname(path.rstrip("/"))
        status = _status(os.stat, path)
    return status.st_ctime_ns


def _look(path: str, most_hashed: int) -> Snapshot | None:
    path = path.rstrip("/") or "/"
    status = _status(os.lstat, path)
    return Snapshot(path, status, most_hashed) if status else None


def _status(read: Callable[[str], os.stat_result], path: str) -> os.stat_result | None:
    """None if nothing is there. Raises OSError if that cannot be told."""
    try:
        return read(path)
    except OSError as error:
        if error.errno in NOTHING_THERE:
            return None
        raise
