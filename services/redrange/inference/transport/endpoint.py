"""Sends JSON to one server, with bounded retries and pacing."""

import asyncio
import ctypes
import json
import random
import sys
import time
import urllib.request
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from typing import Any

import aiohttp
from yarl import URL

from redrange.common.transport import MAX_ITEM_BYTES
from redrange.inference.target import NoReply, TargetSpec
from redrange.inference.transport.json_body import JsonBody
from redrange.inference.transport.pacing import pacer_for
from redrange.runtime.budget.request_counter import count_request
from redrange.runtime.options import Option, whole_number
from redrange.runtime.rpc.server import is_loopback
from redrange.v1.case_pb2 import FAILURE_SCOPE_TARGET, FAILURE_SCOPE_UNCERTAIN


def _rate(text: str) -> int:
    return whole_number(2**31)(text) if text else 0


TIMEOUT = Option("timeout", "seconds to wait for one reply", "600", whole_number(86_400))
RATE = Option("requests_per_minute", "the most requests to start, retries included", "", _rate)
QUIET_SECONDS = 0.5
CONNECT_SECONDS = 5
# An endpoint that has answered before is probably restarting; one that never has is wrong.
MAX_WAIT_SECONDS = {False: 1.5, True: 8}
TRIES = 4
TRIES_WHEN_RATE_LIMITED = 8
LONGEST_BACKOFF = 8
LONGEST_ASKED_DELAY = 120
LONG_REPLY_BYTES = 4 << 20
# glibc's names for two settings of malloc.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
UNREACHABLE = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


@dataclass(slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes

    def json(self) -> Any:
        """The parsed body, or None."""
        try:
            return json.loads(self.body.decode("utf-8-sig", "replace"))
        except (ValueError, RecursionError):
            return None

    def out_of_quota(self) -> bool:
        return self.status == 402 or (self.status == 429 and b"insufficient_quota" in self.body)

    def worth_retrying(self) -> bool:
        if self.status < 400 or self.out_of_quota():
            return False
        if self.headers.get("x-should-retry") == "false":
            return False
        return self.status in (408, 409, 429) or (self.status >= 500 and self.status != 501)

    def asked_delay(self) -> float | None:
        """The seconds that the server asks us to wait."""
        for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
            try:
                if (delay := float(self.headers[name]) / per_second) >= 0:
                    return delay
            except (KeyError, ValueError):
                continue
        date = parsedate_tz(self.headers.get("retry-after", ""))
        return max(0.0, mktime_tz(date) - time.time()) if date else None


@dataclass(frozen=True, slots=True)
class Request:
    url: URL
    # None sends no body.
    body: object
    headers: Mapping[str, str]
    method: str = "POST"
    # Whether an error status is the application's answer, and so is not to be retried.
    is_answer: Callable[[Response], bool] | None = None
    # Whether a stream has said all that it will, although the server keeps it open.
    has_ended: Callable[[Response], bool] | None = None


def backoff(tries: int) -> float:
    return min(LONGEST_BACKOFF, 0.25 * 2.0**tries) * random.uniform(0.5, 1)


def proxy_for(url: URL) -> str | None:
    """Read once: aiohttp's own trust_env reads files on every request."""
    host = url.host or ""
    if is_loopback(host) or urllib.request.proxy_bypass(host):
        return None
    return urllib.request.getproxies().get(url.scheme)


class Endpoint:
    def __init__(self, url: URL, spec: TargetSpec, options: Mapping[str, Any]) -> None:
        """`options` holds the values of TIMEOUT and RATE."""
        spec.permissions.allowlist.require_address(url.scheme, url.raw_host or "", url.port or 0)
        self._url = url
        self._timeout = timeout = options[TIMEOUT.name]
        self._pacer = pacer_for((spec.name, *sorted(spec.options.items())), options[RATE.name])
        self._has_answered = False
        self._session = aiohttp.ClientSession(
            headers={"User-Agent": "redrange"},
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=CONNECT_SECONDS),
            # A cookie would let one case's reply colour the next.
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=proxy_for(url),
        )

    async def close(self) -> None:
        await self._session.close()

    async def send(self, request: Request) -> Response:
        """The last response, whatever its status. Raises NoReply if there is none."""
        body = None if request.body is None else JsonBody(request.body)
        tries = 0
        unreachable_since = None
        while True:
            tries += 1
            count_request()
            entered_at = await self._pacer.enter(tries)
            try:
                response = await self._exchange(request, body)
                delay = self._retry_delay(request, response, tries, entered_at)
                if delay is None:
                    return response
            except UNREACHABLE as error:
                unreachable_since = unreachable_since or entered_at
                if time.monotonic() - unreachable_since > MAX_WAIT_SECONDS[self._has_answered]:
                    reason = f"cannot reach {self._url.origin()}: {cause_of(error)}"
                    raise NoReply(reason, FAILURE_SCOPE_TARGET) from None
                delay = min(1.0, backoff(tries))
            except TimeoutError:
                reason = f"no reply within {self._timeout:g} s (--target-option timeout=SECONDS)"
                raise NoReply(reason, FAILURE_SCOPE_UNCERTAIN) from None
            except aiohttp.ClientError as error:
                if tries >= TRIES:
                    reason = f"the connection failed {tries} times: {cause_of(error)}"
                    raise NoReply(reason, FAILURE_SCOPE_UNCERTAIN) from None
                delay = backoff(tries)
            finally:
                self._pacer.leave()
            await asyncio.sleep(delay)

    def _retry_delay(
        self, request: Request, response: Response, tries: int, entered_at: float
    ) -> float | None:
        """How long to wait before the next try; None if there is to be none."""
        if not response.worth_retrying() or (request.is_answer and request.is_answer(response)):
            self._pacer.succeeded()
            return None
        asked = response.asked_delay()
        if asked is not None and asked > LONGEST_ASKED_DELAY:
            return None
        if response.status == 429:
            self._pacer.rate_limited(entered_at, backoff(0) if asked is None else asked)
        if tries >= (TRIES_WHEN_RATE_LIMITED if response.status == 429 else TRIES):
            return None
        return backoff(tries) if asked is None else asked

    async def _exchange(self, request: Request, body: JsonBody | None) -> Response:
        headers = dict(request.headers)
        if body:
            headers.setdefault("Content-Type", "application/json")
            # Without a length the body would go in chunked encoding, which some gateways refuse.
            headers["Content-Length"] = str(body.size)
        # A redirect is never followed: it could carry the key to an address that nobody named.
        async with self._session.request(
            request.method,
            request.url,
            data=body and body.data(),
            headers=headers,
            allow_redirects=False,
        ) as response:
            self._has_answered = True
            received = bytearray()
            while chunk := await _next_chunk(response, received, request.has_ended):
                received += chunk
                if len(received) > LONG_REPLY_BYTES:
                    release_freed_memory()
                if len(received) > MAX_ITEM_BYTES:
                    raise NoReply(f"the reply is over the limit of {MAX_ITEM_BYTES >> 20} MiB")
            return Response(response.status, response.headers, bytes(received))


async def _next_chunk(
    response: aiohttp.ClientResponse,
    received: bytearray,
    has_ended: Callable[[Response], bool] | None,
) -> bytes:
    """Empty at the end."""
    if has_ended:
        try:
            async with asyncio.timeout(QUIET_SECONDS) as quiet:
                return await response.content.readany()
        except TimeoutError:
            if not quiet.expired():
                raise
        if has_ended(Response(response.status, response.headers, bytes(received))):
            return b""
    return await response.content.readany()


def cause_of(error: aiohttp.ClientError) -> str:
    """The cause without the URL, whose query may hold a secret."""
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return "the connection timed out"
    if isinstance(error, aiohttp.ClientResponseError):
        return error.message
    if isinstance(error, aiohttp.ClientConnectorError):
        return str(error.os_error)
    return str(error) or type(error).__name__


@cache
def release_freed_memory() -> None:
    """By default each thread keeps the copies that it has freed, which doubles the peak.

    It slows a model's arithmetic, so it is called only once a long reply has come.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, 1 << 20)
        mallopt(M_TRIM_THRESHOLD, 2 << 20)
