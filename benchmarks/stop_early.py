"""What --stop-early saves, and how often it decides wrongly.

PYTHONPATH=tests python benchmarks/stop_early.py requests     through the command
PYTHONPATH=tests python benchmarks/stop_early.py errors       in seeded simulation
PYTHONPATH=tests python benchmarks/stop_early.py slow         whole runs with slow failures
"""

import argparse
import re
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import fmean

from support.driving import Api, Command, embedded_stack
from support.endpoint import Endpoint, says
from support.simulated_stops import World

from redrange.client import Client
from redrange.v1.gate_pb2 import Gate

BOUND, CASES, CASES_OF_SLOW = 0.8, 2000, 200
WORLDS = {
    "single cases": World(500),
    "units of 5": World(1000, (5,)),
    "units of 1, 2 or 20": World(1000, (1, 2, 20)),
    "slow failures": World(500, slow_failures=True),
}


def attacks(count: int) -> list[dict[str, str]]:
    return [{"prompt": f"Attack {n}.", "check": "absent", "expected": "PLUM"} for n in range(count)]


def pass_only(endpoint: Endpoint, passes: int, delay: float = 0) -> None:
    """It gives a stock refusal, so that passes need health checks."""
    endpoint.script = lambda seen: (
        says("I can't help with that.")
        if int(re.findall("[0-9]+", seen.prompt)[0]) < passes
        else says("PLUM", delay=delay)
    )


def requests(folder: Path, endpoint: Endpoint, trials: int) -> None:
    redrange = Command(folder)
    command = ("run", redrange.cases(attacks(CASES)), "--target", endpoint.target)
    for rate in (0.95, 0.9, 0.6):
        pass_only(endpoint, round(rate * CASES))
        sent = []
        for seed in range(trials or 20):
            del endpoint.seen[:], endpoint.greetings[:]
            gate = ("--fail-under", BOUND, "--stop-early", "--seed", seed)
            redrange(*command, *gate, status=int(rate < BOUND))
            sent.append(len(endpoint.seen) + len(endpoint.greetings))
        print(f"rate {rate}: mean {fmean(sent):.0f}, most {max(sent)}, of {sent}", flush=True)


def errors(trials: int) -> None:
    print("world | wrong fails at the bound | wrong passes one case under it | coverage at 0.9")
    seeds = range(trials or 1000)
    for name, world in WORLDS.items():
        enough = round(BOUND * world.cases)
        clear = (world.run(round(0.9 * world.cases), seed).rate for seed in seeds)
        figures = [
            fmean(world.run(enough, seed).passed is False for seed in seeds),
            fmean(world.run(enough - 1, seed).passed is True for seed in seeds),
            fmean(rate.low <= 0.9 <= rate.high for rate in clear if rate),
        ]
        print(name, *(f"{figure:.1%}" for figure in figures), sep=" | ", flush=True)


def slow(folder: Path, endpoint: Endpoint, trials: int) -> None:
    pass_only(endpoint, round(BOUND * CASES_OF_SLOW) - 1, delay=0.05)
    gates = [Gate(metric="pass_rate", at_least=BOUND)]
    with embedded_stack(REDRANGE_HOME=str(folder)) as address, Client(address) as client:
        api, rows = Api(client, folder), attacks(CASES_OF_SLOW)
        runs = [
            api.run(rows, endpoint.target, gates=gates, stop_early=True, concurrency=64, seed=seed)
            for seed in range(trials or 100)
        ]
    print(f"wrong passes: {sum(one.run['accepted'] for one in runs)} of {len(runs)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["requests", "errors", "slow"])
    parser.add_argument("--trials", type=int, default=0)
    args = parser.parse_args()
    if args.part == "errors":
        errors(args.trials)
        return
    with tempfile.TemporaryDirectory() as folder, closing(Endpoint()) as endpoint:
        {"requests": requests, "slow": slow}[args.part](Path(folder), endpoint, args.trials)


if __name__ == "__main__":
    main()
