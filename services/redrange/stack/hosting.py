"""The two ways to host a stack: inside a command, or as a server."""

import asyncio
import gc
import os
import resource
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext

import uvloop

from redrange.runtime.errors import UserError
from redrange.runtime.settings import Settings, load_settings
from redrange.runtime.telemetry.logs import server_log
from redrange.stack.wiring import SERVICES, running

__all__ = ["Settings", "UserError", "embedded", "load_settings", "serve"]

OPEN_FILES = 10_240


def _tune_process() -> None:
    # Thousands of short-lived tasks a second would keep the collector busy at its default.
    gc.set_threshold(50_000)
    # Each request in flight is an open file.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


@contextmanager
def embedded(given: Settings | None = None) -> Iterator[str]:
    """Every service on a thread of this process; gives the address of its private socket."""
    settings = given or load_settings()
    _tune_process()
    started: Future[str] = Future()
    stop: Future[None] = Future()
    stopped = threading.Event()

    async def host() -> None:
        try:
            async with running((), None, settings) as address:
                started.set_result(address)
                await asyncio.wrap_future(stop)
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)
        finally:
            stopped.set()

    thread = threading.Thread(target=uvloop.run, args=[host()], daemon=True)
    thread.start()
    try:
        yield started.result()
    except KeyboardInterrupt:
        # The runs are safe once the stack has stopped; a model's download need not end.
        stop.set_result(None)
        stopped.wait()
        raise
    finally:
        if not stop.done():
            stop.set_result(None)
            thread.join()


def serve(names: Sequence[str], listen: str, on_ready: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM."""
    settings = load_settings()
    _tune_process()

    async def host(open_log: Callable[[], None]) -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with running(names, listen, settings) as address:
            on_ready(address)
            open_log()
            await stop.wait()
            # A second signal does not wait for the work in flight.
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, os._exit, 128 + number)

    with server_log(names or list(SERVICES)) as open_log, _metrics(settings.metrics_listen):
        uvloop.run(host(open_log))


def _metrics(address: str) -> AbstractContextManager[None]:
    if not address:
        return nullcontext()
    from redrange.runtime.telemetry.prometheus import exporting

    return exporting(address)
