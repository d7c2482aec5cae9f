"""Sends requests to one server, with bounded retries and pacing."""

import asyncio
import ctypes
import random
import ssl
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import aiohttp
from yarl import URL

from redrange.common.reasons import Reason
from redrange.common.transport import MAX_ITEM_BYTES
from redrange.inference.target import NoReply, TargetSpec
from redrange.inference.transport.form_body import FORM_TYPE, form_data
from redrange.inference.transport.json_body import JsonBody
from redrange.inference.transport.pacing import pacer_for
from redrange.inference.transport.proxies import proxy_for
from redrange.inference.transport.response import Response
from redrange.inference.transport.tls import (
    ADDED_BY_THE_CLIENT,
    CA_ADVICE,
    CLIENT_ADVICE,
    TLS_OPTIONS,
    tls_context,
)
from redrange.runtime.budget.request_counter import count_request
from redrange.runtime.options import Option, read_options, whole_number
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
TRIES_WHEN_OVERLOADED = 16
LONGEST_BACKOFF = 8
LONGEST_ASKED_DELAY = 120
LONG_REPLY_BYTES = 4 << 20
# glibc's names for two settings of malloc.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
PROXY_FAULTS = (aiohttp.ClientProxyConnectionError, aiohttp.ClientHttpProxyError)
UNREACHABLE = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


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
    # Whether to ask again if a stream breaks off because the server has no room for it.
    restarts_stream: bool = False
    # Whether to try again only if the server has certainly not acted on it.
    only_once: bool = False
    # Whether it may have acted even if it answers 429, as an agent whose own model is limited.
    acts_before_limits: bool = False


class NotSent(NoReply):
    """The last try did not reach the server."""


def backoff(tries: int) -> float:
    return min(LONGEST_BACKOFF, 0.25 * 2.0**tries) * random.uniform(0.5, 1)


def read_http_options(given: Mapping[str, str], own: Sequence[Option], kind: str) -> dict[str, Any]:
    """A kind's own options, and those that every target over HTTP has."""
    typed = {name: value for name, value in given.items() if name not in ADDED_BY_THE_CLIENT}
    return read_options(typed, [TIMEOUT, RATE, *own, *TLS_OPTIONS], kind)


class Endpoint:
    def __init__(self, url: URL, spec: TargetSpec, options: Mapping[str, Any]) -> None:
        """`options` is what read_http_options gave."""
        spec.permissions.allowlist.require_address(url.scheme, url.raw_host or "", url.port or 0)
        self._url = url
        self._timeout = timeout = options[TIMEOUT.name]
        self._pacer = pacer_for((spec.name, *sorted(spec.options.items())), options[RATE.name])
        self._has_answered = False
        self._proxy = proxy_for(url)
        self._session = aiohttp.ClientSession(
            headers={"User-Agent": "redrange"},
            connector=aiohttp.TCPConnector(limit=0, ssl=tls_context(spec.options) or True),
            timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=CONNECT_SECONDS),
            # A cookie would let one case's reply colour the next.
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=self._proxy,
        )

    async def close(self) -> None:
        await self._session.close()

    async def send(self, request: Request) -> Response:
        """The last response, whatever its status. Raises NoReply if there is none."""
        is_form = FORM_TYPE.match(request.headers.get("Content-Type", ""))
        body = None if request.body is None or is_form else JsonBody(request.body)
        tries = 0
        unreachable_since = None
        may_have_acted = False
        while True:
            tries += 1
            count_request()
            entered_at = await self._pacer.enter(tries)
            try:
                response = await self._exchange(request, body)
                delay = self._retry_delay(request, response, tries, entered_at)
                response.was_repeated = may_have_acted
                may_have_acted |= response.status != 429 or request.acts_before_limits
                if delay is None or (request.only_once and may_have_acted):
                    return response
            except aiohttp.ClientConnectorCertificateError as error:
                cause = getattr(error.certificate_error, "verify_message", "it is not valid")
                wording = "the certificate of {} is not trusted: {}; " + CA_ADVICE
                reason = Reason("certificate", wording, str(self._url.origin()), cause)
                raise NotSent(reason, FAILURE_SCOPE_TARGET) from None
            except UNREACHABLE as error:
                unreachable_since = unreachable_since or entered_at
                if time.monotonic() - unreachable_since > MAX_WAIT_SECONDS[self._has_answered]:
                    origin, cause = str(self._url.origin()), self._explained(error)
                    reason = Reason("unreachable", "cannot reach {}: {}", origin, cause)
                    raise NotSent(reason, FAILURE_SCOPE_TARGET) from None
                delay = min(1.0, backoff(tries))
            except TimeoutError:
                wording = "no reply within {} s (--target-option timeout=SECONDS)"
                reason = Reason("timeout", wording, self._timeout)
                raise NoReply(reason, FAILURE_SCOPE_UNCERTAIN) from None
            except aiohttp.ClientError as error:
                may_have_acted = True
                if tries >= TRIES or request.only_once:
                    cause = self._explained(error)
                    reason = Reason(
                        "connection", "the connection failed {} times: {}", tries, cause
                    )
                    raise NoReply(reason, FAILURE_SCOPE_UNCERTAIN) from None
                delay = backoff(tries)
            finally:
                self._pacer.leave()
            await asyncio.sleep(delay)

    def _explained(self, error: aiohttp.ClientError) -> str:
        cause = cause_of(error)
        if self._proxy and isinstance(error, PROXY_FAULTS):
            return f"the proxy {self._proxy.host}:{self._proxy.port} failed: {cause}"
        # Many servers that want a client certificate just hang up.
        was_dropped = not isinstance(error, UNREACHABLE) or isinstance(
            getattr(error, "os_error", None), ssl.SSLError | ConnectionResetError
        )
        if self._url.scheme == "https" and was_dropped and not self._has_answered:
            return f"{cause}; {CLIENT_ADVICE}"
        return cause

    def _retry_delay(
        self, request: Request, response: Response, tries: int, entered_at: float
    ) -> float | None:
        """How long to wait before the next try; None if there is to be none."""
        broke_off = request.restarts_stream and response.stream_ran_out_of_room()
        is_trouble = broke_off or response.worth_retrying()
        if not is_trouble or (request.is_answer and request.is_answer(response)):
            self._pacer.succeeded()
            return None
        asked = response.asked_delay()
        if asked is not None and asked > LONGEST_ASKED_DELAY:
            return None
        # A request that fails with the server to itself is tried no more often than any other.
        if (broke_off or response.is_overloaded()) and self._pacer.overloaded(entered_at):
            return None if tries >= TRIES_WHEN_OVERLOADED else asked or backoff(0)
        if response.status == 429:
            self._pacer.rate_limited(entered_at, backoff(0) if asked is None else asked)
        if tries >= (TRIES_WHEN_RATE_LIMITED if response.status == 429 else TRIES):
            return None
        return backoff(tries) if asked is None else asked

    async def _exchange(self, request: Request, body: JsonBody | None) -> Response:
        headers = dict(request.headers)
        data: object = None
        if body:
            data = body.data()
            headers.setdefault("Content-Type", "application/json")
            # Without a length the body would go in chunked encoding, which some gateways refuse.
            headers["Content-Length"] = str(body.size)
        elif isinstance(request.body, dict):
            # The form's own type names its boundary.
            data = form_data(request.body, headers.pop("Content-Type"))
        # A redirect is never followed: it could carry the key to an address that nobody named.
        async with self._session.request(
            request.method,
            request.url,
            data=data,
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
            cookies = response.headers.getall("Set-Cookie", ())
            return Response(response.status, response.headers, bytes(received), cookies)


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
