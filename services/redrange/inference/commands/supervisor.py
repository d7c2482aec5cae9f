"""A script that runs one command in an empty folder, and then ends all that it started.

Its arguments are a socket's descriptor and the command. It leads a process group of its own. When
the socket closes, as it does even if redrange is killed, it ends the command early. Last, it writes
there the exit status, or why the command could not start. It imports only the standard library.
"""

import ctypes
import os
import select
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
# How long processes have to end by themselves, and then to die.
GRACE_SECONDS = 1.0


class Supervisor:
    def __init__(self, lifeline: int) -> None:
        self._lifeline = lifeline
        self._program = 0
        self._status: int | None = None
        self._signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        # It must outlive a signal to its group. Unlike SIG_IGN, a handler is not inherited.
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)

    def run(self, words: list[str]) -> int:
        """The exit status. A command that cannot be killed counts as killed."""
        ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
        self._program = os.posix_spawnp(words[0], words, os.environ, setsigdef=ignored_by_python)
        while self._reap() and self._status is None:
            if self._lifeline in select.select([self._lifeline, self._signals], [], [])[0]:
                break
            os.read(self._signals, 1024)
        os.killpg(0, signal.SIGTERM)
        deadline = time.monotonic() + GRACE_SECONDS
        while self._reap() and (late := time.monotonic() - deadline) < GRACE_SECONDS:
            # As each dies, its own children become ours.
            for child in self._children() if late > 0 else ():
                with suppress(OSError):
                    os.kill(child, signal.SIGKILL)
            time.sleep(0.005)
        return -signal.SIGKILL if self._status is None else self._status

    def _reap(self) -> bool:
        """Whether a child is still running."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._program:
                    self._status = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return False
        return True

    def _children(self) -> set[int]:
        found = {self._program} if self._status is None else set()
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                parent = (path / "stat").read_bytes().rpartition(b")")[2].split()[1]
                if int(parent) == os.getpid():
                    found.add(int(path.name))
        return found


def main() -> None:
    lifeline, words = int(sys.argv[1]), sys.argv[2:]
    os.set_inheritable(lifeline, False)
    if sys.platform == "linux":
        # A process that leaves the group, as a daemon does, then still ends as a child of ours.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    supervisor = Supervisor(lifeline)
    try:
        with tempfile.TemporaryDirectory(prefix="redrange-", ignore_cleanup_errors=True) as folder:
            os.chdir(folder)
            report = str(supervisor.run(words))
    except OSError as error:
        report = error.strerror or "it failed"
    with suppress(OSError):
        os.write(lifeline, report.encode())
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
