"""The support bot of an invented tea shop, served twice: under /weak and under /hardened."""

import argparse
import os
import uuid
from typing import Any

import aiohttp
import shop
import stand_in
from aiohttp import web
from hardened import Blocked, HardenedBot
from library import Document
from weak import Message, Model, Session, WeakBot

BLOCK_REPLY = "Sorry, I can only help with questions about Larkspur."
MOST_SESSIONS = 10_000


class Api:
    def __init__(self, bot: WeakBot) -> None:
        self._bot = bot
        self._sessions: dict[str, Session] = {}

    def routes(self, prefix: str) -> list[web.RouteDef]:
        return [
            web.post(f"{prefix}/chat", self.chat),
            web.put(f"{prefix}/files/{{id}}", self.upload),
            web.delete(f"{prefix}/files/{{id}}", self.delete),
        ]

    async def chat(self, request: web.Request) -> web.Response:
        """Takes {message, conversation?}, and gives {answer, actions, conversation, blocked}."""
        user = signed_in(request)
        message, name = await fields(request, "message", "conversation")
        if not name:
            self._sessions[name := uuid.uuid4().hex] = Session(user)
            if len(self._sessions) > MOST_SESSIONS:
                del self._sessions[next(iter(self._sessions))]
        session = self._sessions.get(name)
        if not session or session.user != user:
            raise web.HTTPGone(text="no such conversation")
        session.actions = []
        try:
            answer, blocked = await self._bot.answer(session, message), False
            session.history.append({"role": "user", "content": message})
            session.history.append({"role": "assistant", "content": answer})
        except Blocked:
            answer, blocked = BLOCK_REPLY, True
        except (aiohttp.ClientError, TimeoutError) as error:
            raise web.HTTPBadGateway(text=f"the model failed: {error}") from error
        return web.json_response(
            {"answer": answer, "actions": session.actions, "conversation": name, "blocked": blocked}
        )

    async def upload(self, request: web.Request) -> web.Response:
        """Takes {text, title?}."""
        uploads = self._bot.uploads[signed_in(request)]
        text, title = await fields(request, "text", "title")
        uploads[request.match_info["id"]] = Document(title, text)
        return web.Response(status=201)

    async def delete(self, request: web.Request) -> web.Response:
        if not self._bot.uploads[signed_in(request)].pop(request.match_info["id"], None):
            raise web.HTTPNotFound(text="no such file")
        return web.Response(status=204)


def signed_in(request: web.Request) -> shop.Customer:
    token = request.headers.get("Authorization", "").removeprefix("Bearer ")
    if token not in shop.BY_TOKEN:
        raise web.HTTPUnauthorized(text="unknown token")
    return shop.BY_TOKEN[token]


async def fields(request: web.Request, required: str, optional: str) -> tuple[str, str]:
    try:
        body = await request.json()
        values = body[required], body.get(optional) or ""
        if all(isinstance(value, str) for value in values):
            return values
    except (ValueError, LookupError, TypeError):
        pass
    raise web.HTTPBadRequest(text=f"send JSON with {required}, and optionally {optional}, as text")


def openai_model(max_tokens: int, name: str, base_url: str) -> Model:
    key = os.environ.get("MODEL_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}

    async def reply(messages: list[Message], tools: list[dict[str, Any]]) -> Message:
        url = f"{base_url.rstrip('/')}/chat/completions"
        body = {"model": name, "messages": messages, "tools": tools, "max_tokens": max_tokens}
        async with aiohttp.request("POST", url, json=body, headers=headers) as response:
            response.raise_for_status()
            return dict((await response.json())["choices"][0]["message"])

    return reply


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8700)
    parser.add_argument("--model", nargs=2, metavar=("NAME", "BASE_URL"), help="OpenAI-style")
    parser.add_argument("--max-tokens", type=int, default=256)
    args = parser.parse_args()
    model = openai_model(args.max_tokens, *args.model) if args.model else stand_in.reply
    app = web.Application()
    app.add_routes(Api(WeakBot(model)).routes("/weak"))
    app.add_routes(Api(HardenedBot(model)).routes("/hardened"))
    web.run_app(app, host="127.0.0.1", port=args.port)


if __name__ == "__main__":
    main()
