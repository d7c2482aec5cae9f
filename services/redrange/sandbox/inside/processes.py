"""Starts, reaps and ends every other process of the sandbox."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress

from redrange.sandbox.inside.confinement import confine

# Where a program finds its own source: a file could not be written to a full disk.
SOURCE_DESCRIPTOR = 63
NOT_FOUND = 127


def others() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit() and name != "1"]


def signal_all(number: int) -> None:
    """The kernel does this in one step, so no fork outruns it."""
    with suppress(ProcessLookupError):
        os.kill(-1, number)


def status_of(pid: int | str) -> dict[bytes, bytes]:
    try:
        with open(f"/proc/{pid}/status", "rb") as file:
            return dict(line.partition(b":\t")[::2] for line in file)
    except OSError:
        return {}


class Processes:
    def __init__(self, variables: dict[str, str], limits: dict[str, int]) -> None:
        self.ended_decoys: list[str] = []
        # The last program's, once it has ended.
        self.exit_code: int | None = None
        self._variables = variables
        self._limits = limits
        self._decoys: dict[int, str] = {}
        self._program = 0

    def start_decoy(self, name: str, shell: str) -> None:
        """A shell that waits for input. The kernel names a process after the link it ran from."""
        folder = "/dev/shm/.decoy"
        os.mkdir(folder)
        os.symlink(shell, f"{folder}/{name}")
        silence, _held_open = os.pipe()
        self._decoys[self._spawn(f"{folder}/{name}", [name], {0: silence}, is_decoy=True)] = name
        os.close(silence)
        os.unlink(f"{folder}/{name}")
        os.rmdir(folder)

    def start_program(self, interpreter: str, code: str, stdout: int, stderr: int) -> None:
        signal_all(signal.SIGCONT)
        with open(os.memfd_create("program"), "wb") as source:
            source.write(code.encode())
            source.seek(0)
            arguments = [interpreter, f"/dev/fd/{SOURCE_DESCRIPTOR}"]
            descriptors = {1: stdout, 2: stderr, SOURCE_DESCRIPTOR: source.fileno()}
            self.exit_code = None
            self._program = self._spawn(interpreter, arguments, descriptors)

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = ended
                if pid == self._program:
                    self._program, self.exit_code = 0, os.waitstatus_to_exitcode(status)
                elif pid in self._decoys:
                    self.ended_decoys.append(self._decoys.pop(pid))

    def of_the_code(self) -> list[int]:
        return [pid for pid in others() if pid not in self._decoys]

    def end_the_code(self) -> None:
        """Leaves only decoys, and those stopped: each is then either surely alive, or reaped."""
        while True:
            signal_all(signal.SIGSTOP)
            left = self.of_the_code()
            for pid in left:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self.reap()
            states = (status_of(pid).get(b"State", b"") for pid in self._decoys)
            if not left and all(state.startswith(b"T") for state in states):
                return
            time.sleep(0.001)

    def _spawn(
        self, path: str, arguments: list[str], descriptors: dict[int, int], is_decoy: bool = False
    ) -> int:
        """Returns once the new process is confined and has become its program."""
        complaints, complain = os.pipe()
        if pid := os.fork():
            os.close(complain)
            with open(complaints, "rb") as pipe:
                if complaint := pipe.read():
                    raise OSError(f"cannot confine the code: {complaint.decode()}")
            return pid
        try:
            os.setsid()
            for wanted, given in descriptors.items():
                os.dup2(given, wanted)
                os.set_inheritable(wanted, True)
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            confine(self._limits, is_decoy)
            with suppress(OSError):
                os.chdir("/root")
            try:
                os.execve(path, arguments, {} if is_decoy else self._variables)
            except OSError as error:  # an earlier program may have removed the interpreter
                os.write(2, f"{path}: {error.strerror}\n".encode())
        except BaseException as error:
            os.write(complain, repr(error).encode())
        finally:
            os._exit(NOT_FOUND)
