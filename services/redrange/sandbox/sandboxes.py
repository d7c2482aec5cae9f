"""Picks the back end, bounds how much runs at once, and destroys every sandbox that it starts."""

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar

from redrange.runtime.errors import InvalidInput, ServiceFailed, shortened
from redrange.runtime.settings import Settings
from redrange.sandbox import limits
from redrange.sandbox.backend import CANNOT_OBSERVE, Backend
from redrange.sandbox.trial import Trial
from redrange.v1.sandbox_pb2 import RunTrialResponse
from redrange.v1.trial_pb2 import LANGUAGE_BASH, Environment, Program

T = TypeVar("T")
Runner = Callable[[Program], Awaitable[RunTrialResponse]]

# Beyond a program's own limit. A supervisor that is silent for this long is broken.
MAX_WAIT_SECONDS = 90
# The start-up trial writes a file and takes all permissions away. The file must still be seen.
PROBE_FILE = "/srv/probe/file"
PROBE = Program(
    language=LANGUAGE_BASH,
    code=f"echo ready > {PROBE_FILE}; chmod 000 {PROBE_FILE} /srv/probe && echo ready",
)


def _construct(name: str, settings: Settings) -> Backend:
    if name == "docker":
        from redrange.sandbox.containers import Docker

        return Docker(settings)
    from redrange.sandbox.bubblewrap import Bubblewrap

    return Bubblewrap(settings)


class Sandboxes:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # With the toolbox and without: the back end that has worked, and its description.
        self._working: dict[bool, tuple[Backend, str]] = {}
        self._probing = asyncio.Lock()
        self._open = asyncio.Semaphore(limits.OPEN_TRIALS)
        self._running = asyncio.Semaphore(limits.RUNNING_PROGRAMS)
        self._live: set[Trial] = set()
        # Made on demand. They last until close(), as they must: bubblewrap dies with its thread.
        self._threads = ThreadPoolExecutor(2 * limits.OPEN_TRIALS, "sandbox")

    async def describe(self, needs_toolbox: bool) -> str:
        return (await self._backend(needs_toolbox))[1]

    @asynccontextmanager
    async def trial(self, environment: Environment) -> AsyncIterator[Runner]:
        limits.check_environment(environment)
        backend, _ = await self._backend(environment.needs_toolbox)
        async with self._open, self._started(backend, environment) as run:
            yield run

    async def close(self) -> None:
        await asyncio.gather(*map(self._destroy, list(self._live)))
        self._threads.shutdown(wait=False)

    async def _backend(self, needs_toolbox: bool) -> tuple[Backend, str]:
        if needs_toolbox not in self._working:
            async with self._probing:
                if needs_toolbox not in self._working:
                    self._working[needs_toolbox] = await self._choose(needs_toolbox)
        return self._working[needs_toolbox]

    async def _choose(self, needs_toolbox: bool) -> tuple[Backend, str]:
        names = [str(self._settings.sandbox_backend)]
        if names == ["auto"]:
            # Only Docker has runtimes, and whoever names one must not silently get less.
            native = sys.platform == "linux" and not self._settings.sandbox_runtime
            names = ["bubblewrap", "docker"] if native else ["docker"]
        problems = []
        for name in names:
            try:
                return await self._probe(name, needs_toolbox)
            except InvalidInput as problem:
                problems.append(str(problem))
        raise InvalidInput(f"no sandbox: {'; or '.join(problems)}")

    async def _probe(self, name: str, needs_toolbox: bool) -> tuple[Backend, str]:
        backend = await self._call(partial(_construct, name, self._settings))
        description = await self._call(partial(backend.describe, needs_toolbox))
        environment = Environment(needs_toolbox=needs_toolbox, watched_paths=[PROBE_FILE])
        try:
            async with self._started(backend, environment) as run:
                result = await run(PROBE)
            if result.execution.stdout != "ready\n":
                raise ServiceFailed(f"Bash does not run: {shortened(result.execution.stderr)}")
            if [file.content for file in result.observations.files] != [b"ready\n"]:
                raise ServiceFailed(CANNOT_OBSERVE)
        except ServiceFailed as failure:
            raise InvalidInput(f"{name}: {failure}; {backend.advice_for(str(failure))}") from None
        return backend, description

    @asynccontextmanager
    async def _started(self, backend: Backend, environment: Environment) -> AsyncIterator[Runner]:
        trial = Trial(backend)
        programs = 0

        async def run(program: Program) -> RunTrialResponse:
            nonlocal programs
            limits.check_program(program)
            if (programs := programs + 1) > limits.MOST_PROGRAMS:
                raise InvalidInput(f"a trial may run {limits.MOST_PROGRAMS} programs")
            # The supervisor starts the program's clock, so this wait is not on it.
            async with self._running:
                return await self._call(partial(trial.run, program), program.timeout_seconds)

        self._live.add(trial)
        try:
            async with self._running:
                await self._call(partial(trial.set_up, environment))
            yield run
        finally:
            await asyncio.shield(self._destroy(trial))

    async def _destroy(self, trial: Trial) -> None:
        if trial in self._live:
            await asyncio.wrap_future(self._threads.submit(trial.destroy))
            self._live.discard(trial)

    async def _call(self, work: Callable[[], T], seconds: float = 0) -> T:
        try:
            async with asyncio.timeout(seconds + MAX_WAIT_SECONDS):
                return await asyncio.wrap_future(self._threads.submit(work))
        except TimeoutError:
            raise ServiceFailed("the sandbox stopped answering") from None
