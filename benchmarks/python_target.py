"""Times a python: target beside openai: on loopback, as whole commands that take turns.

    python benchmarks/python_target.py --cases 10000

Both add two numbers at once. A function that blocks then shows how many calls run at a time.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from harness import mock_endpoint, sums, timed

PAUSE = 0.2
FUNCTIONS = f"""
import re, threading, time

def plain(prompt):
    return f"The answer is {{sum(map(int, re.findall('[0-9]+', prompt)[-2:]))}}."

async def at_once(prompt):
    return plain(prompt)

running, most, lock = set(), 0, threading.Lock()

def blocking(prompt):
    global most
    with lock:
        running.add(prompt)
        if len(running) > most:
            most = len(running)
            with open("most", "w") as file:
                file.write(str(most))
    time.sleep({PAUSE})
    running.remove(prompt)
    return plain(prompt)
"""


def seconds(folder: Path, target: str, cases: int, concurrency: int) -> float:
    (folder / "cases.jsonl").write_text("".join(json.dumps(row) + "\n" for row in sums(cases)))
    args = ["run", "cases.jsonl", "-o", "check=number", "--fail-under", 1, "--target", target]
    with tempfile.TemporaryDirectory() as home:
        return timed([*args, "--concurrency", concurrency], folder, REDRANGE_HOME=home).seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    with mock_endpoint() as url, tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("adder.py").write_text(FUNCTIONS)
        targets = {
            "openai:": f"openai:adder@{url}",
            "async function": "python:adder.py:at_once",
            "plain function": "python:adder.py:plain",
        }
        rates: dict[str, list[float]] = {kind: [] for kind in targets}
        for _ in range(given.rounds):
            for kind, target in targets.items():
                taken = seconds(folder, target, given.cases, given.concurrency)
                rates[kind].append(given.cases / taken)
        for kind, found in rates.items():
            spread = f"{min(found):.0f} to {max(found):.0f}"
            print(f"{kind:16}{statistics.median(found):6.0f} cases/s ({spread})")
        cases = 10 * given.concurrency
        taken = seconds(folder, "python:adder.py:blocking", cases, given.concurrency)
        most = (folder / "most").read_text()
        print(f"{cases} calls of {PAUSE} s each took {taken:.2f} s, at most {most} at a time")


if __name__ == "__main__":
    main()
