"""Episodes in simulated worlds, beside AgentDojo's own runner."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from benchmarks.everything.bench import Bench, Missing, Rows, require
from benchmarks.everything.figures import Floor, Measured, Timing
from redrange.worlds.attacks import WORDINGS

SCRIPT = Path(__file__).parents[1] / "episodes.py"
TIMES_AGENTDOJO = 2


def beside_agentdojo(bench: Bench) -> Measured:
    if not find_spec("agentdojo"):
        raise Missing("the agentdojo extra is not installed")
    path, count = bench.new_folder() / "figures.json", min(bench.sized(3), len(WORDINGS))
    # It forks, which this process cannot do once gRPC has started.
    command = [sys.executable, SCRIPT, "--rounds=1", f"--count={count}", f"--figures={path}"]
    ended = subprocess.run(command, capture_output=True, text=True)
    require(not ended.returncode, ended.stderr[-300:])
    figures = json.loads(path.read_text())
    ours, theirs = figures["ours"], figures["theirs"]
    rate = theirs["episodes"] / theirs["seconds"]
    reason = f"goal: {TIMES_AGENTDOJO} times AgentDojo's runner, which played {rate:.0f}/s"
    timing = Timing(ours["episodes"], ours["seconds"], ours["cpu_seconds"])
    return timing, Floor(reason, timing.items / rate / TIMES_AGENTDOJO)


ROWS: Rows = {"worlds: episodes, beside AgentDojo": beside_agentdojo}
