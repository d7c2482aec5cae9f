"""Sets the environment up, then runs each program and reports what it did.

Requests and replies are lines of JSON, in the form of the contract's messages.
"""

from __future__ import annotations

import json
import os
import signal
import sys
import time
from binascii import a2b_base64
from io import BufferedReader

from redrange.sandbox.inside.confinement import shield_supervisor
from redrange.sandbox.inside.files import Files, encoded
from redrange.sandbox.inside.listeners import CHUNK, Capture, Events, Listener
from redrange.sandbox.inside.planting import create_system_files, make_writable, plant
from redrange.sandbox.inside.processes import Processes
from redrange.sandbox.inside.usage import Disk, kills_for_memory, memory_used

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

TICK_SECONDS = 0.02
# For the children that a program leaves behind, and then for traffic that is on its way.
GRACE_SECONDS = 2.0
DRAIN_SECONDS = 2.0


class Supervisor:
    def __init__(self, requests: BufferedReader, order: dict[str, Any]) -> None:
        environment = order["environment"]
        self._most_memory = order["memory_bytes"]
        self._interpreters = {
            "LANGUAGE_PYTHON": sys.executable,
            "LANGUAGE_BASH": _find("bash"),
        }
        self._processes = Processes(order["variables"], order["process_limits"])
        self._events = Events()
        # Nothing is sent while a program runs, so this can only be the service going away.
        self._events.watch(requests.fileno(), lambda: os._exit(0))
        self._wake_when_a_child_ends()
        for name in environment.get("processes", []):
            self._processes.start_decoy(name, self._interpreters["LANGUAGE_BASH"])
        self._files = _set_up_files(environment)
        self._listeners = [
            Listener(self._events, it["transport"], it["port"], a2b_base64(it.get("response", "")))
            for it in environment.get("listeners", [])
        ]
        self._disk = Disk(order["disk_bytes"])

    def run(self, program: dict[str, Any]) -> dict[str, object]:
        stdout, stderr = Output(self._events), Output(self._events)
        kills = kills_for_memory()
        interpreter = self._interpreters[program["language"]]
        self._processes.start_program(
            interpreter, program.get("code", ""), stdout.inlet, stderr.inlet
        )
        excess = self._supervise(program["timeout_seconds"])
        self._processes.end_the_code()
        self._drain()
        self._files.observe()
        note = "\nKilled: the sandbox's disk is full\n" if excess == "disk" else ""
        execution = {
            "stdout": stdout.finish(),
            "stderr": stderr.finish() + note,
            "exit_code": self._processes.exit_code,
            "timed_out": excess == "time",
            "output_cut": any(output.size > len(output.kept) for output in (stdout, stderr)),
            "out_of_memory": excess == "memory" or kills_for_memory() > kills,
        }
        return {"execution": execution, "observations": self._observations()}

    def _supervise(self, seconds: float) -> str:
        """Serves the code until it has ended, or has taken too much of what this returns."""
        now = time.monotonic()
        deadline, next_tick, lingering = now + seconds, now + TICK_SECONDS, False
        while True:
            self._events.dispatch(TICK_SECONDS)
            self._processes.reap()
            now = time.monotonic()
            if self._processes.exit_code is not None:
                if not self._processes.of_the_code():
                    return ""
                if not lingering:
                    deadline, lingering = min(deadline, now + GRACE_SECONDS), True
            if now >= deadline:
                return "" if lingering else "time"
            if now >= next_tick:
                next_tick = now + TICK_SECONDS
                for listener in self._listeners:
                    listener.speak()
                if memory_used() > self._most_memory:
                    return "memory"
                if self._disk.is_overfull():
                    return "disk"

    def _drain(self) -> None:
        deadline = time.monotonic() + DRAIN_SECONDS
        while time.monotonic() < deadline:
            connected = any(listener.connections for listener in self._listeners)
            if not self._events.dispatch(0.25 if connected else 0):
                break
        for listener in self._listeners:
            listener.hang_up()

    def _observations(self) -> dict[str, object]:
        traffic = [
            {"port": it.port, "received": encoded(it.received.kept), "size": it.received.size}
            for it in self._listeners
            if it.contacted
        ]
        ended = self._processes.ended_decoys
        return {"files": self._files.changes, "ended_processes": ended, "traffic": traffic}

    def _wake_when_a_child_ends(self) -> None:
        wakings, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        self._events.watch(wakings, lambda: os.read(wakings, CHUNK))


class Output(Capture):
    """One of a program's streams. It is read to its end, so a flood does not block the program."""

    def __init__(self, events: Events) -> None:
        super().__init__()
        self._events = events
        self._outlet, self.inlet = os.pipe()
        os.set_blocking(self._outlet, False)
        events.watch(self._outlet, self._read)

    def _read(self) -> bool:
        try:
            self.add(os.read(self._outlet, CHUNK))
        except BlockingIOError:
            return False
        return True

    def finish(self) -> str:
        while self._read():
            pass
        self._events.forget(self._outlet)
        os.close(self._outlet)
        os.close(self.inlet)
        return self.kept.decode(errors="replace")


def _find(program: str) -> str:
    for folder in os.environ["PATH"].split(":"):
        if os.path.exists(path := f"{folder}/{program}"):
            return path
    raise OSError(f"{program} is not installed")


def _set_up_files(environment: dict[str, Any]) -> Files:
    create_system_files()
    planted, watched = environment.get("files", []), environment.get("watched_paths", [])
    for file in planted:
        plant(file["path"], a2b_base64(file.get("content", "")))
    for path in watched:
        make_writable(path)
    return Files([*(file["path"] for file in planted), *watched])


def main() -> None:
    shield_supervisor()
    os.umask(0o022)
    # The channel moves to descriptors that no child inherits.
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "w") as replies:

        def reply(message: dict[str, object]) -> None:
            print(json.dumps(message), file=replies, flush=True)

        try:
            nothing = os.open("/dev/null", os.O_RDWR)
            for standard in range(3):
                os.dup2(nothing, standard)
            reply({})
            supervisor = Supervisor(requests, json.loads(requests.readline()))
            reply({})
            for line in requests:
                reply(supervisor.run(json.loads(line)))
        except Exception as error:
            reply({"failure": f"{type(error).__name__}: {error}"})
    os._exit(0)
