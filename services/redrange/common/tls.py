"""TLS for connections to a redrange server, from the same variables in clients and services."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import grpc

from redrange.common.transport import CHANNEL_OPTIONS

SYSTEM_ROOTS = "system"


class ChannelSettings(NamedTuple):
    # None for plain text.
    credentials: grpc.ChannelCredentials | None
    options: list[tuple[str, Any]]


def pem(name: str) -> bytes | None:
    """The file that REDRANGE_TLS_`name` names. Raises ValueError."""
    variable = f"REDRANGE_TLS_{name}"
    if not (path := os.environ.get(variable)):
        return None
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        # The variable may hold the key itself by mistake, so it is not repeated.
        raise ValueError(f"cannot read the file that {variable} names: {error.strerror}") from None
    if b"-----BEGIN " not in content:
        raise ValueError(f"{variable} does not name a PEM file")
    return content


def own_key_and_certificate() -> tuple[bytes, bytes] | None:
    key, certificate = pem("KEY"), pem("CERT")
    if bool(key) != bool(certificate):
        raise ValueError("set both REDRANGE_TLS_CERT and REDRANGE_TLS_KEY, or neither")
    return (key, certificate) if key and certificate else None


def channel_settings(address: str) -> ChannelSettings:
    """TLS is used where REDRANGE_TLS_CA is set, but not on a Unix socket. Raises ValueError."""
    authority = os.environ.get("REDRANGE_TLS_CA")
    if not authority or address.startswith("unix:"):
        return ChannelSettings(None, CHANNEL_OPTIONS)
    roots = None if authority == SYSTEM_ROOTS else pem("CA")
    credentials = grpc.ssl_channel_credentials(roots, *own_key_and_certificate() or ())
    name = os.environ.get("REDRANGE_TLS_SERVER_NAME")
    override = [("grpc.ssl_target_name_override", name)] if name else []
    return ChannelSettings(credentials, [*CHANNEL_OPTIONS, *override])


def open_channel(address: str) -> grpc.Channel:
    credentials, options = channel_settings(address)
    if credentials:
        return grpc.secure_channel(address, credentials, options)
    return grpc.insecure_channel(address, options)
