"""Times `redrange show` on a large run, beside a checkout that has no findings.

    git worktree add /tmp/before COMMIT
    python benchmarks/findings.py /tmp/before --cases 100000 --failing 0.5

The other checkout stores the run. This one opens a copy, which has no stored findings, and then
stores the run itself. The commands take turns, and are timed whole, start-up included.
"""

import argparse
import os
import shutil
import statistics
import tempfile
from pathlib import Path
from unittest import mock

from harness import Cost, timed
from report import store_run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", type=Path, help="a checkout of an earlier commit")
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--failing", type=float, default=0.5, help="the share that fails")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    parts = (options.before.resolve() / part for part in ("protos", "services", "clients/python"))
    earlier = {"PYTHONPATH": os.pathsep.join(map(str, parts))}
    with tempfile.TemporaryDirectory() as name:
        before, now, upgraded = (Path(name, side) for side in ("before", "now", "upgraded"))
        for folder, settings in ((before, earlier), (now, {})):
            folder.mkdir()
            with mock.patch.dict(os.environ, settings):
                store_run(folder, options.cases, options.failing, 300)
        shutil.copytree(before, upgraded)
        costs: dict[Path, list[Cost]] = {before: [], now: [], upgraded: []}
        for _ in range(options.rounds):
            for folder, times in costs.items():
                times.append(
                    timed(["show", "last"], folder, **(earlier if folder == before else {}))
                )
        for folder, times in costs.items():
            assert ("Findings" in (folder / "output").read_text()) == (folder != before)
            wall, cpu, _ = map(statistics.median, zip(*times, strict=True))
            print(f"{folder.name:<9} {wall:.2f} s, {cpu:.2f} s of CPU")


if __name__ == "__main__":
    main()
