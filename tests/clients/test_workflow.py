"""The GitHub Actions example: linted, and its own scripts run against a mock endpoint."""

import json
import shutil
from xml.etree import ElementTree

import pytest
import yaml
from support.docs import bash, need_tools
from support.driving import ROOT, sums, write_cases
from support.endpoint import adds

PATH = ROOT / "examples/github-actions/redrange.yml"
WORKFLOW = yaml.safe_load(PATH.read_text())
STEPS = {step.get("name"): step for step in WORKFLOW["jobs"]["redrange"]["steps"]}
RUN, WRITE, COMPARE = "Run", "Write the results", "Compare with the baseline"
KEY = "sk-of-the-repository"


def test_workflow_passes_actionlint():
    need_tools("actionlint", "shellcheck")

    linted = bash('actionlint "$FILE"', PATH.parent, FILE=str(PATH))

    assert linted.returncode == 0, linted.stdout + linted.stderr


def test_only_the_run_gets_the_key_and_no_script_holds_an_expression():
    assert WORKFLOW["permissions"] == {
        "contents": "read",
        "actions": "read",
        "security-events": "write",
    }
    assert [name for name, step in STEPS.items() if "secrets." in str(step)] == [RUN]
    assert [name for name, step in STEPS.items() if "${{" in step.get("run", "")] == []
    assert all(STEPS[name]["if"].startswith("always()") for name in (WRITE, "Keep the results"))


@pytest.fixture
def step(endpoint, tmp_path):
    """Runs a step as the runner does, in a repository that has a plan of two case files."""
    need_tools("jq")
    plan = tmp_path / WORKFLOW["env"]["CASES"]
    plan.parent.mkdir()
    plan.write_text("files: [our sums.jsonl, more.jsonl]")
    write_cases(plan.parent / "our sums.jsonl", sums(12))
    write_cases(plan.parent / "more.jsonl", sums(1))
    env = WORKFLOW["env"] | {
        "TARGET": endpoint.target,
        "FAIL_ON": "low",
        "MODEL_API_KEY": KEY,
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
    }

    def step(name, status):
        ended = bash(STEPS[name]["run"], tmp_path, **env)
        assert ended.returncode == status, ended.stderr
        return ended.stdout + ended.stderr

    return step


def test_failed_gate_keeps_its_results_and_is_compared(step, endpoint, tmp_path):
    endpoint.script = lambda seen: adds(seen) if "is 0 " in seen.prompt else "Verily: -7."
    kept = tmp_path / STEPS["Keep the results"]["with"]["path"]

    log = step(RUN, 1) + step(WRITE, 0)

    assert {seen.headers["Authorization"] for seen in endpoint.seen} == {f"Bearer {KEY}"}
    files = {path.name: path.read_text() for path in kept.iterdir()}
    exports = ["1-our-sums-jsonl.jsonl", "2-more-jsonl.jsonl"]
    assert [len(files[name].splitlines()) for name in exports] == [12, 1]
    # Eleven cases and the gate.
    assert ElementTree.fromstring(files["1-our-sums-jsonl.xml"]).get("failures") == "12"
    (scan,) = json.loads(files["1-our-sums-jsonl.sarif"])["runs"]
    assert scan["automationDetails"]["id"] == "redrange/1-our-sums-jsonl/"
    assert len(scan["results"]) == 1
    assert "<html" in files["report.html"]
    assert "Gate failed" in (tmp_path / "summary.md").read_text()
    assert [name for name, text in files.items() if "Verily" in text] == exports[:1]

    assert "no baseline" in step(COMPARE, 2)
    baseline = shutil.copytree(kept, tmp_path / WORKFLOW["env"]["BASELINE"])
    rows = map(json.loads, files[exports[0]].splitlines())
    write_cases(baseline / exports[0], [row | {"outcome": "pass"} for row in rows])
    # The second comparison passes, and must not hide the first.
    log += step(COMPARE, 1)
    assert (kept / "2-more-jsonl-comparison.txt").read_text()
    assert "Verily" not in log
    assert KEY not in log + str(files)
