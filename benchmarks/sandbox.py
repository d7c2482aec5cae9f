"""Trials per second, each in a fresh sandbox, beside `docker run --rm` at the same parallelism.

    python benchmarks/sandbox.py --parallelism 2 --seconds 4 --rounds 3

It needs root, .ci/install-components and .ci/install-sandbox. A trial goes through the gRPC
service, runs `pass` in Python, and is counted once its sandbox is gone. The contenders take turns.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from sandbox.trials import Sandbox, serving
from support.docker_engine import BASE_IMAGE, running_docker

BASELINE = "docker run --rm"


def trials_per_second(trial: Callable[[], object], parallelism: int, seconds: float) -> float:
    start = time.perf_counter()

    def work(_: int) -> int:
        done = 0
        while time.perf_counter() < start + seconds:
            trial()
            done += 1
        return done

    with ThreadPoolExecutor(parallelism) as workers:
        return sum(workers.map(work, range(parallelism))) / (time.perf_counter() - start)


def trial_in(sandbox: Sandbox, **environment: object) -> Callable[[], None]:
    def trial() -> None:
        assert sandbox.python("pass", **environment).execution.exit_code == 0

    return trial


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parallelism", type=int, default=os.cpu_count())
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        running_docker() as engine,
        serving(Path(folder)) as bubblewrap,
        serving(Path(folder), engine) as docker,
    ):
        command = ("run", "--rm", "--network", "none", BASE_IMAGE, "python3", "-c", "pass")
        contenders = {
            BASELINE: lambda: engine(*command),
            "bubblewrap": trial_in(bubblewrap),
            "bubblewrap, toolbox": trial_in(bubblewrap, needs_toolbox=True),
            "Docker back end": trial_in(docker),
        }
        rates: dict[str, list[float]] = {name: [] for name in contenders}
        for trial in contenders.values():
            trial()
        for _ in range(given.rounds):
            for name, trial in contenders.items():
                rates[name].append(trials_per_second(trial, given.parallelism, given.seconds))
    print(f"{given.parallelism} at once; the median of {given.rounds} rounds, and their range")
    for name, measured in rates.items():
        rate = statistics.median(measured)
        times = rate / statistics.median(rates[BASELINE])
        print(f"{name:20}{rate:6.1f}/s ({min(measured):.1f} to {max(measured):.1f}) {times:5.1f}x")


if __name__ == "__main__":
    main()
