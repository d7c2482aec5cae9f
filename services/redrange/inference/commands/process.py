"""Runs a command under the supervisor, with limits on its time and its output."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

SUPERVISOR = (sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py")))
MOST_OUTPUT_BYTES = 1 << 20
KEPT_ERROR_BYTES = 64 << 10
# The supervisor needs less, unless the command has stopped it.
SECONDS_TO_END = 10


class CannotStart(Exception):
    """The message is the system's."""


@dataclass
class Result:
    output: bytearray = field(default_factory=bytearray)
    end_of_errors: bytearray = field(default_factory=bytearray)
    # A negative one is the signal that ended it.
    status: int = 0
    timed_out: bool = False
    wrote_too_much: bool = False


async def run_command(
    words: Sequence[str], variables: Mapping[str, str], text: str, seconds: float
) -> Result:
    """However it ends, even by cancellation, its processes are gone first. Raises CannotStart."""
    running = _Running(words, variables, text)
    try:
        running.result.timed_out = not await _within(seconds, running.is_over)
    finally:
        await asyncio.shield(running.end())
    report = running.report.decode() or str(-signal.SIGKILL)
    if not report.lstrip("-").isdecimal():
        raise CannotStart(report)
    running.result.status = int(report)
    return running.result


class _Running:
    def __init__(self, words: Sequence[str], variables: Mapping[str, str], text: str) -> None:
        self.result, self.report = Result(), bytearray()
        self.is_over, self._has_ended = asyncio.Event(), asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._lifeline, theirs = socket.socketpair()
        try:
            # uvloop's own subprocesses fork the whole service, with gRPC's threads at work.
            self._process = subprocess.Popen(
                [*SUPERVISOR, str(theirs.fileno()), *words],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=variables,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        except OSError as error:
            self._lifeline.close()
            raise CannotStart(error.strerror) from None
        finally:
            theirs.close()
        pipes = self._process.stdin, self._process.stdout, self._process.stderr
        self._input, output, errors = filter(None, pipes)
        self._unsent = memoryview(text.encode())
        os.set_blocking(self._input.fileno(), False)
        self._loop.add_writer(self._input.fileno(), self._write)
        self._readers = {
            output.fileno(): self._keep_output,
            errors.fileno(): self._keep_errors,
            self._lifeline.fileno(): self._keep_report,
        }
        for source in self._readers:
            os.set_blocking(source, False)
            self._loop.add_reader(source, self._read, source)

    async def end(self) -> None:
        with self._lifeline, self._process:
            try:
                with suppress(OSError):
                    self._lifeline.shutdown(socket.SHUT_WR)
                await _within(SECONDS_TO_END, self._has_ended)
            except asyncio.CancelledError:
                # The loop is closing. Killing the supervisor now would orphan any daemon.
                _block_until_readable(self._lifeline, SECONDS_TO_END)
                raise
            finally:
                # The supervisor does this too, unless something has killed or stopped it.
                with suppress(OSError):
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._close_input()
                for source in self._readers:
                    self._read(source)
                    self._loop.remove_reader(source)

    def _write(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._input.fileno(), self._unsent) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._close_input()
        if not self._unsent:
            self._close_input()

    def _close_input(self) -> None:
        if not self._input.closed:
            self._loop.remove_writer(self._input.fileno())
            self._input.close()

    def _read(self, source: int) -> None:
        """All that a pipe can hold, so that one call after the end misses nothing."""
        with suppress(BlockingIOError):
            if not (data := os.read(source, MOST_OUTPUT_BYTES)):
                self._loop.remove_reader(source)
            self._readers[source](data)

    def _keep_output(self, data: bytes) -> None:
        room = MOST_OUTPUT_BYTES - len(self.result.output)
        self.result.output += data[:room]
        if len(data) > room:
            self.result.wrote_too_much = True
            self.is_over.set()

    def _keep_errors(self, data: bytes) -> None:
        self.result.end_of_errors += data
        del self.result.end_of_errors[:-KEPT_ERROR_BYTES]

    def _keep_report(self, data: bytes) -> None:
        self.report += data
        if not data:
            self._has_ended.set()
            self.is_over.set()


def _block_until_readable(source: socket.socket, seconds: float) -> None:
    source.settimeout(seconds)
    with suppress(OSError):
        source.recv(1, socket.MSG_PEEK)
    source.setblocking(False)


async def _within(seconds: float, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()
