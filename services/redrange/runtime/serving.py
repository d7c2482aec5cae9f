"""A gRPC server with health, reflection and the token check."""

import ipaddress
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from redrange.runtime.errors import InvalidInput
from redrange.runtime.interceptors import Guard
from redrange.v1.transport import KEEPALIVE_MS, MESSAGE_LIMITS

SERVER_OPTIONS = [
    *MESSAGE_LIMITS,
    # With port reuse, a second server would silently take half of the first one's calls.
    ("grpc.so_reuseport", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", KEEPALIVE_MS // 2),
    ("grpc.keepalive_time_ms", KEEPALIVE_MS),
    ("grpc.http2.max_pings_without_data", 0),
]


@dataclass(frozen=True)
class Service:
    """A servicer, its full name, and the generated function that adds it to a server."""

    name: str
    servicer: Any
    add: Callable[[Any, grpc.aio.Server], None]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


class Server:
    """Binds first, so that services can be told the address before they are served."""

    def __init__(self, address: str, token: str) -> None:
        host, _, port = address.rpartition(":")
        if not address.startswith("unix:"):
            if not (host and port.isdecimal() and int(port) < 1 << 16):
                raise InvalidInput(f"cannot listen on {address}: write it as HOST:PORT")
            if not token and not is_loopback(host):
                raise InvalidInput(f"listening on {address} needs a token: set REDRANGE_TOKEN")
        self._server = grpc.aio.server(interceptors=[Guard(token)], options=SERVER_OPTIONS)
        try:
            bound = self._server.add_insecure_port(address)
        except RuntimeError:
            raise InvalidInput(f"cannot listen on {address}: is it already in use?") from None
        self.address = address if address.startswith("unix:") else f"{host}:{bound}"

    @asynccontextmanager
    async def serving(self, services: Sequence[Service]) -> AsyncIterator[None]:
        checks = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checks, self._server)
        for service in services:
            service.add(service.servicer, self._server)
            await checks.set(service.name, health_pb2.HealthCheckResponse.SERVING)
        names = [service.name for service in services]
        reflection.enable_server_reflection(
            [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server
        )
        await self._server.start()
        try:
            yield
        finally:
            await checks.enter_graceful_shutdown()
            await self._server.stop(grace=0.5)
