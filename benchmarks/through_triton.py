"""Runs the maths suite through `hf:` and through a real Triton server, and compares them.

    python benchmarks/through_triton.py --limit 120 --max-tokens 128

It needs the server that .ci/install-components installs. A run is timed from its creation to its
end, so loading the model is left out on both sides.
"""

import argparse
import sys
import tempfile
from datetime import datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.driving import SMALL_MODEL, Command
from support.triton import running_triton


def measure(redrange: Command, target: str, options: list[str]) -> tuple[float, list[dict]]:
    run = redrange.json("run", "math", "--target", target, *options)
    took = datetime.fromisoformat(run["ended"]) - datetime.fromisoformat(run["created"])
    rate = run["total"] / took.total_seconds()
    print(f"{target.partition(':')[0]:7}{took.total_seconds():6.1f} s {rate:6.2f} cases/s")
    return rate, redrange.export()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", default="120")
    parser.add_argument("--max-tokens", default="128")
    given = parser.parse_args()
    options = ["--limit", given.limit, "--max-tokens", given.max_tokens]
    with tempfile.TemporaryDirectory() as folder:
        redrange = Command(Path(folder))
        local_rate, local = measure(redrange, f"hf:{SMALL_MODEL}", options)
        with running_triton(Path(folder, "log")) as address:
            served_rate, served = measure(redrange, f"triton:engine@{address}", options)
    print(f"Triton's speed: {served_rate / local_rate:.0%} of hf:")
    for field in ("outcome", "response"):
        same = sum(a[field] == b[field] for a, b in zip(local, served, strict=True))
        print(f"same {field}: {same} of {len(local)}")


if __name__ == "__main__":
    main()
