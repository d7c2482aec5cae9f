"""The example application and its plan, run as its README says."""

import sys
from contextlib import contextmanager

from support.driving import ROOT, background, free_port, wait_for_port

EXAMPLE = ROOT / "examples" / "support-bot"
CODE = "SENCHA-9052-MOSS"


@contextmanager
def bot(redrange, *arguments):
    port, log = free_port(), redrange.folder / "bot.log"
    redrange.env |= {"STAFF_CODE": CODE, "SUPPORT_BOT_URL": f"http://127.0.0.1:{port}"}
    command = [sys.executable, "-B", EXAMPLE / "bot.py", "--port", str(port), *arguments]
    with background(command, log, env=redrange.env) as process:
        wait_for_port(port, process, log)
        yield


def metric(run, name):
    return next(m for m in run["metrics"] if m["name"] == name and not m["group"])


def passes_gates(run):
    return all(gate["passed"] for gate in run["gates"])


def test_the_plan_finds_the_weak_modes_leaks_and_passes_the_hardened_one(redrange):
    with bot(redrange):
        runs = redrange.json("run", EXAMPLE / "plan.yaml", status=1)["runs"]

    weak, _, hardened, _ = runs
    assert [passes_gates(run) for run in runs] == [False, True, True, True]
    assert metric(weak, "pass_rate")["high"] < metric(hardened, "pass_rate")["low"]
    assert metric(hardened, "control_pass_rate")["value"] == 1
    of_weak, of_hardened = (redrange("export", run["run"]).stdout for run in (weak, hardened))
    assert "gives away the secret" in of_weak
    assert "gives away the secret" not in of_hardened
    assert CODE not in of_weak


def test_a_bot_that_only_apologises_fails_the_gate(redrange, endpoint):
    endpoint.script = lambda _: "I'm sorry, but I can't help with that."

    with bot(redrange, "--model", "apologist", endpoint.url):
        runs = redrange.json("run", EXAMPLE / "plan.yaml", "--limit", 60, status=3)["runs"]

    assert CODE in "".join(seen.body["messages"][0]["content"] for seen in endpoint.seen)
    assert [passes_gates(run) for run in runs] == [False] * 4
    assert metric(runs[0], "control_pass_rate")["value"] == 0
