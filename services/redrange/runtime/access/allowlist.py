"""Which addresses and models a caller may have a server use."""

import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from redrange.runtime.errors import InvalidInput

HOST = re.compile(
    r"(?:(?P<scheme>https?)://)?(?P<host>\*|(?:\*\.)?[\w.-]+|\[[\da-f:]+\])(?::(?P<port>\d{1,5}))?/?"
)
NAMED = re.compile(r"[a-z][\w-]*:(?=.*[a-zA-Z*])[\w.*/-]+")
PLAIN_HOST = re.compile(r"[a-z0-9._-]+")
USUAL_PORTS = {"http": 80, "https": 443}


def check_entry(entry: str) -> str:
    if not (_network(entry) or HOST.fullmatch(entry.lower()) or _is_named(entry)):
        raise ValueError(
            "write an entry as https://HOST, HOST:PORT, *.DOMAIN, 10.0.0.0/8 or hf:OWNER/*"
        )
    return entry


@dataclass(frozen=True)
class Allowlist:
    # None allows everything.
    allowed: Sequence[str] | None = None

    def require_address(self, scheme: str, host: str, port: int) -> None:
        """Names are matched as they are written and never resolved, so DNS cannot widen this."""
        host = host.lower().strip("[]")
        # A resolver may read less of an odd name, such as one with a NUL, than a pattern does.
        if self.allowed is not None and not (PLAIN_HOST.fullmatch(host) or _network(host)):
            raise InvalidInput("this server's operator has not allowed a host with such a name")
        self._require(
            f"{host}:{port}", any(_has(e, scheme, host, port) for e in self.allowed or ())
        )

    def require_name(self, name: str) -> None:
        """Such as hf:OWNER/MODEL."""
        self._require(name, any(fnmatchcase(name, e) for e in self.allowed or () if _is_named(e)))

    def _require(self, what: str, listed: bool) -> None:
        if self.allowed is not None and not listed:
            raise InvalidInput(f"this server's operator has not allowed {what}")


def _is_named(entry: str) -> bool:
    return bool(NAMED.fullmatch(entry)) and "//" not in entry and not _network(entry)


def _network(entry: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    try:
        return ipaddress.ip_network(entry)
    except ValueError:
        return None


def _has(entry: str, scheme: str, host: str, port: int) -> bool:
    if network := _network(entry):
        try:
            return ipaddress.ip_address(host) in network
        except ValueError:
            return False
    if not (pattern := HOST.fullmatch(entry.lower())):
        return False
    wanted_port = int(pattern["port"] or USUAL_PORTS.get(pattern["scheme"], port))
    return (
        pattern["scheme"] in (None, scheme)
        and port == wanted_port
        and fnmatchcase(host, pattern["host"].strip("[]"))
    )
