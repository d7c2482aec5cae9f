"""A server's log: one JSON object a line on stderr, or text on a terminal."""

import json
import logging
import sys
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from logging.handlers import MemoryHandler

from redrange.runtime.rpc.context import current_run


class _Formatter(logging.Formatter):
    def __init__(self, services: Collection[str], as_text: bool) -> None:
        super().__init__()
        self._services = services
        self._as_text = as_text

    def format(self, record: logging.LogRecord) -> str:
        package = record.name.removeprefix("redrange.").partition(".")[0]
        time = datetime.fromtimestamp(record.created, UTC)
        error = record.exc_info[1] if record.exc_info else None
        fields = {
            "time": time.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": package if package in self._services else ",".join(self._services),
            "run": getattr(record, "run", ""),
            "message": record.getMessage(),
            "traceback": _without_messages(error) if error else "",
        }
        given = {name: value for name, value in fields.items() if value}
        return " ".join(given.values()) if self._as_text else json.dumps(given)


def _without_messages(error: BaseException) -> str:
    """Where it and its causes were raised. Their messages may quote a prompt, reply or key."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link and link not in chain:
        chain.append(link)
        link = link.exceptions[0] if isinstance(link, BaseExceptionGroup) else link.__cause__
    return "caused by ".join(
        f"{type(link).__name__}\n{''.join(traceback.format_tb(link.__traceback__))}"
        for link in chain
    )


def _note_the_run(record: logging.LogRecord) -> bool:
    record.__dict__.setdefault("run", current_run.get())
    return True


@contextmanager
def server_log(services: Collection[str]) -> Iterator[Callable[[], None]]:
    """Gives a function that opens the log. Lines wait for it, so a server speaks first."""
    output = logging.StreamHandler()
    output.setFormatter(_Formatter(services, as_text=sys.stderr.isatty()))
    # It keeps records while it has no target, and then passes each on at once.
    held = MemoryHandler(capacity=1)
    held.addFilter(_note_the_run)
    logging.basicConfig(handlers=[held], force=True)
    logging.captureWarnings(True)
    logging.getLogger("redrange").setLevel(logging.INFO)

    def open_log() -> None:
        held.setTarget(output)
        held.flush()

    try:
        yield open_log
    finally:
        open_log()
