"""Starts any set of services on one address. Each is imported only if it is wanted."""

import asyncio
import secrets
import tempfile
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import grpc

from redrange.common.tls import channel_settings
from redrange.common.transport import bearer
from redrange.runtime.access.authentication import Authenticator
from redrange.runtime.access.model_access import Permissions
from redrange.runtime.errors import InvalidInput, quoted
from redrange.runtime.rpc.calls import Link
from redrange.runtime.rpc.context import with_run_metadata
from redrange.runtime.rpc.server import Server
from redrange.runtime.rpc.streaming import in_background
from redrange.runtime.settings import Settings

if TYPE_CHECKING:
    from redrange.runtime.access.access_file import AccessFile

WORKERS = ("questions", "inference", "judge")
OPTIONAL_WORKERS = ("sandbox", "attacker")
# Under the 30 s that Kubernetes allows by default.
DRAIN_SECONDS = 20
# A socket's whole path must fit in about 100 bytes.
LONGEST_TEMP_FOLDER = 60


@dataclass
class Wiring:
    settings: Settings
    names: Sequence[str]
    # A private socket and token, by which this process's services reach each other.
    own_address: str
    own_token: str
    access: "AccessFile | None"
    # Other people may be this stack's clients; an embedded one acts only for its user.
    is_server: bool
    # Closed after the server has stopped.
    resources: AsyncExitStack
    # Entered once the server answers, and left before it stops.
    background: list[AbstractAsyncContextManager[None]] = field(default_factory=list)

    @property
    def grace(self) -> float:
        return DRAIN_SECONDS if self.is_server else 1.0

    @property
    def permissions(self) -> Permissions:
        if self.is_server:
            return Permissions(self.settings.model_folder, self.settings.allow_remote_code)
        return Permissions(Path("/"), remote_code=True)

    def address_of(self, name: str) -> str:
        return self.own_address if name in self.names else getattr(self.settings, f"{name}_address")

    async def link_to(self, name: str) -> Link:
        address = self.address_of(name)
        if not address:
            raise InvalidInput(f"serve {name} too, or set REDRANGE_{name.upper()}_ADDRESS")
        try:
            credentials, options = channel_settings(address)
        except ValueError as error:
            raise InvalidInput(str(error)) from None
        if credentials:
            channel = grpc.aio.secure_channel(address, credentials, options)
        else:
            channel = grpc.aio.insecure_channel(address, options)
        token = self.own_token if name in self.names else self.settings.token.get_secret_value()
        await self.resources.enter_async_context(channel)
        return Link(with_run_metadata(channel), bearer(token), is_remote=name not in self.names)


async def _controller(wiring: Wiring) -> object:
    from redrange.controller.runs.access_policy import Policy
    from redrange.controller.runs.lifecycle import Runs
    from redrange.controller.runs.recovery import Recovery
    from redrange.controller.service import ControllerService
    from redrange.controller.store.database import THREADS
    from redrange.controller.store.opening import open_database
    from redrange.controller.workers import Workers

    names = [*WORKERS, *filter(wiring.address_of, OPTIONAL_WORKERS)]
    workers = Workers({name: await wiring.link_to(name) for name in names})
    # The default on two cores is six, which a few waiting writers would take from every reader.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
    database = open_database(wiring.settings)
    wiring.resources.callback(database.close)
    runs = Runs(database, workers, Policy(wiring.access), is_server=wiring.is_server)
    wiring.background.append(runs.lifespan(wiring.grace))
    if wiring.is_server:
        wiring.background.append(
            in_background(Recovery(runs, database.lock_may_lapse_seconds).poll)
        )
    return ControllerService(runs, workers)


async def _questions(wiring: Wiring) -> object:
    from redrange.questions.service import QuestionsService

    return QuestionsService()


async def _inference(wiring: Wiring) -> object:
    from redrange.inference.named_targets import named_targets
    from redrange.inference.open_targets import OpenTargets
    from redrange.inference.service import InferenceService

    named = {}
    if wiring.access and wiring.settings.access_file:
        named = named_targets(wiring.access.targets, wiring.settings.access_file.parent)
    targets = OpenTargets(wiring.permissions, named)
    await wiring.resources.enter_async_context(targets.running())
    return InferenceService(targets, wiring.settings.max_in_flight)


async def _judge(wiring: Wiring) -> object:
    from redrange.judge.judge_model import JudgeModels
    from redrange.judge.service import JudgeService
    from redrange.runtime.rpc.inference_client import InferenceClient

    inference = None
    if wiring.address_of("inference"):
        inference = InferenceClient(await wiring.link_to("inference"))
    return JudgeService(JudgeModels(inference))


async def _sandbox(wiring: Wiring) -> object:
    from redrange.sandbox.service import SandboxService

    sandbox = SandboxService(wiring.settings)
    await wiring.resources.enter_async_context(sandbox.lifespan())
    return sandbox


async def _attacker(wiring: Wiring) -> object:
    from redrange.attacker.service import AttackerService

    return AttackerService(wiring.permissions)


SERVICES = {
    "controller": _controller,
    "questions": _questions,
    "inference": _inference,
    "judge": _judge,
    "sandbox": _sandbox,
    "attacker": _attacker,
}


@asynccontextmanager
async def running(
    names: Sequence[str], listen: str | None, settings: Settings
) -> AsyncIterator[str]:
    """Serve the named services, or all of them, and give the address that they answer on.

    With nothing to listen on, that is a private socket, and the stack acts only for its user.
    """
    if unknown := set(names) - SERVICES.keys():
        choices = ", ".join(SERVICES)
        raise InvalidInput(f"unknown service {quoted(min(unknown))}; the services are {choices}")
    names = [name for name in SERVICES if name in names or not names]
    is_server = listen is not None
    access = _access(settings) if is_server else None
    token, own_token = settings.token.get_secret_value() if is_server else "", secrets.token_hex()
    async with AsyncExitStack() as stack:
        short = len(tempfile.gettempdirb()) <= LONGEST_TEMP_FOLDER
        folder = tempfile.TemporaryDirectory(prefix="redrange-", dir=None if short else "/tmp")
        socket = f"unix:{quote(stack.enter_context(folder))}/socket"
        server = Server(
            socket if listen is None else listen,
            Authenticator(token, own_token, access),
            settings.connection_seconds if is_server else 0,
        )
        if is_server:
            server.listen_on(socket)
        wiring = Wiring(settings, names, socket, own_token, access, is_server, stack)
        servicers = {name: await SERVICES[name](wiring) for name in names}
        # Only model calls cost money, and a controller drains those of workers in its process.
        must_drain = "controller" not in names and {"inference", "judge"} & set(names)
        grace = wiring.grace if must_drain else 0.5
        await stack.enter_async_context(server.serving(servicers, grace))
        for task in wiring.background:
            await stack.enter_async_context(task)
        stack.push_async_callback(server.report_unhealthy)
        yield server.address


def _access(settings: Settings) -> "AccessFile | None":
    if not settings.access_file:
        return None
    from redrange.runtime.access.access_file import read_access_file

    return read_access_file(settings.access_file)
