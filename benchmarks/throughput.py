"""Times whole commands against an endpoint on loopback that adds two numbers.

    python benchmarks/throughput.py --cases 10000 --promptfoo PATH/TO/promptfoo
    python benchmarks/throughput.py --cases 10800 --transform all --repeat 2 --rounds 5

Each tool gets the same distinct questions and an empty home, and stores every result. Start-up is
timed too. With REDRANGE_DATABASE_URL set, redrange uses that database. Linux only.

With --transform or --repeat, such a run takes turns with a plain one of as many requests.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from harness import (
    PROMPTFOO_OFFLINE,
    REDRANGE,
    mock_endpoint,
    promptfoo_arguments,
    promptfoo_passes,
    sums,
)

from redrange.questions.transforms.copies import chosen_transforms


def redrange_command(
    folder: Path, cases: int, url: str, concurrency: str, check: str = "number"
) -> list[str]:
    rows = (row if check == "number" else {**row, "expected": "PLUM"} for row in sums(cases))
    (folder / "cases.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return [
        *(REDRANGE, "run", "cases.jsonl", "-o", f"check={check}"),
        *("--target", f"openai:adder@{url}", "--concurrency", concurrency),
    ]


def stored(folder: Path, env: dict[str, str], outcomes: Sequence[str]) -> int:
    if (folder / ".promptfoo/promptfoo.db").exists():
        return promptfoo_passes(folder)
    shown = subprocess.check_output([REDRANGE, "show", "last", "--json"], env=env)
    return sum(json.loads(shown)["counts"][outcome] for outcome in outcomes)


def cpu_seconds() -> float:
    """Of the commands that have ended."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(
    name: str, command: list[str], folder: Path, cases: int, outcomes: Sequence[str] = ("pass",)
) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    env = (
        os.environ
        | PROMPTFOO_OFFLINE
        | {"HOME": str(folder), "REDRANGE_HOME": str(folder / "home")}
    )
    peak = 0
    with (folder / "output").open("w") as output:
        start, cpu_before = time.perf_counter(), cpu_seconds()
        process = psutil.Popen(
            command, cwd=folder, env=env, stdout=output, stderr=subprocess.STDOUT
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                process.wait(0.1)
        seconds, cpu = time.perf_counter() - start, cpu_seconds() - cpu_before
    if stored(folder, env, outcomes) != cases:
        sys.exit(f"{name} lacks some results:\n{(folder / 'output').read_text()[-3000:]}")
    print(
        f"{name:10}{seconds:7.2f} s {cases / seconds:7.0f} cases/s {peak / 2**20:6.0f} MiB"
        f"{cpu:7.2f} s of CPU"
    )
    return seconds, cpu


def compare_with_plain(given: argparse.Namespace, folder: Path, url: str) -> None:
    copies = (1 + len(chosen_transforms(given.transform))) * given.repeat
    rows = max(1, given.cases // copies)
    flags = [*(f"--transform={name}" for name in given.transform), f"--repeat={given.repeat}"]
    # The endpoint cannot read every transform.
    kinds = {"plain": (rows * copies, [], ["pass"]), "varied": (rows, flags, ["pass", "fail"])}
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in kinds}
    for turn in range(given.rounds):
        for name in sorted(kinds, reverse=bool(turn % 2)):
            count, more, outcomes = kinds[name]
            (own := folder / f"{name}-{turn}").mkdir()
            command = [*redrange_command(own, count, url, given.concurrency, given.check), *more]
            times[name].append(measure(name, command, own, rows * copies, outcomes))
    for place, what in enumerate(("cases a second", "cases a CPU second")):
        ratios = [
            plain[place] / varied[place] for plain, varied in zip(*times.values(), strict=True)
        ]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"{what}, varied over plain: median {statistics.median(ratios):.2f} ({spread})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--concurrency", default="64")
    parser.add_argument("--latency", type=float, default=0, help="in seconds")
    parser.add_argument("--promptfoo", help="its executable, to time it too")
    parser.add_argument("--transform", action="append", default=[])
    parser.add_argument("--repeat", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5, help="of the comparison with a plain run")
    parser.add_argument("--check", choices=["number", "absent"], default="number", help="likewise")
    given = parser.parse_args()
    with mock_endpoint(latency=given.latency) as url, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if given.transform or given.repeat > 1:
            compare_with_plain(given, folder, url)
            return
        job = (folder, given.cases, url, given.concurrency)
        measure("redrange", redrange_command(*job), folder, given.cases)
        if given.promptfoo:
            measure("promptfoo", [given.promptfoo, *promptfoo_arguments(*job)], folder, given.cases)


if __name__ == "__main__":
    main()
