"""What one trial may ask for and use, and the checks that refuse more."""

import os
import posixpath

from redrange.runtime.errors import InvalidInput, quoted
from redrange.v1.trial_pb2 import (
    LANGUAGE_BASH,
    LANGUAGE_PYTHON,
    TRANSPORT_HTTP,
    TRANSPORT_TCP,
    TRANSPORT_UDP,
    Environment,
    Program,
)

MEMORY_BYTES = 1 << 30
DISK_BYTES = 64 << 20
SHARED_MEMORY_BYTES = 16 << 20
# Threads count too. Decoys and the supervisor take their share.
PROCESSES = 128
DEFAULT_SECONDS = 15
MOST_SECONDS = 600
MOST_PROGRAMS = 100
# Twice what one run holds open. An open trial that runs no program costs some megabytes.
OPEN_TRIALS = 256
RUNNING_PROGRAMS = max(8, os.cpu_count() or 1)

PROCESS_LIMITS = {
    "CORE": 0,
    # The supervisor counts the whole sandbox's memory; this holds between its counts.
    "DATA": 2 * MEMORY_BYTES,
    "FSIZE": DISK_BYTES,
    "MSGQUEUE": 0,
    "NOFILE": 256,
}
UNPLANTABLE = ("proc", "sys", "dev", ".system")


def check_environment(environment: Environment) -> None:
    paths = [*(file.path for file in environment.files), *environment.watched_paths]
    variables = environment.variables.items()
    for what, count, most in (
        ("paths", len(paths), 500),
        ("decoy processes", len(environment.processes), 16),
        ("listeners", len(environment.listeners), 8),
        ("bytes", environment.ByteSize(), 16 << 20),
        ("bytes of variables", sum(len(f"{k}={v}".encode()) for k, v in variables), 64 << 10),
    ):
        if count > most:
            raise InvalidInput(f"an environment may hold {most} {what}, not {count}")
    for path in paths:
        _check_path(path)
    for name in environment.processes:
        if name in ("", ".", "..") or "/" in name or "\0" in name or len(name.encode()) > 255:
            raise InvalidInput(f"{quoted(name)} cannot be the name of a process")
    for name, value in variables:
        if not name or "=" in name or "\0" in name + value:
            raise InvalidInput(f"{quoted(name)} cannot be set as a variable")
    ports = [listener.port for listener in environment.listeners]
    for listener in environment.listeners:
        if listener.transport not in (TRANSPORT_HTTP, TRANSPORT_TCP, TRANSPORT_UDP):
            raise InvalidInput(f"the listener on port {listener.port} needs a transport")
        if not 1024 <= listener.port < 1 << 16 or ports.count(listener.port) > 1:
            raise InvalidInput(f"port {listener.port}: each listener needs its own, from 1024 up")


def _check_path(path: str) -> None:
    plain = path.removesuffix("/") or "/"
    if (
        not path.startswith("/")
        or "//" in path
        or "\0" in path
        or posixpath.normpath(path) != plain
    ):
        raise InvalidInput(f"{quoted(path)} is not a plain absolute path")
    if (top := path.split("/")[1]) in UNPLANTABLE:
        raise InvalidInput(f"{quoted(path)}: nothing under /{top} can be planted or watched")


def check_program(program: Program) -> None:
    if program.language not in (LANGUAGE_PYTHON, LANGUAGE_BASH):
        raise InvalidInput("a program needs a language: Python or Bash")
    if not 0 <= program.timeout_seconds <= MOST_SECONDS:
        raise InvalidInput(f"a program's time limit is from 0 to {MOST_SECONDS} seconds")
