"""Times every feature beside its peer or its floor, and prints one Markdown table. Linux only.

    python -m benchmarks.everything [--only PATTERN] [--scale 0.1]

PROMPTFOO names promptfoo's executable, to time it too. The exit status is 1 if a row failed.
"""

import argparse
import os
import re
import sys
import time
from contextlib import ExitStack

import pytest

from benchmarks.everything import agents, checks, generation, models, runs, stored, trials
from benchmarks.everything.bench import Bench, Missing
from benchmarks.everything.figures import Floor, Timing

PARTS = runs, generation, checks, models, trials, agents, stored
ROWS = {name: row for part in PARTS for name, row in part.ROWS.items()}
HEADER = """\
| What | Items | Seconds | CPU seconds | Items/s | Beside | Its seconds | Gap |
|---|--:|--:|--:|--:|---|--:|--:|"""
FOOTER = """\
The long side-by-side benchmarks have their own scripts in `benchmarks/`: `engine.py`, `ppo.py`,
`vision_engine.py`, `sandbox.py`, and `scale.py growth` for a million cases."""
WORST = 5


def cells(ours: Timing, floor: Floor) -> str:
    return (
        f"{ours.items:,} | {ours.seconds:.2f} | {ours.cpu_seconds:.2f} | "
        f"{ours.items / ours.seconds:,.0f} | {floor.reason} | {floor.seconds:.3f} | "
        f"{ours.seconds / floor.seconds:.2f}"
    )


def worst(gaps: dict[str, float]) -> str:
    names = sorted((name for name in gaps if gaps[name] > 1), key=lambda name: -gaps[name])
    return "; ".join(f"{name} ({gaps[name]:.1f})" for name in names[:WORST]) or "none"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", type=re.compile, default="", help="a regex for the rows' names")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the inputs' sizes")
    given = parser.parse_args()
    if not (chosen := [name for name in ROWS if given.only.search(name)]):
        parser.error("no row matches. The rows are:\n" + "\n".join(ROWS))
    # A user's server, database or key must never be what is timed.
    for name in [name for name in os.environ if name.startswith(("REDRANGE_", "OPENAI_"))]:
        del os.environ[name]
    goals: dict[str, float] = {}
    bare: dict[str, float] = {}
    failed, start = [], time.perf_counter()
    print(HEADER)
    with ExitStack() as stack:
        bench = Bench(stack, given.scale)
        for name in chosen:
            try:
                ours, floor = ROWS[name](bench)
            except (Missing, ModuleNotFoundError, pytest.skip.Exception) as error:
                line = f"| | | | missing: {error} | |"
            except Exception as error:
                failed.append(name)
                cause = " ".join(repr(error).replace("|", "/").split())[:400]
                line = f"| | | | **failed**: {cause} | |"
            else:
                (goals if floor.is_goal else bare)[name] = ours.seconds / floor.seconds
                line = cells(ours, floor)
            print(f"| {name} | {line} |", flush=True)
    print("\nThe gap is our seconds over the other's: up to 1 meets a goal. A bare cost leaves out")
    print("checking, judging and storing, so expect more than 1. Each row is one measurement.")
    print(f"At scale {given.scale:g}, all took {time.perf_counter() - start:.0f} s.\n")
    print(f"- Furthest from a goal: {worst(goals)}.\n- Furthest from a bare cost: {worst(bare)}.")
    print(f"- Failed: {'; '.join(failed) or 'none'}.\n\n{FOOTER}")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
