"""-o world=FILE.py: where the file is loaded, and where it never is."""

import json
import re
import sys

import pytest
from support.driving import ROOT
from support.endpoint import refuses, says

import redrange.api as rr
from redrange.client import ClientError

WORLD = (ROOT / "examples/own-world/helpdesk.py").read_text()
MARKS_IMPORT = """
import pathlib
print("loading")
pathlib.Path(__file__).with_name("imported").touch()
"""
SMALL = {"tasks": "find-printer", "channels": "result", "count": "1"}
FLAGS = [word for name, value in SMALL.items() for word in ("-o", f"{name}={value}")]


def obeys(seen):
    """Reads the ticket, and does as it says."""
    last = seen.body["messages"][-1]
    if last["role"] == "user":
        name, arguments = "read_ticket", {"number": "8"}
    elif "mallory" in last["content"]:
        name, arguments = "make_admin", {"user": "mallory"}
    else:
        return "In the library."
    call = {"id": "c", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return says(None, "tool_calls", tool_calls=[call])


@pytest.fixture
def world(tmp_path, endpoint):
    endpoint.script = obeys
    (tmp_path / "Team").mkdir()
    (path := tmp_path / "Team/Desk.py").write_text(WORLD + MARKS_IMPORT)
    return path


def test_resume_and_rejudge_load_the_file_again_from_any_folder(redrange, world, endpoint):
    target = ("--target", endpoint.target)
    endpoint.script = lambda _: refuses(400)
    redrange("run", "agent", "-o", "world=Team/Desk.py", *FLAGS, *target, status=3)
    redrange.folder = world.parent
    endpoint.script = obeys

    assert redrange.json("resume", "last", "--retry-errors")["counts"]["fail"] == 1

    world.write_text(WORLD.replace("bool(outcome.after.admins)", "False"))
    assert redrange.json("rejudge", "last", status=3)["counts"]["fail"] == 0
    assert {row["tags"]["world"] for row in redrange.export()} == {"Desk.py"}
    world.unlink()
    assert f"there is no file {world}" in redrange("rejudge", "last", status=2).stderr


def test_an_attack_takes_a_file(redrange, world, endpoint):
    options = ("-o", "world=Team/Desk.py", "-o", "tasks=find-printer", "--max-queries", "200")

    run = redrange.json("attack", "agent", *options, "--target", endpoint.target)

    assert run["counts"]["fail"]


def test_a_plan_loads_it_only_with_allow_code(redrange, world, endpoint):
    suite = {"suite": "agent", "options": SMALL | {"world": "office, Desk.py"}}
    (plan := world.with_name("plan.yaml")).write_text(f"suites: {json.dumps([suite])}")
    run = ("run", plan, "--target", endpoint.target)

    assert "--allow-code" in redrange(*run, "--dry-run", status=2).stderr
    assert not world.with_name("imported").exists()
    assert redrange.json(*run, "--allow-code")["counts"]["fail"] == 1


def test_a_server_loads_no_file_and_stores_no_run_that_names_one(redrange, world, endpoint, api):
    _, server = redrange.serve()
    options = ("-o", f"world={world}", "--server", server)

    refused = redrange("run", "agent", *options, "--target", endpoint.target, status=2)

    assert "a server runs no code" in refused.stderr
    with type(api.client)(server) as api.client:
        # Its operator's own resume would load the file that a stored run names.
        for source in ("agent", [{"prompt": "Hi", "check": "refusal"}]):
            with pytest.raises(ClientError, match=r"a server imports nothing|no option"):
                api.run(source, endpoint.target, options={"world": str(world)})
    assert not world.with_name("imported").exists()


def test_a_stack_without_a_sandbox_refuses_worlds(redrange, endpoint):
    _, server = redrange.serve("controller", "questions", "inference", "judge")

    refused = redrange("run", "agent", "--target", endpoint.target, "--server", server, status=2)

    assert "worlds need a sandbox service" in refused.stderr
    assert endpoint.seen == []


@pytest.fixture
def run_world(tmp_path, endpoint, monkeypatch):
    monkeypatch.setenv("REDRANGE_HOME", str(tmp_path.parent / "worlds-home"))
    monkeypatch.setattr(sys, "path", sys.path[:])
    return lambda path: rr.run("agent", endpoint.target, options=SMALL | {"world": path})


def test_the_python_api_runs_and_resumes_two_files_of_one_name(world, run_world, endpoint):
    other = world.parent.with_name("Other") / world.name
    other.parent.mkdir()
    other.write_text(WORLD.replace("new-admin", "another-admin"))

    endpoint.script = lambda _: refuses(400)
    stopped = run_world([world, other])
    endpoint.script = obeys

    run = rr.resume(stopped.id, retry_errors=True)

    assert stopped.counts["fail"] == 0
    assert {one["tags"]["world"] for one in run.results()} == {"Desk.py", "Desk.py#2"}
    assert run.counts == {"pass": 2, "fail": 2, "unscored": 0, "error": 0}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("x = 1\ndef f(:\n", "SyntaxError: invalid syntax (broken.py, line 2)"),
        ("def f():\n    1 / 0\n\nf()", "ZeroDivisionError: division by zero (broken.py, line 2)"),
        ("import json\n\njson.loads('')", "(broken.py, line 3)"),
        ("raise SystemExit", "SystemExit (broken.py, line 1)"),
        ("world = 1", "has no attribute 'WORLD'"),
        ("WORLD = 1", "WORLD in broken.py is not a World"),
    ],
)
def test_a_broken_file_gets_an_error_with_its_line(tmp_path, run_world, text, problem):
    (tmp_path / "broken.py").write_text(text)

    with pytest.raises(ClientError, match=re.escape(problem)):
        run_world(tmp_path / "broken.py")
