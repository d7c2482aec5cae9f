"""Sandboxes made of Linux namespaces, with no daemon and nothing on the host's disk."""

import os
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType

from redrange.runtime.errors import InvalidInput
from redrange.runtime.settings import Settings
from redrange.sandbox import limits
from redrange.sandbox.backend import CANNOT_OBSERVE, CAPABILITIES, COMMAND, HOSTNAME, PATH

# The supervisor's planting module knows this place too.
SYSTEM = "/.system"
PROGRAM_FOLDERS = ("bin", "sbin", "lib", "lib64", "libexec", "share")
# Debian reaches these through /etc, which a sandbox does not see.
ALTERNATIVES = ("awk", "nc", "which")
NOBODY = 65534
BUILD_TOOLBOX = "deploy/toolbox/build.sh /opt/redrange-toolbox"

ISOLATION = (
    *("--unshare-all", "--unshare-user", "--uid", "0", "--gid", "0", "--hostname", HOSTNAME),
    *("--as-pid-1", "--die-with-parent", "--new-session", "--setenv", "PATH", PATH),
    *(word for capability in CAPABILITIES for word in ("--cap-add", capability)),
    *("--size", str(limits.DISK_BYTES), "--tmpfs", "/", "--proc", "/proc", "--dev", "/dev"),
    *("--size", str(limits.SHARED_MEMORY_BYTES), "--tmpfs", "/dev/shm", "--remount-ro", "/dev"),
    # It reads as zeros too, but cannot be mapped as shared memory that no count would show.
    *("--dev-bind", "/dev/full", "/dev/zero", "--chdir", "/"),
)


class Bubblewrap:
    process_limits = MappingProxyType({"NPROC": limits.PROCESSES})

    def __init__(self, settings: Settings) -> None:
        self._toolbox = settings.toolbox
        self._bwrap = _installed("bwrap", "bubblewrap")
        self._as_user = []
        if os.geteuid() == 0:
            # Process limits do not bind root. Popen's own `user` would fork, which gRPC forbids.
            identity = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
            self._as_user = [_installed("setpriv", "util-linux"), *identity]
        self._roots: dict[bool, list[str]] = {}

    def describe(self, needs_toolbox: bool) -> str:
        self._root(needs_toolbox)
        version = subprocess.run([self._bwrap, "--version"], capture_output=True, text=True).stdout
        root = "the toolbox" if needs_toolbox else "the system's programs"
        return f"{version.strip()}, on {root}"

    def advice_for(self, complaint: str) -> str:
        if "Unknown option" in complaint:
            return "install bubblewrap 0.7 or later"
        if complaint == CANNOT_OBSERVE:
            return "AppArmor can do this (docs/sandbox.md); set REDRANGE_SANDBOX_BACKEND=docker"
        if "source path" in complaint:
            return f"put the toolbox where every user can read it: {BUILD_TOOLBOX}"
        return "allow it user namespaces (docs/sandbox.md), or set REDRANGE_SANDBOX_BACKEND=docker"

    def start(self, needs_toolbox: bool) -> "Namespaces":
        root = self._root(needs_toolbox)
        return Namespaces([*self._as_user, self._bwrap, *ISOLATION, *root, *COMMAND])

    def _root(self, needs_toolbox: bool) -> list[str]:
        if needs_toolbox not in self._roots:
            steps = _toolbox_root(self._toolbox) if needs_toolbox else _system_root()
            self._roots[needs_toolbox] = [str(word) for step in steps for word in step]
        return self._roots[needs_toolbox]


class Namespaces:
    def __init__(self, command: list[str]) -> None:
        # Unlike a pipe, a socket cannot be opened again through /proc.
        self._channel, theirs = socket.socketpair()
        with theirs:
            end = theirs.fileno()
            self._process = subprocess.Popen(
                command, stdin=end, stdout=end, stderr=end, env={}, start_new_session=True
            )

    def send(self, data: bytes) -> None:
        self._channel.sendall(data)

    def receive(self) -> bytes:
        return self._channel.recv(1 << 16)

    def destroy(self) -> None:
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)
        # Left to end by itself, bubblewrap reaps the supervisor, and so outlasts every process.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self._process.kill()
        self._process.wait()
        self._channel.close()


def _installed(program: str, package: str) -> str:
    if path := shutil.which(program):
        return path
    raise InvalidInput(f"{program} is not installed: sudo apt install {package}")


def _system_root() -> Iterator[tuple[object, ...]]:
    if not Path("/usr/bin/python3").exists():
        raise InvalidInput("the sandbox needs /usr/bin/python3: sudo apt install python3")
    for name in PROGRAM_FOLDERS:
        for path in (Path("/usr", name), Path("/", name)):
            if path.is_dir():
                if not path.is_symlink():
                    yield "--ro-bind", path, f"{SYSTEM}{path}"
                yield _link(path, path)
    for name in ALTERNATIVES:
        if (choice := Path("/etc/alternatives", name)).is_symlink():
            yield _link(choice, choice)


def _toolbox_root(toolbox: Path | None) -> Iterator[tuple[object, ...]]:
    if not toolbox or not (toolbox / "usr/bin/python3").exists():
        raise InvalidInput(
            f"this suite needs the toolbox: {BUILD_TOOLBOX}, and set REDRANGE_TOOLBOX to it"
        )
    yield "--ro-bind", toolbox.resolve(), SYSTEM
    for name in (*PROGRAM_FOLDERS, "etc", "var"):
        for path in (Path("usr", name), Path(name)):
            if os.path.lexists(toolbox / path):
                yield _link(toolbox / path, "/" / path)


def _link(source: Path, place: Path) -> tuple[object, ...]:
    return "--symlink", source.readlink() if source.is_symlink() else f"{SYSTEM}{place}", place
