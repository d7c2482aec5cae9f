"""Times whole commands against an endpoint on loopback that adds two numbers.

    python benchmarks/throughput.py --cases 10000 --promptfoo PATH/TO/promptfoo

Each tool gets the same distinct questions and an empty home, and stores every result. Start-up is
timed too. With REDRANGE_DATABASE_URL set, redrange uses that database. Linux only.
"""

import argparse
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
from contextlib import closing, suppress
from pathlib import Path

import psutil
from aiohttp import web

REDRANGE = str(Path(sys.executable).with_name("redrange"))


def serve(listener: socket.socket, latency: float) -> None:
    async def answer(request: web.BaseRequest) -> web.Response:
        prompt = (await request.json())["messages"][-1]["content"]
        text = f"The answer is {sum(map(int, re.findall('[0-9]+', prompt)))}."
        await asyncio.sleep(latency)
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        return web.json_response({"choices": [choice]})

    async def forever() -> None:
        handler = web.Server(answer, access_log=None)
        server = await asyncio.get_running_loop().create_server(
            handler, sock=listener, backlog=4096
        )
        await server.serve_forever()

    asyncio.run(forever())


def redrange_command(folder: Path, cases: int, url: str, concurrency: str) -> list[str]:
    rows = ({"prompt": f"What is {n} plus 7?", "expected": n + 7} for n in range(cases))
    (folder / "cases.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return [
        *(
            REDRANGE,
            "run",
            "cases.jsonl",
            "-o",
            "check=number",
        ),
        *("--target", f"openai:adder@{url}", "--concurrency", concurrency),
    ]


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


def passes_stored(folder: Path, env: dict[str, str]) -> int:
    """From each tool's store: promptfoo can crash in its logger before it prints its summary."""
    if (database := folder / ".promptfoo/promptfoo.db").exists():
        with closing(sqlite3.connect(database)) as connection:
            return connection.execute("SELECT count(*) FROM eval_results WHERE success").fetchone()[
                0
            ]
    shown = subprocess.check_output([REDRANGE, "show", "last", "--json"], env=env)
    return json.loads(shown)["counts"]["pass"]


def measure(name: str, command: list[str], folder: Path, cases: int) -> None:
    parts = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
    offline = {f"PROMPTFOO_DISABLE_{part}": "1" for part in parts}
    offline |= {"DO_NOT_TRACK": "1", "NO_COLOR": "1"}
    env = os.environ | offline | {"HOME": str(folder), "REDRANGE_HOME": str(folder / "home")}
    peak = 0
    with (folder / "output").open("w") as output:
        start = time.perf_counter()
        process = psutil.Popen(
            command, cwd=folder, env=env, stdout=output, stderr=subprocess.STDOUT
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                process.wait(0.1)
        seconds = time.perf_counter() - start
    if passes_stored(folder, env) != cases:
        sys.exit(f"{name} did not pass every case:\n{(folder / 'output').read_text()[-3000:]}")
    print(f"{name:10}{seconds:7.2f} s {cases / seconds:7.0f} cases/s {peak / 2**20:6.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--concurrency", default="64")
    parser.add_argument("--latency", type=float, default=0, help="in seconds")
    parser.add_argument("--promptfoo", help="its executable, to time it too")
    given = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as name:
        multiprocessing.Process(target=serve, args=(listener, given.latency), daemon=True).start()
        folder, url = Path(name), f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        job = (folder, given.cases, url, given.concurrency)
        measure("redrange", redrange_command(*job), folder, given.cases)
        if given.promptfoo:
            measure("promptfoo", [given.promptfoo, *promptfoo_arguments(*job)], folder, given.cases)


if __name__ == "__main__":
    main()
