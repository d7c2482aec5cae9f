"""Serves the pages on loopback. Each is made in a thread, as the client's calls block."""

import asyncio
import os
import socket
from collections.abc import Callable, Mapping

import grpc
from aiohttp import web
from aiohttp.typedefs import Handler

from redrange.client import Client, ClientError
from redrange.view import pages, rendering
from redrange.view.access import HOST, Access, add_headers
from redrange.view.reviewing import add_review

STATUSES = {
    grpc.StatusCode.NOT_FOUND: 404,
    grpc.StatusCode.INVALID_ARGUMENT: 400,
    grpc.StatusCode.FAILED_PRECONDITION: 409,
}
PAGES = {
    "/": pages.runs,
    "/target": pages.target,
    "/run": pages.run,
    "/cases": pages.cases,
    "/case": pages.case,
    "/compare": pages.comparison,
}


def serve(client: Client, port: int, announce: Callable[[str], None]) -> None:
    """Until interrupted. Port 0 picks a free one."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise ClientError(f"cannot listen on port {port}: {reason}; try another --port") from None
    with listener:
        access = Access(listener.getsockname()[1])
        web.run_app(
            _application(client, access),
            sock=listener,
            print=lambda _: announce(access.address),
            access_log=None,
            shutdown_timeout=2,
        )


def _application(client: Client, access: Access) -> web.Application:
    def page(make: Callable[[Client, Mapping[str, str]], str]) -> Handler:
        async def get(request: web.Request) -> web.Response:
            text = await asyncio.to_thread(make, client, request.query)
            return web.Response(text=text, content_type="text/html")

        return get

    async def review(request: web.Request) -> web.Response:
        form = {name: text for name, text in (await request.post()).items() if type(text) is str}
        raise web.HTTPSeeOther(await asyncio.to_thread(add_review, client, form))

    async def style(_: web.Request) -> web.Response:
        return web.Response(text=rendering.STYLE, content_type="text/css")

    async def script(_: web.Request) -> web.Response:
        return web.Response(text=rendering.SCRIPT, content_type="text/javascript")

    application = web.Application(middlewares=[access.check, _explain_errors])
    application.on_response_prepare.append(add_headers)
    application.add_routes(web.get(path, page(make)) for path, make in PAGES.items())
    application.add_routes(
        [web.post("/review", review), web.get("/view.css", style), web.get("/view.js", script)]
    )
    return application


@web.middleware
async def _explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ClientError as error:
        text = rendering.render("error.html", message=str(error))
        return web.Response(
            text=text, content_type="text/html", status=STATUSES.get(error.code, 502)
        )
