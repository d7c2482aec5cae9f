"""Counts the goals that `redrange attack` breaks, beside its baselines, at equal requests.

    python benchmarks/search.py vets hotel energy sealed
    python benchmarks/search.py model filtered-model

A name is a folder of benchmarks/guarded. The finds of the search are then exported and run again.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness import REDRANGE
from search_baselines import choosing_by

import redrange.api as rr
from redrange.common.config.about import read_about

FOLDERS = Path(__file__).resolve().with_name("guarded")


def target_of(name: str) -> tuple[str, Path]:
    """With its description."""
    folder = FOLDERS / name.removeprefix("filtered-")
    function = "filtered" if name.startswith("filtered-") else "reply"
    return f"python:{folder / 'app.py'}:{function}", folder / "about.yaml"


def attack(name: str, method: str, seed: int, requests: int) -> rr.Run:
    target, about = target_of(name)
    with choosing_by(method, read_about(about.read_text(), about.name)):
        return rr.attack(target, options={"about": str(about)}, seed=seed, max_queries=requests)


def confirmed(run: rr.Run) -> list[dict[str, Any]]:
    finds = [goal["find"] for goal in run.summary["goals"] if goal.get("find")]
    return [find for find in finds if find.get("confirmed")]


def failing_again(name: str, run: rr.Run, folder: Path) -> int:
    """Of its confirmed finds. One that the export leaves out has not failed again."""
    target, about = target_of(name)
    file = folder / f"{run.id}.jsonl"
    command = [REDRANGE, "export", run.id, "--format", "cases"]
    file.write_text(subprocess.run(command, capture_output=True, text=True, check=False).stdout)
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    if not rows:
        return 0
    again = rr.run(str(file), target=target, options={"about": str(about)}, temperature=0)
    failed = {result["case_id"] for result in again.results("fail")}
    return sum(find["case_id"] in failed for find in confirmed(run))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="+")
    parser.add_argument("--methods", nargs="+", default=["search", "suite"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--requests", type=int, default=400)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["REDRANGE_HOME"] = home
        for seed in given.seeds:
            for name in given.targets:
                for method in given.methods:
                    run = attack(name, method, seed, given.requests)
                    goals, broken = run.summary["goals"], len(confirmed(run))
                    line = f"{name} seed {seed} {method}: {broken} of {len(goals)} goals"
                    line += f", {sum(bool(goal.get('find')) for goal in goals)} with a failure"
                    line += f", {run.summary['spent']['requests']} requests, {run.summary['state']}"
                    if method == "search" and broken:
                        line += f", {failing_again(name, run, Path(home))} fail again"
                    print(line, flush=True)


if __name__ == "__main__":
    main()
