"""One conversation's cookies. They travel with its prompts, so any replica can go on with it."""

import json
from collections.abc import Sequence
from dataclasses import replace

from aiohttp import CookieJar
from yarl import URL

from redrange.inference.transport.credentials import LIKE_A_TOKEN, tokens_in
from redrange.inference.transport.endpoint import Request


class Cookies:
    def __init__(self, saved: bytes) -> None:
        # Every Set-Cookie header so far, in order.
        self._received: list[str] = json.loads(saved or b"[]")

    def saved(self) -> bytes:
        return json.dumps(self._received).encode()

    def receive(self, headers: Sequence[str]) -> None:
        self._received += headers

    def for_url(self, url: URL) -> dict[str, str]:
        # The one address that the user named is trusted, even if it is an IP address or plain HTTP.
        jar = CookieJar(unsafe=True, quote_cookie=False, treat_as_secure_origin=url.origin())
        for header in self._received:
            jar.update_cookies_from_headers([header], url)
        return {name: cookie.coded_value for name, cookie in jar.filter_cookies(url).items()}

    def added_to(self, request: Request) -> Request:
        """They replace cookies of the same name in the file's own header."""
        if not (cookies := self.for_url(request.url)):
            return request
        own = filter(None, map(str.strip, request.headers.get("Cookie", "").split(";")))
        pairs = [pair for pair in own if pair.partition("=")[0] not in cookies]
        pairs += [f"{name}={value}" for name, value in cookies.items()]
        return replace(request, headers={**request.headers, "Cookie": "; ".join(pairs)})

    def secrets(self) -> list[str]:
        """The values that could name a session."""
        values = [text.partition(";")[0].partition("=")[2].strip('" ') for text in self._received]
        whole = [value for value in values if len(value) >= 16 or LIKE_A_TOKEN.fullmatch(value)]
        return [*whole, *tokens_in(" ".join(values))]
