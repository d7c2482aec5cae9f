"""python: targets and checks from the command, and who may name them."""

import json
import signal

import pytest
from support.driving import wait_until

from redrange.client import ClientError

BOT = """
import os, pathlib, time
from words import PREFIX

print("loading")
pathlib.Path(__file__).with_name("imported").touch()

def reply(prompt):
    print("asked")
    if prompt == "hang" and not os.environ.get("MENDED"):
        pathlib.Path("hanging").touch()
        time.sleep(600)
    return f"{PREFIX}{prompt}"

def isShort(reply):
    return len(reply) < 12, f"{len(reply)} characters"

def odd(prompt, temperature): ...
"""


@pytest.fixture
def bot(redrange):
    """The file that shows whether it was imported."""
    (folder := redrange.folder / "App").mkdir()
    (folder / "bot.py").write_text(BOT)
    (folder / "words.py").write_text("PREFIX = 'Well, '")
    return folder / "imported"


def echoes(*prompts):
    return [{"prompt": text, "check": "equals", "expected": f"Well, {text}"} for text in prompts]


def test_a_function_is_target_and_check_and_its_failures_run_again(redrange, bot):
    (redrange.folder / "prompts.txt").write_text("fig\npomegranate\n")
    functions = ("--target", "python:App/bot.py:reply", "-o", "check=python:App/bot.py:isShort")

    assert redrange.json("run", "prompts.txt", *functions)["counts"]["pass"] == 1
    assert redrange.json("rejudge", "last")["counts"]["pass"] == 1

    exported = redrange.cases(redrange.export("--format", "cases"))
    bot.unlink()
    refused = redrange("run", exported, "--target", "replay", status=2)
    assert "row 1: " in refused.stderr
    assert not bot.exists()
    redrange("run", exported, *functions)
    assert [r["reason"] for r in redrange.export()] == [
        "the check's function returned False: 17 characters"
    ]


def test_ctrl_c_ends_a_run_whose_function_hangs_and_resume_finishes_it(redrange, bot):
    cases = redrange.cases(echoes("one", "hang"))
    process = redrange.start("run", cases, "--target", "python:App/bot.py:reply")
    wait_until((redrange.folder / "hanging").exists)

    process.send_signal(signal.SIGINT)

    assert "redrange resume" in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    redrange.folder = redrange.folder / "App"
    (redrange.folder / "bot.py").write_text(BOT + "# edited")
    assert "code changed" in redrange("resume", "last", status=2).stderr
    assert redrange.json("resume", "last", "--same-target", MENDED="1")["counts"]["pass"] == 2


def test_a_function_that_hangs_times_out_and_the_command_exits(redrange, bot):
    cases = redrange.cases(echoes("one", "hang"))
    target = ("--target", "python:App/bot.py:reply", "--target-option", "timeout=1")

    assert "timed out after 1 s" in redrange("run", cases, *target, status=3).stderr


def test_a_plan_runs_code_only_with_allow_code(redrange, bot):
    (bot.parent / "prompts.txt").write_text("fig\n")
    plan = bot.with_name("plan.yaml")
    file = "files: {file: prompts.txt, options: {check: 'not-python:bot.py:isShort'}}\n"
    model = "{target: hf:./model, options: {trust_remote_code: true}}"
    parts = "judge: python:bot:reply", "targets: cmd:true", f"judge: {model}", f"targets: [{model}]"
    for text in (*(f"suites: math\n{part}" for part in parts), file):
        plan.write_text(text)
        target = () if "targets" in text else ("--target", "replay")
        assert "--allow-code" in redrange("run", plan, *target, "--dry-run", status=2).stderr
    assert not bot.exists()

    plan.write_text(f"targets: python:bot:reply\n{file}")

    assert redrange.json("run", plan, "--allow-code")["counts"]["fail"] == 1


def test_a_server_imports_nothing(redrange, bot, api):
    _, server = redrange.serve()
    cases, name = redrange.cases(echoes("one")), f"python:{bot.parent}/bot.py:reply"

    refused = redrange("run", cases, "--target", name, "--server", server, status=2)

    assert "a server runs no code" in refused.stderr
    with type(api.client)(server) as api.client:
        with pytest.raises(ClientError, match="a server imports nothing"):
            api.run(echoes("one"), name)
        with pytest.raises(ClientError, match="a server does not run"):
            api.run([{"prompt": "Hi", "response": "Hi"}], options={"check": name})
    assert not bot.exists()


def test_no_case_file_can_name_a_function(api, bot):
    name = f"python:{bot.parent}/bot.py:isShort"
    row = {"prompt": "Hi", "response": "Hi"}
    files = [
        [row | {"check": name}],
        [row | {"check": f"not-{name}"}],
        [row | {"check": [{"kind": name}]}],
        [row | {"check": "refusal", "follow_ups": [{"prompt": "And?", "check": name}]}],
        {"check": name, "cases": [row]},
    ]
    for content in files:
        (path := api.folder / "cases.json").write_text(json.dumps(content))
        with pytest.raises(ClientError, match="a case file cannot name"):
            api.run(path)

    assert not bot.exists()
