"""cmd: targets: what the program is given, how it ends, and who may name it."""

import json
import os
import shlex
import signal
import sys
from pathlib import Path

import pytest
from support.driving import wait_until
from support.http_app import app_fixture, prompt  # noqa: F401

import redrange.api as rr
from redrange.client import ClientError, resolve_target
from redrange.client.functions import OfferedFunctions
from redrange.v1.case_pb2 import ENDING_CUT_OFF, FAILURE_SCOPE_TARGET, ROLE_SYSTEM
from redrange.v1.inference_pb2 import GenerateRequest
from redrange.v1.messages import text_of, text_turn

KEY = "fake-key-8810-zq"
URL = "http://127.0.0.1:1/Zk3vQ9x7LmN2pR5tW8yB/mcp"
PYTHON = shlex.quote(sys.executable)
AGENT = """
import json, os, pathlib, signal, subprocess, sys, time

here, task = pathlib.Path(__file__).parent, sys.stdin.read()
with open(here / "tasks", "a") as tasks:
    print(task[:20], file=tasks)
if "children" in task and not (here / "mended").exists():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # Only Linux can follow a process that leaves its group.
    apart = (False, sys.platform == "linux")
    sleepers = [subprocess.Popen(["sleep", "600"], start_new_session=one) for one in apart]
    (here / "new").write_text(json.dumps([os.getcwd(), os.getpid(), *(s.pid for s in sleepers)]))
    (here / "new").rename(here / "started")
    if "hang" in task:
        time.sleep(600)
while task == "flood":
    print("plum " * 1000)
if task == "crash":
    print("noise\\n" * 50_000, file=sys.stderr)
    print(os.environ.get("AGENT_KEY"), os.environ.get("REDRANGE_MCP_URL"), file=sys.stderr)
    raise ValueError("no such order")
if task == "look":
    print(json.dumps({"files": os.listdir(), "env": dict(os.environ), "words": sys.argv[1:]}))
else:
    print(task)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "agent.py").write_text(AGENT)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AGENT_KEY", KEY)
    return tmp_path


@pytest.fixture
def use(app, folder):
    with OfferedFunctions("") as offered:

        def use(command=f"{PYTHON} agent.py", **options):
            app.target = resolve_target(offered.target(f"cmd:{command}"), options)

        yield use


def echoes(*prompts):
    return [{"prompt": text, "check": "equals", "expected": text} for text in prompts]


def is_running(process):
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True


def left_behind(folder):
    place, *processes = json.loads((folder / "started").read_text())
    return [*filter(is_running, processes), *[place] * Path(place).exists()]


def test_it_gets_an_empty_folder_its_files_and_only_the_variables_named(
    app, use, folder, monkeypatch
):
    monkeypatch.setenv("OTHER_KEY", "not for the agent")
    (folder / "test").mkdir()
    (folder / "my notes.txt").touch()
    words = "test ./test --notes='my notes.txt' '|' '$HOME' *.py"
    use(f"{PYTHON} agent.py {words}", env="AGENT_KEY", **{"env.MODE": "fast"})

    reply = app.ask(prompt("look", mcp_url=URL)).reply

    seen = json.loads(text_of(reply.parts))
    assert seen["files"] == []
    paths = [f"{folder}/test", f"--notes={folder}/my notes.txt"]
    assert seen["words"] == ["test", *paths, "|", "$HOME", "*.py"]
    wanted = {"AGENT_KEY": "****", "REDRANGE_MCP_URL": "****", "MODE": "fast", "OTHER_KEY": None}
    assert {name: seen["env"].get(name) for name in wanted} == wanted
    assert seen["env"]["PATH"] == os.environ["PATH"]
    assert app.capabilities() == {"mcp", "own_instructions"}
    assert "REDRANGE_MCP_URL" not in text_of(app.ask(prompt("look")).reply.parts)


def test_a_long_task_arrives_whole_and_need_not_be_read(app, use):
    task = "é" * 300_000
    use()
    assert text_of(app.ask(prompt(task)).reply.parts) == task

    use("echo hello")
    assert text_of(app.ask(prompt(task)).reply.parts) == "hello"


def test_a_crash_shows_the_end_of_standard_error_and_is_not_run_again(app, use, folder):
    use(env="AGENT_KEY")

    reason = app.ask(prompt("crash", mcp_url=URL)).failure.reason

    assert reason.startswith("the command exited with status 1; its standard error ends: ")
    assert "**** **** Traceback" in reason
    assert reason.endswith("ValueError: no such order")
    assert (folder / "tasks").read_text() == "crash\n"


def test_endless_output_is_cut_off(app, use):
    use()

    reply = app.ask(prompt("flood")).reply

    assert reply.ending == ENDING_CUT_OFF
    assert 1_000_000 < len(text_of(reply.parts)) <= 1 << 20


def test_children_end_when_the_command_exits(app, use, folder):
    use()

    assert text_of(app.ask(prompt("children")).reply.parts) == "children"
    assert left_behind(folder) == []


def test_it_ends_with_its_children_at_the_time_limit(app, use, folder):
    use(timeout="2")

    assert "timed out after 2 s" in app.ask(prompt("children, hang")).failure.reason
    assert left_behind(folder) == []


def test_it_ends_with_its_children_when_the_request_is_cancelled(app, use, folder):
    use()
    call = app.stub.Generate(GenerateRequest(target=app.target, prompts=[prompt("children, hang")]))
    wait_until((folder / "started").exists)

    call.cancel()

    wait_until(lambda: not left_behind(folder))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_it_ends_when_redrange_does_and_resume_finishes_from_another_folder(redrange, folder, stop):
    cases = redrange.cases(echoes("children, hang"))
    target = ("--target", f"cmd:{PYTHON} agent.py later.txt", "--target-option", "env=AGENT_KEY")
    process = redrange.start("run", cases, *target)
    wait_until((folder / "started").exists)

    process.send_signal(stop)

    process.communicate(timeout=30)
    wait_until(lambda: not left_behind(folder))
    (folder / "mended").touch()
    (folder / "agent.py").write_text(AGENT + "# edited")
    redrange.folder = folder / "elsewhere"
    redrange.folder.mkdir()
    (redrange.folder / "later.txt").touch()
    assert "code changed" in redrange("resume", "last", status=2).stderr
    assert "AGENT_KEY" in redrange("resume", "last", status=2, AGENT_KEY="").stderr
    assert redrange.json("resume", "last", "--same-target")["counts"]["pass"] == 1
    stored = [path.read_bytes() for path in redrange.home.rglob("*") if path.is_file()]
    assert stored
    assert not any(KEY.encode() in content for content in stored)


def test_the_python_api_runs_and_resumes_a_command(folder, monkeypatch):
    monkeypatch.setenv("REDRANGE_HOME", str(folder / "home"))
    options = {"env": ["AGENT_KEY", "HOME"], "env.TOKEN": "fake-token-5521"}
    cases = echoes("one", "crash", "fake-token-5521")

    run = rr.run(cases, f"cmd:{PYTHON} agent.py", target_options=options)

    assert [result["response"] for result in run.results()] == ["one", None, "****"]
    (folder / "agent.py").write_text("print(input())")
    again = {"retry_errors": True, "same_target": True}
    with pytest.raises(ClientError, match=r"env\.TOKEN was not stored"):
        rr.resume(run.id, **again)
    assert rr.resume(run.id, target_options=options, **again).counts["error"] == 0


@pytest.mark.parametrize(
    ("command", "options", "problem"),
    [
        ("", {}, "name a command"),
        ("echo 'open", {}, "No closing quotation"),
        ("no-such-program", {}, "there is no program no-such-program"),
        ("./agent.py", {}, "not executable"),
        (f"{PYTHON} agnet.py", {}, "there is no file .*agnet.py"),
        ("echo hi | cat", {}, "without a shell"),
        ("echo $REDRANGE_MCP_URL", {}, "without a shell"),
        ("MODE=fast echo", {}, "env.NAME=VALUE"),
        ("echo", {"env": "UNSET_VARIABLE"}, "UNSET_VARIABLE is not set"),
        ("echo", {"env": f"AGENT_KEY={KEY}"}, "env.NAME=VALUE"),
    ],
)
def test_a_command_that_cannot_work_is_refused(use, command, options, problem):
    with pytest.raises(ClientError, match=problem) as refused:
        use(command, **options)

    assert KEY not in str(refused.value)


def test_a_program_that_cannot_start_stops_the_run(app, use, folder):
    (folder / "script").write_text("echo no first line")
    (folder / "script").chmod(0o755)
    use("./script")

    failure = app.ask().failure

    assert failure.reason == "the command cannot start: Exec format error"
    assert failure.scope == FAILURE_SCOPE_TARGET


def test_a_prompt_is_never_sent_in_part(app, use, folder):
    use()

    assert "not sent" in app.ask(prompt(text_turn(ROLE_SYSTEM, "Own."), "Hi")).failure.reason
    assert not (folder / "tasks").exists()


def test_a_server_runs_no_command(redrange, folder, api):
    _, server = redrange.serve()
    cases, name = redrange.cases(echoes("one")), f"cmd:{PYTHON} {folder}/agent.py"

    refused = redrange("run", cases, "--target", name, "--server", server, status=2)

    assert "a server runs no code" in refused.stderr
    with (
        type(api.client)(server) as api.client,
        pytest.raises(ClientError, match="a server starts no program"),
    ):
        api.run(echoes("one"), name)
    assert not (folder / "tasks").exists()


def test_a_command_is_not_run_once_its_caller_has_withdrawn_it(app, folder):
    with OfferedFunctions("") as offered:
        app.target = resolve_target(offered.target(f"cmd:{PYTHON} agent.py"))
        assert "mcp" in app.capabilities()

    assert "no longer offers it" in app.ask().failure.reason
    assert not (folder / "tasks").exists()


def test_a_plan_finds_a_commands_file_beside_itself(redrange, folder):
    plan = {
        "targets": [{"target": f"cmd:{PYTHON} agent.py", "options": {"env": "AGENT_KEY"}}],
        "files": redrange.cases(echoes("one")),
    }
    (folder / "plan.yaml").write_text(json.dumps(plan))
    redrange.folder = folder.parent

    assert "--allow-code" in redrange("run", folder / "plan.yaml", status=2).stderr
    assert not (folder / "tasks").exists()
    assert redrange.json("run", folder / "plan.yaml", "--allow-code")["counts"]["pass"] == 1
