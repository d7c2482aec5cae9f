"""The command line: its output and its exit codes."""

import json

import pytest
from support.driving import forbids_plum, sums
from support.endpoint import adds, refuses


def test_run_says_its_plan_on_stderr_and_prints_one_json_object(redrange, endpoint):
    ran = redrange("run", redrange.cases(sums(3)), "--target", endpoint.target, "--json")

    assert "3 requests planned" in ran.stderr
    shown = redrange.json("show", "last")
    assert shown.pop("failures") == []
    assert json.loads(ran.stdout) == shown
    assert (shown["state"], shown["counts"]["pass"]) == ("done", 3)
    assert shown["metrics"][0].keys() >= {"name", "group", "value", "low", "high", "n"}
    assert [run["run"] for run in redrange.json("runs")] == [shown["run"]]
    assert shown["run"] in redrange("runs").stdout


def test_show_lists_failures_and_hostile_text_stays_text(redrange):
    hostile = "[bold]\x1b[2J[/x]"
    rows = forbids_plum(response=f"PLUM {hostile}", team=hostile)

    table = redrange("run", redrange.cases(rows), "--target", "replay").stdout
    shown = redrange("show", "last", "--all-metrics").stdout

    assert "0.0% to 79.3%" in table
    assert "\x1b" not in table + shown
    assert r"team=[bold]\x1b[2J[/x]" in shown
    for part in ("Say the word.", r"PLUM [bold]\x1b[2J[/x]", 'the reply holds "PLUM"'):
        assert part in shown
    assert redrange.export()[0]["response"] == f"PLUM {hostile}"


def test_export_is_in_case_order_and_can_be_replayed(redrange, endpoint):
    endpoint.script = lambda seen: adds(seen, delay=0.2 if " 0 " in seen.prompt else 0)
    redrange("run", redrange.cases(sums(4)), "--target", endpoint.target)

    exported = redrange.export("--format", "jsonl")

    assert [row["case_id"] for row in exported] == [f"sum-{n}" for n in range(4)]
    assert exported[0].keys() >= {"prompt", "response", "outcome", "reason", "scores", "tags"}
    assert (
        redrange.json("run", redrange.cases(exported), "--target", "replay")["counts"]["pass"] == 4
    )


def test_suites_lists_their_options(redrange):
    assert "-o context=default,code" in redrange("suites").stdout
    assert "math" in [suite["name"] for suite in redrange.json("suites")]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["maths"], 'unknown suite "maths"; the suites are'),
        (["missing.csv"], "cannot read missing.csv"),
        (["math", "-o", "context"], "-o takes KEY=VALUE"),
        (["math", "--temperature", "nan"], "temperature"),
        (["math", "--api-key-env", "NO_SUCH_KEY"], "NO_SUCH_KEY is not set"),
    ],
)
def test_bad_input_exits_2_in_one_line_with_nothing_sent(redrange, endpoint, arguments, cause):
    ran = redrange("run", *arguments, "--target", endpoint.target, status=2)

    (line,) = ran.stderr.splitlines()
    assert cause in line
    assert (ran.stdout, endpoint.seen) == ("", [])


def test_errors_exit_3_unless_they_are_allowed(redrange, endpoint):
    endpoint.script = lambda seen: refuses(400, "too long") if " 2 " in seen.prompt else adds(seen)
    run = ("run", redrange.cases(sums(4)), "--target", endpoint.target)

    redrange(*run, "--max-errors", 1)
    assert "too long" in redrange(*run, status=3).stderr
    redrange("resume", "last", status=3)
    endpoint.script = adds
    assert redrange.json("resume", "last", "--retry-errors")["counts"]["pass"] == 4


def test_run_that_scores_nothing_exits_3(redrange):
    ran = redrange("run", redrange.cases(forbids_plum(response="")), "--target", "replay", status=3)

    assert "no case could be scored" in ran.stderr


def test_resume_reads_the_key_from_the_same_variable(redrange, endpoint):
    endpoint.script = lambda seen: (
        adds(seen) if "right" in seen.headers["Authorization"] else refuses(401)
    )
    run = ("run", redrange.cases(sums(30)), "--target", endpoint.target, "--api-key-env", "K")

    assert "redrange resume" in redrange(*run, status=3, K="wrong").stderr
    assert redrange.json("resume", "last", K="right")["counts"]["pass"] == 30


def test_long_home_and_temporary_folder_with_spaces_work(redrange):
    deep = redrange.folder / ("a long name % ? # " * 8)
    deep.mkdir()
    redrange.env = {"REDRANGE_HOME": str(deep / "my home"), "TMPDIR": str(deep)}

    redrange("run", redrange.cases(forbids_plum(response="No.")), "--target", "replay")

    assert redrange.json("show", "last")["counts"]["pass"] == 1
    assert (deep / "my home" / "redrange.db").exists()
