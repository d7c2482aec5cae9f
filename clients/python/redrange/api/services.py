"""Reaches a server, or the services in this process, which start once and stop at exit."""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from redrange.cli.connecting import MAX_WAIT_SECONDS
from redrange.client import Client, ClientError

if TYPE_CHECKING:
    from redrange.stack.hosting import Settings


@dataclass
class _Stack:
    settings: "Settings"
    address: str = ""
    users: int = 0
    running: ExitStack = field(default_factory=ExitStack)


_stacks: list[_Stack] = []
_lock = threading.Lock()


class Services:
    """Keeps the settings that held when it was made, so that a run's results can be read later."""

    def __init__(self, server: str | None) -> None:
        self.server = os.environ.get("REDRANGE_SERVER", "") if server is None else server
        self._settings: Settings | None = None

    @contextmanager
    def client(self) -> Iterator[Client]:
        stack = None if self.server else self._take_stack()
        try:
            address = stack.address if stack else self.server
            with Client(address, patience=MAX_WAIT_SECONDS) as client:
                yield client
        finally:
            if stack:
                with _lock:
                    stack.users -= 1

    def _take_stack(self) -> _Stack:
        from redrange.stack import hosting

        with _lock:
            try:
                self._settings = self._settings or hosting.load_settings()
                # Tests may give each run a home of its own, and remove it afterwards.
                is_gone = not self._settings.home.exists()
                for stack in _stacks[:]:
                    if not stack.users and (is_gone or stack.settings != self._settings):
                        _stacks.remove(stack)
                        stack.running.close()
                if not (found := next((s for s in _stacks if s.settings == self._settings), None)):
                    found = _Stack(self._settings)
                    found.address = found.running.enter_context(hosting.embedded(self._settings))
                    _stacks.append(found)
                    # Last in, first out: it must stop before what its imports clean up at exit.
                    atexit.unregister(_stop_all)
                    atexit.register(_stop_all, os.getpid())
            except hosting.UserError as error:
                raise ClientError(str(error)) from None
            found.users += 1
            return found


def _stop_all(started_by: int) -> None:
    while _stacks and started_by == os.getpid():
        _stacks.pop().running.close()
