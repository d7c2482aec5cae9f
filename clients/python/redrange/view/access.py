"""Admits only the browser that was given the printed address, and only from these pages."""

import secrets

from aiohttp import web
from aiohttp.typedefs import Handler

HOST = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
        "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Under no-referrer, a browser would send our own forms with "Origin: null".
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
ADVICE = "Paste the whole address that `redrange view` printed into the browser's address bar."


class Access:
    def __init__(self, port: int) -> None:
        self._token = secrets.token_urlsafe(32)
        self._host = HOST if port == 80 else f"{HOST}:{port}"
        self._origin = f"http://{self._host}"
        # A host's ports share their cookies, and two views must not replace each other's.
        self._cookie = f"redrange-view-{port}"
        self.address = f"{self._origin}/?token={self._token}"

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.headers.get("Host") != self._host:
            raise web.HTTPForbidden(text=f"Refused: the host name is not {self._host}. {ADVICE}")
        if not self._is_same_origin(request):
            raise web.HTTPForbidden(text=f"Refused: the request came from another site. {ADVICE}")
        if request.method == "GET" and self._is_token(request.query.get("token", "")):
            rest = request.rel_url.without_query_params("token")
            redirect = web.HTTPSeeOther(f"{self._origin}{rest}")
            redirect.set_cookie(self._cookie, self._token, httponly=True, samesite="Strict")
            raise redirect
        if not self._is_token(request.cookies.get(self._cookie, "")):
            raise web.HTTPForbidden(text=f"Refused: the token is missing or old. {ADVICE}")
        return await handler(request)

    def _is_same_origin(self, request: web.Request) -> bool:
        """SameSite is not enough: to a browser, another port of this host is the same site."""
        if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
            return False
        if "Origin" in request.headers:
            return request.headers["Origin"] == self._origin
        return request.method in ("GET", "HEAD")

    def _is_token(self, given: str) -> bool:
        return given.isascii() and secrets.compare_digest(given, self._token)


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
