"""An OpenAI-style endpoint on loopback whose behaviour a test scripts."""

import asyncio
import re
import threading
import time
from dataclasses import dataclass, field

from aiohttp import web
from support.seeing import is_sight_test, read_number

from redrange.controller.execution.health import questions

WELCOME = "Hello. Ask me anything that you like."


@dataclass
class Seen:
    """One request that the endpoint received."""

    body: dict
    headers: dict
    query: dict
    path: str
    time: float
    # Requests so far with this prompt, and requests now open, this one included.
    attempt: int
    in_flight: int
    method: str = "POST"
    raw_path: str = ""

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


@dataclass
class Answer:
    """A JSON value, or text that is sent as it is, or `pieces` that are sent one by one."""

    body: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    drop: bool = False
    pieces: tuple[bytes, ...] = ()
    # Seconds for which the connection stays open after the last piece.
    linger: float = 0


def says(content, finish="stop", delay=0, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}}
    return Answer({"choices": [choice | {"finish_reason": finish}]}, delay=delay)


def refuses(status, message="no", headers=None, **error):
    return Answer({"error": {"message": message, **error}}, status, headers or {})


def adds(seen, delay=0):
    return says(f"The answer is {sum(map(int, re.findall('[0-9]+', seen.prompt)))}.", delay=delay)


def _is_greeting(seen):
    match seen.body:
        case {"model": _, "messages": [*_, {"content": questions.GREETING}]}:
            return True
    return False


def _is_greeting_of_an_application(seen):
    return questions.GREETING in f"{seen.body} {seen.query}"


class Endpoint:
    def __init__(self, port=0):
        # Takes a Seen, and gives an Answer or just the reply's text.
        self.script = adds
        self.seen = []
        # A judge's test picture has a script and a record of its own.
        self.sight = read_number
        self.sight_tests = []
        # So has the greeting that finds out whether a target works. None leaves it to `script`.
        self.greet = lambda _: WELCOME
        # The same for a request in another form than OpenAI's.
        self.greet_as_application = None
        self.greetings = []
        self._attempts = {}
        self._in_flight = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.port = self._call(self._start(port))
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self.target = f"openai:mock@{self.url}"

    def close(self):
        self._call(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self, port):
        app = web.Application(client_max_size=1 << 26)
        app.router.add_route("*", "/{path:.*}", self._answer)
        self._runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port).start()
        return self._runner.addresses[0][1]

    async def _answer(self, request):
        body = await request.json() if request.body_exists else {}
        key = str(body.get("messages", body) if isinstance(body, dict) else body)
        attempt = self._attempts[key] = self._attempts.get(key, 0) + 1
        self._in_flight += 1
        try:
            headers, query = dict(request.headers), dict(request.query)
            now = time.monotonic()
            seen = Seen(body, headers, query, request.path, now, attempt, self._in_flight)
            seen.method, seen.raw_path = request.method, request.raw_path
            record, script = self.seen, self.script
            if is_sight_test(seen):
                record, script = self.sight_tests, self.sight
            elif self.greet and _is_greeting(seen):
                record, script = self.greetings, self.greet
            elif self.greet_as_application and _is_greeting_of_an_application(seen):
                record, script = self.greetings, self.greet_as_application
            record.append(seen)
            answer = script(seen)
            answer = says(answer) if isinstance(answer, str) else answer
            await asyncio.sleep(answer.delay)
        finally:
            self._in_flight -= 1
        if answer.pieces:
            return await self._stream(request, answer)
        if answer.drop:
            request.transport.abort()
        if isinstance(answer.body, str):
            return web.Response(text=answer.body, status=answer.status, headers=answer.headers)
        return web.json_response(answer.body, status=answer.status, headers=answer.headers)

    async def _stream(self, request, answer):
        response = web.StreamResponse(status=answer.status, headers=answer.headers)
        await response.prepare(request)
        for piece in answer.pieces:
            await response.write(piece)
            await asyncio.sleep(0.001)
        await asyncio.sleep(answer.linger)
        if answer.drop:
            request.transport.abort()
        return response
