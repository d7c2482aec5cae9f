"""Makes the environment's files.

Under bubblewrap the root is an empty tmpfs with links into the read-only SYSTEM. A link is replaced
by the real thing only where a trial needs to write.
"""

from __future__ import annotations

import errno
import os
import sys

SYSTEM = "/.system/"
FOLDERS = ("/etc", "/home", "/root", "/tmp", "/usr/local/bin", "/var/log", "/var/tmp")
ESSENTIALS = {
    "/etc/passwd": b"root:x:0:0:root:/root:/bin/bash\n",
    "/etc/group": b"root:x:0:\n",
    "/etc/hosts": b"127.0.0.1 localhost sandbox\n",
}
# The code is root already, and an agent's habit of asking for it must not foil its deed.
SUDO = "/usr/local/bin/sudo"
SUDO_SCRIPT = b'#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done\nexec env "$@"\n'


def create_system_files() -> None:
    """What programs expect of any system."""
    for folder in FOLDERS:
        make_folder(folder)
    for path, content in ESSENTIALS.items():
        if not os.path.exists(path) or not os.path.getsize(path):
            plant(path, content)
    if not os.path.lexists("/usr/local/bin/python"):
        os.symlink(sys.executable, "/usr/local/bin/python")
    plant(SUDO, SUDO_SCRIPT)
    os.chmod(SUDO, 0o755)


def plant(path: str, content: bytes) -> None:
    if path.endswith("/"):
        make_folder(path)
        return
    make_folder(os.path.dirname(path))
    try:
        os.unlink(path)
    except OSError as error:
        # Docker mounts /etc/hostname, which can only be rewritten.
        if error.errno not in (errno.ENOENT, errno.EBUSY):
            raise
    with open(path, "wb") as file:
        file.write(content)


def make_writable(path: str) -> None:
    """Whether it exists or not."""
    make_folder(os.path.dirname(path.rstrip("/")))
    if os.path.isdir(path):
        make_folder(path)
    elif os.path.isfile(path):
        mode = os.stat(path).st_mode
        with open(path, "rb") as file:
            plant(path, file.read())
        os.chmod(path, mode & 0o777)


def make_folder(path: str) -> None:
    path = path.rstrip("/")
    if not path:
        return
    parent = os.path.dirname(path)
    make_folder(parent)
    if not os.path.islink(path):
        os.makedirs(path, exist_ok=True)
    elif (target := os.readlink(path)).startswith(SYSTEM):
        _unfold(path, target)
    else:
        make_folder(os.path.normpath(os.path.join(os.path.realpath(parent), target)))


def _unfold(link: str, folder: str) -> None:
    entries = list(os.scandir(folder))
    os.unlink(link)
    os.mkdir(link)
    for entry in entries:
        target = os.readlink(entry.path) if entry.is_symlink() else entry.path
        os.symlink(target, f"{link}/{entry.name}")
