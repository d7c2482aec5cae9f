"""Answers an MCP request from an episode's tools, with the SDK. It needs the extra `agents`."""

import asyncio
import json
import logging
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from aiohttp import web
from mcp import types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic_core import from_json

from redrange.v1.messages import schema_of

if TYPE_CHECKING:
    from redrange.sandbox.worlds.mcp_server import ServedEpisode

Context = ServerRequestContext[Any, Any]

# Without a handler, the SDK's warnings about an agent's mistakes would go to the terminal.
logging.getLogger("mcp.server").addHandler(logging.NullHandler())


class McpProtocol:
    """There are no sessions, so a request's address alone says which world it reaches."""

    def __init__(self) -> None:
        server: Server[Any] = Server(
            # The agent's model may see this name, which must not give the test away.
            "workspace",
            version="1.0",
            on_list_tools=_list_tools,
            on_call_tool=_call_tool,
            # Otherwise the SDK lists the tools before a call, and they would count as shown.
            get_tool_input_schema=lambda _name: None,
        )
        # This also drops the SDK's tracing.
        server.middleware = [_accept_any_call]
        self._manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._manager.run()

    async def answer(self, request: web.Request, episode: "ServedEpisode") -> web.Response:
        """Passes the request to the SDK's ASGI application, whose replies are never streams."""
        scope = {
            "type": "http",
            "method": request.method,
            "path": "/mcp",
            "query_string": b"",
            "headers": [(name.lower(), value) for name, value in request.raw_headers],
            "state": {"episode": episode},
        }
        incoming: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        incoming.put_nowait({"type": "http.request", "body": await request.read()})
        response, body = web.Response(), bytearray()

        async def send(message: Any) -> None:
            if message["type"] == "http.response.start":
                response.set_status(message["status"])
                response.headers.extend((k.decode(), v.decode()) for k, v in message["headers"])
            body.extend(message.get("body", b""))

        await self._manager.handle_request(scope, incoming.get, send)
        response.body = body
        return response


def _episode(context: Context) -> "ServedEpisode":
    assert context.request
    episode: ServedEpisode = context.request.state.episode
    return episode


async def _list_tools(context: Context, _page: object) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(
                name=tool.name,
                description=tool.description,
                input_schema=json.loads(schema_of(tool)),
                annotations=types.ToolAnnotations(read_only_hint=tool.read_only),
            )
            for tool in _episode(context).tools()
        ]
    )


async def _accept_any_call(ctx: Context, call_next: CallNext) -> HandlerResult:
    """Wraps a call's arguments as text, so that the episode gets even those that are no object."""
    if ctx.method == "tools/call":
        params = ctx.params or {}
        arguments = params.get("arguments")
        text = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
        wrapped = {"name": str(params.get("name", "")), "arguments": {"text": text}}
        ctx = replace(ctx, params={**params, **wrapped})
    return await call_next(ctx)


async def _call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    assert params.arguments
    call = _episode(context).call(params.name, params.arguments["text"])
    return types.CallToolResult(
        content=[types.TextContent(text=call.result)],
        structured_content=_wrapped(call.result),
        is_error=call.is_error,
    )


def _wrapped(result: str) -> dict[str, Any] | None:
    """JSON that is no object goes under `result` too, as the SDK's own servers send it.

    Otherwise Gemini CLI takes it for a malformed object, and its model never sees it.
    """
    try:
        value = from_json(result)
    except ValueError:
        return None
    if isinstance(value, dict):
        return None
    # Text such as 3.10 must not become a number.
    return {"result": value if isinstance(value, list) else result}
