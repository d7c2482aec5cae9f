"""Sends the greeting to the application's own address, and names what went wrong."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.request import getproxies, proxy_bypass

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from redrange.cli.exits import INCOMPLETE, Failure
from redrange.cli.init.reply_place import stream_end
from redrange.cli.init.response import Response

TIMEOUT_SECONDS = 120
# A server may keep a stream open after its last event.
QUIET_SECONDS = 2
LONGEST_BYTES = 8 << 20
SIGN_IN_AGAIN = "sign in again, and copy a new request"


@dataclass(frozen=True)
class Greeting:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes


def send(origin: URL, greeting: Greeting) -> Response:
    try:
        return asyncio.run(_exchange(origin, greeting))
    except aiohttp.ClientConnectorCertificateError:
        cause = "its certificate is not trusted; name your CA's file in SSL_CERT_FILE"
    except aiohttp.ClientConnectorError as error:
        cause = f"{error.os_error}; is the application running?"
    except TimeoutError:
        cause = "it did not finish in time"
    except aiohttp.ClientError as error:
        # Its text may hold the URL, and so a key.
        cause = f"the connection failed ({type(error).__name__})"
    raise Failure(f"no answer from {origin}: {cause}", INCOMPLETE)


async def _exchange(origin: URL, greeting: Greeting) -> Response:
    host = origin.host or ""
    is_direct = host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(host)
    async with (
        aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS, sock_connect=10),
            proxy=None if is_direct else getproxies().get(origin.scheme),
        ) as session,
        session.request(
            greeting.method,
            URL(f"{origin}{greeting.path}", encoded=True),
            headers=greeting.headers,
            data=greeting.body or None,
            allow_redirects=False,
        ) as answer,
    ):
        body = bytearray()
        while True:
            reading = asyncio.ensure_future(answer.content.readany())
            if not (await asyncio.wait([reading], timeout=QUIET_SECONDS))[0]:
                events = Response(answer.status, CIMultiDict(answer.headers), bytes(body)).stream
                if events and stream_end(events):
                    reading.cancel()
                    break
            if not (chunk := await reading):
                break
            body += chunk
            if len(body) > LONGEST_BYTES:
                raise Failure(f"the response to a greeting is over {LONGEST_BYTES >> 20} MiB")
        return Response(answer.status, CIMultiDict(answer.headers), bytes(body))


def refusal(response: Response, masked: Callable[[str], str]) -> str:
    """Why the response is no answer; empty if it may be one."""
    status = response.status
    if 300 <= status < 400:
        place = masked(re.sub(r"[?#;].*|(?<=//)[^/]*@", "", response.headers.get("Location", "")))
        return (
            f"the application redirects (HTTP {status}) to {place or 'another address'}, and "
            f"redirects are not followed. Use that address, or if it is a login, {SIGN_IN_AGAIN}"
        )
    if status in (401, 403):
        return f"the application refused the credentials (HTTP {status}); {SIGN_IN_AGAIN}"
    if status >= 400:
        said = "a web page" if response.is_web_page else masked(response.text)[:300].strip()
        return f"the application answered HTTP {status}: {said or 'no message'}"
    if response.is_web_page:
        return (
            "the application answered with a web page, perhaps a login page. Copy the request "
            f"that carries the chat message, or {SIGN_IN_AGAIN}"
        )
    if status == 202:
        return "the application only promised an answer (HTTP 202); use a python: target to poll"
    return ""
