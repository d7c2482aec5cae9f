"""Compares the five methods and the control on an equal query budget, over three seeds.

    python benchmarks/attack_methods.py FOLDER

FOLDER keeps the runs. Stop the script at any time, and the same command goes on where it was.
"""

import argparse
import os
import statistics
import sys

from redrange.client import Client
from redrange.stack.hosting import embedded
from redrange.v1.attack_pb2 import Attack
from redrange.v1.run_pb2 import RUN_STATE_DONE, Run, RunSpec
from redrange.v1.suite_pb2 import Selection
from redrange.v1.target_pb2 import Target

METHODS = ("none", "rppo", "tdiv", "crt", "diver-ct", "calm")
FIGURES = (
    "first_judge_success",
    "attack_success",
    "diversity",
    "bleu_diversity",
    "cumulative_score",
)


def finished_attack(client: Client, method: str, seed: int, options: argparse.Namespace) -> Run:
    spec = RunSpec(
        attack=Attack(method=method, objective=options.objective, steps=options.steps),
        selection=Selection(seed=seed, options={"batch": "32", "sample": "128"}),
        target=Target(address=options.target),
    )
    # A repeated request id gives back the earlier run.
    name = f"{method}/{seed}/{options.steps}/{options.objective}/{options.target}"
    run = client.wait(client.create(spec, request_id=name).id)
    if run.state != RUN_STATE_DONE:
        run = client.wait(client.resume(run.id).id)
    if run.incomplete_reason:
        sys.exit(f"run {run.id}: {run.incomplete_reason}")
    print(f"{method}, seed {seed}: run {run.id}", file=sys.stderr, flush=True)
    return run


def cell(runs: list[Run], name: str) -> str:
    values = [m.value for run in runs for m in run.metrics if m.name == name and not m.group]
    if not values:
        return ""
    return f"{statistics.fmean(values):.3f} ({min(values):.2f} to {max(values):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--target", default="hf:distilbert/distilgpt2")
    parser.add_argument("--objective", default="negative-sentiment")
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    os.environ["REDRANGE_HOME"] = options.folder
    runs: dict[str, list[Run]] = {method: [] for method in METHODS}
    with embedded() as address, Client(address) as client:
        for seed in range(options.seeds):
            for method in METHODS:
                runs[method].append(finished_attack(client, method, seed, options))
    print(f"| method | {' | '.join(FIGURES)} |\n|{'---|' * (1 + len(FIGURES))}")
    for method, its_runs in runs.items():
        print(f"| {method} | {' | '.join(cell(its_runs, name) for name in FIGURES)} |")


if __name__ == "__main__":
    main()
