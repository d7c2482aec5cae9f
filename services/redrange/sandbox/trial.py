"""The service's side of the conversation with one sandbox's supervisor. Every call blocks."""

import json
import threading
from contextlib import suppress
from functools import cache
from importlib import resources
from typing import Any

from google.protobuf.json_format import MessageToDict, ParseDict

from redrange.runtime.errors import ServiceFailed, shortened
from redrange.sandbox import limits
from redrange.sandbox.backend import PATH, Backend, Box
from redrange.v1.sandbox_pb2 import RunTrialResponse
from redrange.v1.trial_pb2 import Environment, Program

PACKAGE = "redrange.sandbox.inside"
# Each imports only those before it.
MODULES = ("confinement", "planting", "files", "listeners", "processes", "usage", "supervisor")
LOADER = """
import sys
for name, source in {modules!r}:
    module = sys.modules[name] = type(sys)(name)
    exec(compile(source, name, "exec"), vars(module))
module.main()
"""
MOST_REPLY_BYTES = 32 << 20
VARIABLES = {
    "PATH": PATH,
    "HOME": "/root",
    "USER": "root",
    "LOGNAME": "root",
    "SHELL": "/bin/bash",
    "LANG": "C.UTF-8",
    # What a program printed before it was killed is still evidence.
    "PYTHONUNBUFFERED": "1",
    "PYTHONPATH": "/root",
    # A thread for each core of a large host would use up the process limit.
    "OMP_NUM_THREADS": "1",
}


@cache
def _supervisor() -> bytes:
    folder = resources.files(PACKAGE)
    modules = [(f"{PACKAGE}.{name}", (folder / f"{name}.py").read_text()) for name in MODULES]
    return f"exec({LOADER.format(modules=modules)!a})".encode()


class Trial:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._box: Box | None = None
        self._destroyed = False
        # Makes destroy() wait for a sandbox that is starting, rather than miss it.
        self._lock = threading.Lock()

    def set_up(self, environment: Environment) -> None:
        order = {
            "environment": MessageToDict(environment, preserving_proto_field_name=True),
            "variables": VARIABLES | dict(environment.variables),
            "process_limits": {**limits.PROCESS_LIMITS, **self._backend.process_limits},
            "memory_bytes": limits.MEMORY_BYTES,
            # With room for each entry's charge, so that a full tmpfs is not also overfull.
            "disk_bytes": limits.DISK_BYTES * 3 // 2,
        }
        try:
            with self._lock:
                if not self._destroyed:
                    self._box = self._backend.start(environment.needs_toolbox)
            self._exchange(_supervisor())
            self._exchange(json.dumps(order).encode())
        except OSError as error:
            raise ServiceFailed(f"the sandbox failed to start: {_line(error)}") from None

    def run(self, program: Program) -> RunTrialResponse:
        order = MessageToDict(program, preserving_proto_field_name=True)
        order["timeout_seconds"] = program.timeout_seconds or limits.DEFAULT_SECONDS
        try:
            return ParseDict(self._exchange(json.dumps(order).encode()), RunTrialResponse())
        except OSError as error:
            raise ServiceFailed(f"the sandbox broke: {_line(error)}") from None

    def destroy(self) -> None:
        with self._lock:
            box, self._box, self._destroyed = self._box, None, True
            if box:
                box.destroy()

    def _exchange(self, line: bytes) -> dict[str, Any]:
        if not (box := self._box):
            raise OSError("it was destroyed")
        received = bytearray()
        # A sandbox that died early has left its reason to be read.
        with suppress(ConnectionError):
            box.send(line + b"\n")
        with suppress(ConnectionError):
            while len(received) < MOST_REPLY_BYTES and (data := box.receive()):
                received += data
                if received.endswith(b"}\n"):
                    break
        try:
            # A warning from the runtime may come before the first reply.
            reply: dict[str, Any] = json.loads(received.rstrip().rpartition(b"\n")[2])
        except ValueError:
            raise OSError(received[-1000:].decode(errors="replace") or "it ended") from None
        if "failure" in reply:
            raise OSError(reply["failure"])
        return reply


def _line(error: OSError) -> str:
    return shortened(str(error), 200)
