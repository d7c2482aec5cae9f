"""Progress and messages, on standard error."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from redrange.client.searches import BROKEN, goal_counts, goal_requests
from redrange.client.wording import counted
from redrange.common.names import is_search
from redrange.common.runs import finished
from redrange.common.text import visible
from redrange.v1.run_pb2 import Counts, Run

LOG_LINE_SECONDS = 10


def say(message: str) -> None:
    print(visible(message), file=sys.stderr, flush=True)


def outcomes(counts: Counts) -> str:
    awaiting = counts.awaiting_controls
    return (
        f"{counts.passed} pass, {counts.failed} fail, {counts.unscored} unscored"
        + f" ({awaiting} of them wait for proof that the target works)" * bool(awaiting)
        + f", {counts.errors} error"
    )


def _done_of(run: Run) -> tuple[int, int]:
    """A search adds cases as it goes, so it is measured against its budget of requests."""
    if is_search(run.spec):
        return goal_requests(run), run.spec.attack.max_queries
    return finished(run.counts), run.counts.total


def _status(run: Run) -> str:
    if is_search(run.spec):
        broken = f"{goal_counts(run)[BROKEN]} of {counted(len(run.goals), 'goal')} broken"
        return broken if run.goals else "starting"
    step, steps = run.attack_progress.step, run.spec.attack.steps
    if not 0 < step <= steps:
        return outcomes(run.counts)
    return f"step {step} of {steps}, success {run.attack_progress.success:.0%}"


@contextmanager
def waiting(message: str) -> Iterator[None]:
    """A spinner on a terminal; in a log, a line now and then."""
    if not sys.stderr.isatty():
        start = time.monotonic()
        with _periodic_log(lambda: f"{message}: {time.monotonic() - start:.0f} s so far"):
            yield
        return
    from rich import progress
    from rich.console import Console

    columns = progress.SpinnerColumn(), message, progress.TimeElapsedColumn()
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as spinner:
        spinner.add_task("", total=None)
        yield


@contextmanager
def progress_bar(run: Run) -> Iterator[Callable[[Run], None]]:
    """A bar on a terminal; in a log, a line now and then."""
    latest = _ProgressText(run)
    if not sys.stderr.isatty():
        with _periodic_log(latest.log_line):
            yield latest.advance
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.BarColumn(bar_width=None),
        progress.MofNCompleteColumn(),
        # Formatted at each refresh, so that it shows a stall too.
        progress.TextColumn("{task.fields[latest]}"),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as bar:
        done, total = _done_of(run)
        task = bar.add_task("", total=total, completed=done, latest=latest)

        def advance(run: Run) -> None:
            latest.advance(run)
            bar.update(task, completed=_done_of(run)[0])

        yield advance


class _ProgressText:
    """A run's progress, and how long it has not changed."""

    def __init__(self, run: Run) -> None:
        self._run, self._since = run, time.monotonic()

    def advance(self, run: Run) -> None:
        if finished(run.counts) != finished(self._run.counts):
            self._since = time.monotonic()
        self._run = run

    def __str__(self) -> str:
        quiet = time.monotonic() - self._since
        silence = f"; waiting {quiet:.0f} s" if quiet >= LOG_LINE_SECONDS else ""
        return _status(self._run) + silence

    def log_line(self) -> str:
        done, total = _done_of(self._run)
        return f"{done}/{total}: {self}"


@contextmanager
def _periodic_log(line: Callable[[], str]) -> Iterator[None]:
    """Logs on a timer rather than on progress, so that a stalled run is reported too."""
    done = threading.Event()

    def repeat() -> None:
        # If nobody reads the log any more, the command's next message meets the same error.
        with suppress(OSError):
            while not done.wait(LOG_LINE_SECONDS):
                say(line())

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
