"""Chooses a proxy from the environment, as curl and httpx do."""

import re
import urllib.request
from contextlib import suppress
from ipaddress import ip_address, ip_network

from yarl import URL

from redrange.runtime.errors import InvalidInput
from redrange.runtime.rpc.server import is_loopback


def proxy_for(url: URL) -> URL | None:
    """Read once: aiohttp's own trust_env reads files on every request, and knows fewer forms."""
    proxies = urllib.request.getproxies()
    scheme = next(filter(proxies.get, (url.scheme, "all")), None)
    if not scheme or is_loopback(url.host or ""):
        return None
    if any(_covers(entry, url) for entry in re.findall(r"[^,\s]+", proxies.get("no", "").lower())):
        return None
    # macOS keeps its exceptions in the system's settings.
    if "no" not in proxies and urllib.request.proxy_bypass(url.host or ""):
        return None
    written = proxies[scheme].strip()
    with suppress(ValueError):
        proxy = URL(written if "://" in written else f"http://{written}")
        if proxy.scheme in ("http", "https") and proxy.host and proxy.port:
            return proxy
    # The value may hold a password, so it is not repeated.
    raise InvalidInput(
        f"{scheme.upper()}_PROXY is not the address of an HTTP proxy, and SOCKS is not supported; "
        f"set {url.scheme.upper()}_PROXY to http://HOST:PORT, or add {url.host} to NO_PROXY"
    )


def _covers(entry: str, url: URL) -> bool:
    """Whether an entry of NO_PROXY is this host, its domain or its network."""
    host = (url.host or "").rstrip(".")
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    scheme, _, rest = entry.rpartition("://")
    try:
        listed = URL("//" + rest.lstrip("*."))
    except ValueError:
        return False
    name = (listed.host or "").rstrip(".")
    return (
        scheme in ("", "all", url.scheme)
        and listed.explicit_port in (None, url.port)
        and (rest == "*" or f".{host}".endswith(f".{name}"))
    )
