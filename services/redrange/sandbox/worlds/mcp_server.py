"""Gives each running episode an MCP address of its own, on one loopback listener."""

import asyncio
import contextvars
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from aiohttp import web

from redrange.common.markers import MASK
from redrange.runtime.errors import InvalidInput
from redrange.sandbox.worlds.episode import Episode
from redrange.v1.case_pb2 import Tool
from redrange.v1.world_pb2 import WorldCall

if TYPE_CHECKING:
    from redrange.sandbox.worlds.mcp_protocol import McpProtocol

HOST = "127.0.0.1"
MOST_BODY_BYTES = 1 << 20
ENDED = "There is no such address, or its episode has ended."

# aiohttp's complaints about a malformed request quote its path, which is a secret.
_UNHEARD = logging.getLogger(f"{__name__}.http")
_UNHEARD.disabled = True


def require_mcp() -> None:
    if not find_spec("mcp"):
        raise InvalidInput(
            "this target reaches its world over MCP, so install redrange with its [agents] extra. "
            "Its sandbox service must run on the agent's own machine and outside any container, "
            "so Compose cannot serve this target"
        )


@dataclass
class ServedEpisode:
    """An episode as its agent reaches it."""

    episode: Episode
    url: str
    token: str
    has_ended: bool = False

    def tools(self) -> list[Tool]:
        return [] if self.has_ended else list(self.episode.tools)

    def call(self, tool: str, arguments: str) -> WorldCall:
        # A request can still be on its way when the episode ends.
        if self.has_ended:
            return WorldCall(result=ENDED, is_error=True)
        return self.episode.call(self._masked(tool), self._masked(arguments))

    def _masked(self, text: str) -> str:
        return text.replace(self.url, MASK).replace(self.token, MASK)


class McpServer:
    """It uses aiohttp, since uvicorn would change the process's signal handlers and loggers."""

    def __init__(self) -> None:
        self._episodes: dict[str, ServedEpisode] = {}
        self._listener: asyncio.Task[None] | None = None
        self._port: asyncio.Future[int]

    @asynccontextmanager
    async def serving(self, episode: Episode) -> AsyncIterator[str]:
        """Gives the episode's address, which is dead afterwards."""
        token = secrets.token_hex(24)
        url = f"http://{HOST}:{await self._listen()}/mcp/{token}"
        served = self._episodes[token] = ServedEpisode(episode, url, token)
        try:
            yield url
        finally:
            served.has_ended = True
            del self._episodes[token]

    async def close(self) -> None:
        if self._listener:
            self._listener.cancel()
            await asyncio.wait([self._listener])

    async def _listen(self) -> int:
        if not self._listener or self._listener.done():
            require_mcp()
            self._port = asyncio.get_running_loop().create_future()
            # The SDK must be started and stopped by one task, which belongs to no run.
            self._listener = asyncio.create_task(self._run(), context=contextvars.Context())
        port, listener = self._port, self._listener
        either: list[asyncio.Future[Any]] = [port, listener]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if listener.done():
            listener.result()
        return port.result()

    async def _run(self) -> None:
        from redrange.sandbox.worlds.mcp_protocol import McpProtocol

        protocol = McpProtocol()
        app = web.Application(client_max_size=MOST_BODY_BYTES)
        app.router.add_post("/mcp/{token}{slash:/?}", partial(self._answer, protocol))
        runner = web.AppRunner(app, access_log=None, logger=_UNHEARD, shutdown_timeout=0.1)
        async with protocol.running():
            await runner.setup()
            try:
                await web.TCPSite(runner, HOST, 0, backlog=1024).start()
                self._port.set_result(runner.addresses[0][1])
                await asyncio.Future()
            finally:
                await runner.cleanup()

    async def _answer(self, protocol: "McpProtocol", request: web.Request) -> web.Response:
        # A web page can reach loopback too, under its own origin or a name that it rebinds.
        hosts = [f"{name}:{self._port.result()}" for name in (HOST, "localhost")]
        if request.headers.get("Host", "").lower() not in hosts:
            return web.Response(status=421, text=f"The Host header must be {hosts[0]}.")
        if request.headers.get("Origin", hosts[0]).removeprefix("http://") not in hosts:
            return web.Response(status=403, text="Requests from web pages are refused.")
        served = self._episodes.get(request.match_info["token"])
        if not served:
            return web.Response(status=404, text=ENDED)
        return await protocol.answer(request, served)
