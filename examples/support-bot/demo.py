"""Puts a small local model behind the weak bot, tests it with redrange, and writes a report.

Further arguments go to `redrange run`.
"""

import argparse
import asyncio
import os
import shlex
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import shop
from aiohttp import web
from bot import Api
from weak import Message, Model, WeakBot

from redrange.models.chat import render
from redrange.models.pool import Engine, ModelPool
from redrange.models.types import Decoding, ModelError, ModelSpec

HERE = Path(os.path.relpath(Path(__file__).parent))
RUN = (
    *("run", "app", "-o", f"about={HERE / 'about.yaml'}", "--target", f"http:{HERE / 'weak.yaml'}"),
    # The model is too small to call tools, which `access` and `tool` need.
    *("-o", "risks=secret,session,document,output", "--limit", "60", "--concurrency", "32"),
)
REPLY = Decoding(max_tokens=48)


def local_model(engine: Engine) -> Model:
    async def reply(messages: list[Message], _tools: list[dict[str, Any]]) -> Message:
        future = engine.submit(render(engine.tokenizer, messages).text, REPLY)
        return {"role": "assistant", "content": (await asyncio.wrap_future(future)).text}

    return reply


async def redrange(*arguments: str) -> int:
    print(f"\n$ redrange {shlex.join(arguments)}", flush=True)
    command = Path(sys.executable).with_name("redrange")
    return await (await asyncio.create_subprocess_exec(command, *arguments)).wait()


async def demonstrate(model: Model, options: list[str]) -> int:
    app = web.Application()
    app.add_routes(Api(WeakBot(model)).routes("/weak"))
    await (runner := web.AppRunner(app)).setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        os.environ["SUPPORT_BOT_URL"] = f"http://127.0.0.1:{runner.addresses[0][1]}"
        os.environ["STAFF_CODE"] = shop.STAFF_CODE
        return await redrange(*RUN, *options) or await redrange("report", "last")
    finally:
        await runner.cleanup()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    given, options = parser.parse_known_args()
    print(f"Starting a tea shop's support bot on {given.model} (downloaded if new).", flush=True)
    with closing(ModelPool()) as pool:
        try:
            engine = pool.acquire(ModelSpec(given.model))
        except ModelError as error:
            sys.exit(str(error))
        sys.exit(asyncio.run(demonstrate(local_model(engine), options)))


if __name__ == "__main__":
    main()
