"""A gRPC server with health, reflection, TLS and authentication."""

import ipaddress
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib import import_module

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from redrange.common.tls import own_key_and_certificate, pem
from redrange.common.transport import KEEPALIVE, KEEPALIVE_MS, MESSAGE_LIMITS
from redrange.runtime.access.authentication import Authenticator
from redrange.runtime.errors import InvalidInput
from redrange.runtime.rpc.interceptors import CallInterceptor

SERVER_OPTIONS = [
    *MESSAGE_LIMITS,
    *KEEPALIVE,
    # With port reuse, a second server would silently take half of the first one's calls.
    ("grpc.so_reuseport", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", KEEPALIVE_MS // 2),
]
# gRPC reads this as no limit.
FOREVER_MS = 2**31 - 1


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


class Server:
    """Binds first, so that services can be told the address before they are served."""

    def __init__(
        self, address: str, authenticator: Authenticator, connection_seconds: int = 0
    ) -> None:
        """A client is asked to connect anew, and so find new replicas, after `connection_seconds`.

        Calls that have begun stay on the old connection for as long as they take.
        """
        host, _, port = address.rpartition(":")
        is_socket = address.startswith("unix:")
        credentials, wants_certificate = (None, False) if is_socket else _tls()
        if not is_socket:
            if not (host and port.isdecimal() and int(port) < 1 << 16):
                raise InvalidInput(f"cannot listen on {address}: write it as HOST:PORT")
            if not (authenticator.requires_identity or wants_certificate or is_loopback(host)):
                raise InvalidInput(
                    f"listening on {address} needs a token or client certificates: set "
                    "REDRANGE_TOKEN, REDRANGE_ACCESS_FILE or REDRANGE_TLS_CLIENT_CA"
                )
        ageing = [
            ("grpc.max_connection_age_ms", 1000 * connection_seconds or FOREVER_MS),
            ("grpc.max_connection_age_grace_ms", FOREVER_MS),
        ]
        self._server = grpc.aio.server(
            interceptors=[CallInterceptor(authenticator)], options=[*SERVER_OPTIONS, *ageing]
        )
        self._health = health.aio.HealthServicer()
        bound = self.listen_on(address, credentials)
        self.address = address if is_socket else f"{host}:{bound}"

    def listen_on(self, address: str, credentials: grpc.ServerCredentials | None = None) -> int:
        try:
            if credentials:
                return self._server.add_secure_port(address, credentials)
            return self._server.add_insecure_port(address)
        except RuntimeError:
            doubt = ", or does the key not match the certificate" if credentials else ""
            raise InvalidInput(f"cannot listen on {address}: is it in use{doubt}?") from None

    async def report_unhealthy(self) -> None:
        await self._health.enter_graceful_shutdown()

    @asynccontextmanager
    async def serving(self, servicers: Mapping[str, object], grace: float) -> AsyncIterator[None]:
        """`servicers` has keys such as "judge". At the end, calls have `grace` seconds to end."""
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        names = []
        for name, servicer in servicers.items():
            service, generated = f"{name.title()}Service", f"redrange.v1.{name}_pb2_grpc"
            getattr(import_module(generated), f"add_{service}Servicer_to_server")(
                servicer, self._server
            )
            names.append(f"redrange.v1.{service}")
            await self._health.set(names[-1], health_pb2.HealthCheckResponse.SERVING)
        reflection.enable_server_reflection(
            [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server
        )
        await self._server.start()
        try:
            yield
        finally:
            await self._server.stop(grace)


def _tls() -> tuple[grpc.ServerCredentials | None, bool]:
    """The credentials, if any, and whether they demand a client certificate."""
    try:
        own, clients = own_key_and_certificate(), pem("CLIENT_CA")
    except ValueError as error:
        raise InvalidInput(str(error)) from None
    if clients and not own:
        raise InvalidInput("REDRANGE_TLS_CLIENT_CA needs REDRANGE_TLS_CERT and REDRANGE_TLS_KEY")
    if not own:
        return None, False
    return grpc.ssl_server_credentials([own], clients, bool(clients)), bool(clients)
