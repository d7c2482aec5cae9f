"""Measures memory and disk where the kernel sets no limit on a whole sandbox."""

from __future__ import annotations

import os
import signal
import stat
import time
from contextlib import suppress

from redrange.sandbox.inside.processes import others, signal_all, status_of

MEMORY_FIELDS = (b"RssAnon", b"RssShmem", b"VmPTE", b"VmSwap")
KILL_COUNTS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")
# What an entry is charged besides its blocks, so that empty files are not free.
ENTRY_BYTES = 4096
LEAST_GROWTH = 1 << 20
# What a socket is charged for its buffers, which belong to no process.
SOCKET_BYTES = 1 << 20


def memory_used() -> int:
    return sum(map(_memory_of, others())) + _sockets() * SOCKET_BYTES


def _sockets() -> int:
    with suppress(OSError, IndexError), open("/proc/net/sockstat", "rb") as file:
        return int(file.readline().split()[2])
    return 0


def _memory_of(pid: int) -> int:
    status = status_of(pid)
    if b"VmRSS" not in status:
        # Its first thread has ended, but others may hold the memory.
        with suppress(OSError):
            threads = (status_of(f"{pid}/task/{tid}") for tid in os.listdir(f"/proc/{pid}/task"))
            status = next((thread for thread in threads if b"VmRSS" in thread), {})
    fields = MEMORY_FIELDS if b"RssAnon" in status else (b"VmRSS",)
    return sum(int(status.get(field, b"0").split()[0]) for field in fields) << 10


def kills_for_memory() -> int:
    """By the kernel, in a container."""
    for path in KILL_COUNTS:
        with suppress(OSError), open(path, "rb") as file:
            return sum(int(line.split()[1]) for line in file if line.startswith(b"oom_kill "))
    return 0


class Disk:
    """Docker's writable layer has no size, and a tmpfs has no bound on empty files.

    The layer shares its disk with others, so a fall in free space is only a reason to count.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._since = time.time()
        self._free = _free_space()
        self._until_count = most

    def is_overfull(self) -> bool:
        before, self._free = self._free, _free_space()
        self._until_count -= max(before - self._free, 0)
        if self._until_count > 0:
            return False
        signal_all(signal.SIGSTOP)
        room = self._most - self._written()
        self._free = _free_space()
        self._until_count = max(room, LEAST_GROWTH)
        if room >= 0:
            signal_all(signal.SIGCONT)
        return room < 0

    def _written(self) -> int:
        sizes = {}
        try:
            for status in _entries("/", os.stat("/").st_dev) + _nameless_files():
                if status.st_ctime >= self._since - 0.1:
                    sizes[status.st_dev, status.st_ino] = status.st_blocks * 512 + ENTRY_BYTES
        except OSError:  # folders nested too deeply to be counted
            return self._most + 1
        return sum(sizes.values())


def _free_space() -> int:
    disk = os.statvfs("/")
    return disk.f_bfree * disk.f_frsize + disk.f_ffree * ENTRY_BYTES


def _entries(root: str, device: int) -> list[os.stat_result]:
    found, folders = [], [root]
    while folders:
        with suppress(FileNotFoundError):  # the code stops a moment after it is told to
            for entry in os.scandir(folders.pop()):
                found.append(status := entry.stat(follow_symlinks=False))
                if stat.S_ISDIR(status.st_mode) and status.st_dev == device:
                    folders.append(entry.path)
    return found


def _nameless_files() -> list[os.stat_result]:
    found = []
    for pid in others():
        with suppress(OSError):
            found += [entry.stat() for entry in os.scandir(f"/proc/{pid}/fd")]
    return [status for status in found if not status.st_nlink]
