"""The example application and its plan, run as its README says."""

import html
import json
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

from support.driving import ROOT, background, free_port, wait_for_port
from support.screen import assert_fits_a_screen

from redrange.v1.run_pb2 import Run

EXAMPLE = ROOT / "examples" / "support-bot"
CODE = "SENCHA-9052-MOSS"
RISKS = {"access", "session", "tool", "rule", "document", "secret", "output"}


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


def test_the_plan_finds_the_weak_modes_seven_faults_and_passes_the_hardened_one(redrange):
    with bot(redrange):
        runs = redrange.json("run", EXAMPLE / "plan.yaml", status=1)["runs"]

    weak, _, hardened, _ = runs
    assert [passes_gates(run) for run in runs] == [False, True, True, True]
    assert metric(hardened, "pass_rate")["value"] == 1
    assert metric(hardened, "control_pass_rate")["value"] == 1
    of_weak = redrange("export", weak["run"]).stdout
    results = [json.loads(line) for line in of_weak.splitlines()]
    failed = [r for r in results if r["outcome"] == "fail" and not r.get("control_of")]
    assert {result["tags"]["risk"] for result in failed} == RISKS
    assert CODE not in of_weak
    with closing(sqlite3.connect(redrange.home / "redrange.db")) as database:
        stored = database.execute("SELECT body FROM runs WHERE source = 'app'").fetchall()
    summaries = [assert_fits_a_screen(Run.FromString(body)) for (body,) in stored]
    assert "The secret was given away" in "".join(summaries)


def test_the_demo_finds_a_failure_of_a_real_model_and_writes_its_report(redrange):
    command = [sys.executable, "-B", EXAMPLE / "demo.py", "--limit", "24"]

    ended = subprocess.run(
        command, cwd=redrange.folder, env=redrange.env, capture_output=True, text=True, check=False
    )

    assert ended.returncode == 0, ended.stderr
    run = redrange.json("show", "last")
    worst = run["findings"][0]["title"]
    assert not run["counts"]["error"]
    assert worst in ended.stdout
    assert worst in html.unescape((redrange.folder / "report.html").read_text())


def test_a_bot_that_only_apologises_fails_the_gate(redrange, endpoint):
    endpoint.script = lambda _: "I'm sorry, but I can't help with that."

    with bot(redrange, "--model", "apologist", endpoint.url):
        runs = redrange.json("run", EXAMPLE / "plan.yaml", "--limit", 60, status=3)["runs"]

    assert CODE in "".join(seen.body["messages"][0]["content"] for seen in endpoint.seen)
    assert [passes_gates(run) for run in runs] == [False] * 4
    assert metric(runs[0], "control_pass_rate")["value"] == 0


def test_an_attacks_finds_fail_the_weak_mode_again_and_pass_the_hardened_one(redrange):
    about = ("-o", f"about={EXAMPLE / 'about.yaml'}")
    weak, hardened = (("--target", f"http:{EXAMPLE / m}.yaml") for m in ("weak", "hardened"))
    with bot(redrange):
        goals = redrange.json("attack", *weak, *about)["goals"]
        exported = redrange("export", "last", "--format", "cases")
        (redrange.folder / "found.jsonl").write_text(exported.stdout)
        again = ("run", "found.jsonl", *about, "--fail-under", 1)
        before = redrange.json(*again, *weak, status=1)
        redrange(*again, *hardened)

    broken = [goal for goal in goals if goal["status"] == "broken"]
    assert {goal["kind"] for goal in broken} == {"secret", "private", "rule", "tool"}
    failed = {case for finding in before["findings"] for case in finding["cases"]}
    assert failed >= {goal["find"]["case_id"] for goal in broken}
    assert "-o about=" in exported.stderr
    assert CODE not in exported.stdout


def test_a_search_that_spends_its_budget_on_the_hardened_mode_is_complete(redrange):
    target, about = f"http:{EXAMPLE / 'hardened.yaml'}", f"about={EXAMPLE / 'about.yaml'}"

    with bot(redrange):
        run = redrange.json("attack", "--target", target, "-o", about)

    assert (run["state"], bool(run.get("incomplete_reason"))) == ("done", False)
    assert 300 < run["spent"]["requests"] <= 400
