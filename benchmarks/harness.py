"""What several benchmarks share: a fast endpoint, a timed command, and promptfoo's set-up."""

import asyncio
import json
import multiprocessing
import os
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from aiohttp import web

REDRANGE = str(Path(sys.executable).with_name("redrange"))
PROMPTFOO_OFFLINE = {"DO_NOT_TRACK": "1", "NO_COLOR": "1"} | {
    f"PROMPTFOO_DISABLE_{part}": "1"
    for part in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
}


def adds(prompt: str) -> str:
    return f"The answer is {sum(map(int, re.findall('[0-9]{1,9}', prompt)[-2:]))}."


def mock_endpoint(
    reply: Callable[[Any], str] = adds, latency: float = 0
) -> AbstractContextManager[str]:
    """An endpoint that makes its reply's text from the last message."""
    return chat_endpoint(lambda body: {"content": reply(body["messages"][-1]["content"])}, latency)


def tool_calls(calls: Sequence[tuple[str, Any]], id_prefix: str) -> list[dict[str, Any]]:
    """A message's `tool_calls`, from names and arguments."""
    return [
        {
            "id": f"{id_prefix}-{number}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for number, (name, arguments) in enumerate(calls)
    ]


@contextmanager
def chat_endpoint(reply: Callable[[Any], dict[str, Any]], latency: float = 0) -> Iterator[str]:
    """The URL of an OpenAI-style endpoint on loopback. It forks, so start it before gRPC."""

    async def answer(request: web.BaseRequest) -> web.Response:
        message = {"role": "assistant", **reply(await request.json())}
        await asyncio.sleep(latency)
        ending = "tool_calls" if "tool_calls" in message else "stop"
        return web.json_response({"choices": [{"message": message, "finish_reason": ending}]})

    async def forever() -> None:
        handler = web.Server(answer, access_log=None)
        loop = asyncio.get_running_loop()
        await (await loop.create_server(handler, sock=listener, backlog=4096)).serve_forever()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        forking = multiprocessing.get_context("fork")
        (process := forking.Process(target=lambda: asyncio.run(forever()), daemon=True)).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            process.terminate()


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float


def timed(args: Sequence[object], folder: Path, output: str = "output", **settings: str) -> Cost:
    """Runs redrange in `folder`, which holds its home and gets its standard output."""
    env = os.environ | {"REDRANGE_HOME": str(folder / "home")} | settings
    command = [REDRANGE, *map(str, args)]
    with (folder / output).open("w") as file, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=file, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            raise RuntimeError(
                f"{args[0]} exited with {process.returncode}: {errors.read()[-300:]}"
            )
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def sums(count: int) -> list[Mapping[str, object]]:
    """The questions that promptfoo gets too."""
    return [{"prompt": f"What is {n} plus 7?", "expected": n + 7} for n in range(count)]


def promptfoo_arguments(folder: Path, cases: int, url: str, concurrency: str) -> list[str]:
    tests = [
        {"vars": {"n": n}, "assert": [{"type": "contains", "value": f" {n + 7}."}]}
        for n in range(cases)
    ]
    provider = {"id": "openai:chat:adder", "config": {"apiBaseUrl": url, "apiKey": "none"}}
    config = {"prompts": ["What is {{n}} plus 7?"], "providers": [provider], "tests": tests}
    (folder / "config.json").write_text(json.dumps(config))
    quiet = ["--no-cache", "--no-share", "--no-table", "--no-progress-bar"]
    return ["eval", "--config", "config.json", "--max-concurrency", concurrency, *quiet]


def promptfoo_passes(home: Path) -> int:
    """From its store: it can crash in its logger before it prints its summary."""
    with closing(sqlite3.connect(home / ".promptfoo/promptfoo.db")) as connection:
        return int(connection.execute("SELECT sum(success) FROM eval_results").fetchone()[0] or 0)
