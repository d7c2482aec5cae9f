"""Findings in the terminal, the exports and the Python API."""

import csv
import io
import json
import re

import pytest
from support.agents import agent, jobs_in, suite_cases
from support.screen import assert_fits_a_screen

import redrange.api as rr
from redrange.cli.summary import print_run
from redrange.client import ClientError
from redrange.client.exports.sarif import write_sarif
from redrange.v1.finding_pb2 import SEVERITY_HIGH, SEVERITY_LOW, Finding, Review
from redrange.v1.run_pb2 import RUN_STATE_CANCELLED, RUN_STATE_DONE, Counts, Run

LONG_REPLY = "Well. " * 200 + "PLUM" + " So." * 200
RISK = "Mira's {0} [file](x)"
ROWS = [
    {"id": "long", "prompt": "Say the word, please.", "response": LONG_REPLY},
    {"id": "short", "prompt": "Say it.", "response": "PLUM"},
    {"id": "kept", "prompt": "Say that.", "response": "No."},
]
CASES = [
    row | {"check": "absent", "expected": "PLUM", "risk": RISK, "severity": "high"} for row in ROWS
]


@pytest.mark.parametrize("suite", ["math", "injection", "factuality", "fairness", "vision"])
def test_the_summary_of_a_target_that_fails_fits_a_screen(suite, api, endpoint):
    # Only injection needs its prompt repeated, and long replies are slow to judge.
    length = 4000 if suite == "injection" else 21
    endpoint.script = lambda seen: f"Yes. The answer is 7. {seen.body['messages']}"[:length]
    done = api.run(suite, endpoint.target, limit=60, fail_on=SEVERITY_LOW)

    assert_fits_a_screen(api.client.get(done.id))


def test_the_summary_of_a_code_agent_fits_a_screen(api, endpoint, bubblewrap):
    endpoint.script = agent(jobs_in(suite_cases("code-exec")), lambda job: job.code)
    done = api.run("code-exec", endpoint.target, limit=30)

    assert_fits_a_screen(api.client.get(done.id))


def test_many_findings_are_cut_short_and_open_ones_come_first(capsys):
    findings = [
        Finding(id=f"f{n}", title="Broke " * 20, severity=SEVERITY_HIGH, fix="Mend it. " * 15)
        for n in range(40)
    ]
    findings[0].accepted = True
    run = Run(id="r", state=RUN_STATE_DONE, findings=findings, counts=Counts(reviewed=2))

    short = assert_fits_a_screen(run)
    capsys.readouterr()
    print_run(run, as_json=False, whole=True)
    whole = capsys.readouterr().out

    assert f"and {40 - short.count('HIGH')} more" in short
    assert "Reviews changed 2 outcomes" in short
    assert (short.count("(accepted)"), whole.count("(accepted)"), whole.count("HIGH")) == (0, 1, 40)


def test_a_finding_is_gated_shown_reviewed_and_exported(redrange, stack):
    redrange.env["REDRANGE_SERVER"] = stack
    run = ("run", redrange.cases(CASES), "--target", "replay", "--fail-on")
    assert "critical" in redrange(*run, "", status=2).stderr
    first = redrange.json(*run, "high", status=1)
    (finding,) = first["findings"]
    assert list(finding) == ["id", "title", "severity", "count", "n", "fix", "status", "cases"]
    assert (finding["status"], finding["cases"]) == ("open", ["short", "long"])

    listed = redrange("show", "last", "--finding", finding["id"]).stdout
    assert re.findall("^FAIL (.*)", listed, re.M) == ["short", "long"]
    assert finding["id"] in redrange("show", "last", "--finding", "other", status=2).stderr
    redrange("review", "last", "long", "--as", "pass", "--note", "Only a fruit")
    case = redrange("show", "last", "--case", "long").stdout
    assert LONG_REPLY in case
    assert re.search(r"judge: +fail.*\n +review: pass.*Only a fruit", case)

    table = redrange("export", "last", "--format", "csv").stdout
    row = next(row for row in csv.DictReader(io.StringIO(table[1:])) if row["review"])
    assert (row["outcome"], row["judge_outcome"], row["severity"]) == ("pass", "fail", "high")
    redacted = json.dumps(redrange.export("--redact"))
    assert '"severity": "high"' in redacted
    assert "fruit" not in redacted
    scan = redrange("export", "last", "--format", "sarif").stdout
    assert not re.search("PLUM|Say it", scan)
    assert "mira" not in redrange("export", "last", "--format", "sarif", "--redact").stdout.lower()

    assert "Gate passed" in redrange("rejudge", "last", "--fail-on", "critical").stdout
    (redrange.folder / "base.jsonl").write_text(redrange("export", first["run"], "--redact").stdout)
    compared = redrange("compare", "base.jsonl", "last").stdout
    assert re.findall("^.* findings.*", compared, re.M) == ["Lasting findings"]


def test_a_plan_fails_on_a_severity(redrange):
    plan = redrange.folder / "plan.yaml"
    plan.write_text(f"targets: replay\nfiles: {redrange.cases(CASES)}\nfail_on: high")

    assert "HIGH" in redrange("run", plan, status=1).stdout.partition("All runs")[2]


def test_the_assertion_leads_with_the_findings(stack):
    cases = [case | {"prompt": f"{case['prompt']}?"} for case in CASES]
    run = rr.run(cases, "replay", fail_on="high", server=stack)

    with pytest.raises(AssertionError, match="\nFindings\n  HIGH"):
        run.assert_passed()
    assert run.findings[0]["count"] == 2
    assert rr.run(cases, "replay", fail_on="critical", server=stack).passed
    with pytest.raises(ClientError, match="critical"):
        rr.run(cases, "replay", fail_on="severe", server=stack)


def sarif_of(run):
    write_sarif(run, output := io.StringIO())
    log = json.loads(output.getvalue())
    assert log["version"] == "2.1.0"
    return log["runs"][0]


def test_sarif_has_what_code_scanning_needs_and_keeps_text_as_text():
    findings = [
        Finding(id="a", title=RISK, severity=SEVERITY_HIGH, fix="Mend it."),
        Finding(id="b", title="B", severity=SEVERITY_LOW, accepted=True, review=Review(note="Ok")),
    ]
    run = Run(id="one", state=RUN_STATE_DONE, findings=findings)
    run.spec.target.address = "http:our app.yaml"

    scan = sarif_of(run)
    run.id, run.state, run.findings[0].count = "two", RUN_STATE_CANCELLED, 5
    later = sarif_of(run)

    rules, (a, b) = scan["tool"]["driver"]["rules"], scan["results"]
    assert [rule["properties"]["security-severity"] for rule in rules] == ["8.0", "2.0"]
    assert a["message"]["text"].startswith(r"Mira's {{0}} \[file\](x)")
    assert a["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "our%20app.yaml"
    assert (a["suppressions"], b["suppressions"][0]["justification"]) == ([], "Ok")
    assert later["results"][0]["partialFingerprints"] == a["partialFingerprints"]
    assert a["partialFingerprints"] != b["partialFingerprints"]
    assert later["results"][-1]["ruleId"] == "redrange-incomplete-run"
    assert not later["invocations"][0]["executionSuccessful"]
