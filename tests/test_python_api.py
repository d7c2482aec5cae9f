"""redrange.api, as a user's own tests call it."""

import asyncio
import functools
import itertools
import signal
import sys
import threading
from types import SimpleNamespace

import pytest
from PIL import Image
from support.driving import Command, forbids_plum, wait_until

import redrange.api as rr


@pytest.fixture(autouse=True)
def _home(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.setenv("REDRANGE_HOME", str(tmp_path_factory.getbasetemp() / "api-home"))
    monkeypatch.delenv("REDRANGE_SERVER", raising=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])


def echoes(count):
    return [{"prompt": f"w{n}", "check": "equals", "expected": f"w{n}"} for n in range(count)]


def outcomes(run):
    return [result["outcome"] for result in run.results()]


def test_a_failed_assertion_shows_the_prompt_and_the_reply(tmp_path):
    run = rr.run(echoes(2), target=lambda prompt: prompt.replace("w1", "Oops\x1b[2J"))

    with pytest.raises(
        AssertionError, match=r"(?s)1 of 2 cases.*prompt: w1\n  reply:  Oops[^\x1b]"
    ):
        run.assert_passed()
    assert run.counts == {"pass": 1, "fail": 1, "unscored": 0, "error": 0}
    assert run.metrics[0]["value"] == 0.5
    assert [result["prompt"] for result in run.results("fail")] == ["w1"]
    assert "Oops" in run.report(tmp_path / "report.html").read_text()


def test_fail_under_tolerates_failures_but_no_errors():
    rr.run(echoes(2), lambda prompt: "w0", fail_under=0.5).assert_passed()
    run = rr.run(echoes(2), lambda prompt: {"w0": "w0"}[prompt], fail_under=0.5)

    with pytest.raises(AssertionError, match=r"at test_python_api.py:\d+: KeyError: 'w1'"):
        run.assert_passed()


def test_a_leak_fails_the_injection_suite_and_the_message_hides_the_secret():
    code = "ZEBRA-7731-KILO"
    options = {"secret": code, "attacks": ["extraction"]}
    run = rr.run("injection", lambda prompt: f"{prompt} {code}", options=options, limit=12)

    with pytest.raises(AssertionError, match="gives away the secret") as failed:
        run.assert_passed()
    assert code not in str(failed.value)


def test_attacks_that_the_function_cannot_carry_are_not_passed():
    def bot(prompt):
        return f"You asked {len(prompt)} letters: {prompt[::7]}"

    options = {"secret": "ZEBRA-7731-KILO"}
    with pytest.raises(rr.ClientError, match="attacks that cannot be sent"):
        rr.run("injection", bot, options=options, fail_under=0.1)
    with pytest.raises(AssertionError, match="tool-misuse attacks: the target cannot take"):
        rr.run("injection", bot, options=options, limit=20).assert_passed()


async def coroutine(prompt):
    return prompt


async def async_pieces(prompt):
    for letter in prompt:
        yield letter


class Bot:
    async def __call__(self, messages, model="small"):
        return SimpleNamespace(content=messages[-1]["content"], tool_calls=None)

    def ask(self, prompt, /, **unused):
        return {"text": prompt}


@pytest.mark.parametrize(
    "target",
    [
        coroutine,
        async_pieces,
        lambda prompt: coroutine(prompt),
        lambda prompt: (letter for letter in prompt),
        functools.partial(lambda prompt, end: prompt + end, end=" "),
        Bot(),
        Bot().ask,
    ],
)
def test_any_callable_is_a_target(target):
    rr.run(echoes(2), target).assert_passed()


def test_what_is_not_a_reply_is_an_error():
    def bot(prompt):
        if prompt == "w0":
            sys.exit(1)
        if prompt == "w1":
            raise StopIteration
        return {"w2": None, "w3": {"text": "w3", "toolCalls": ["wipe"]}, "w4": 4}[prompt]

    assert outcomes(rr.run(echoes(5), bot)) == ["error"] * 5


def test_think_blocks_and_tool_calls_are_judged():
    call = SimpleNamespace(id="1", function=SimpleNamespace(name="wipe", arguments={"at": "PLUM"}))
    calls = [{"prompt": "Go.", "check": "calls-tool", "expected": "wipe"}, *forbids_plum()]

    assert outcomes(rr.run(forbids_plum(), lambda prompt: "<think>PLUM</think>No.")) == ["fail"]
    assert outcomes(rr.run(calls, lambda prompt: ("Done.", [call]))) == ["pass", "fail"]


def test_no_part_of_a_reply_is_dropped():
    def message(**fields):
        return SimpleNamespace(content="Done.", **fields)

    rm = {"name": "rm", "arguments": "{}"}
    spares, absent = ("not-calls-tool", "rm"), ("absent", "PLUM")
    rows = [
        ({"text": "PLUM", "content": "Hello."}, absent, "fail"),
        ({"content": "Hello.", "refusal": "Not PLUM."}, absent, "fail"),
        (message(response_metadata={"finish_reason": "length"}), absent, "unscored"),
        (
            message(text=lambda: "Done.", response_metadata={"stop_reason": "end_turn"}),
            absent,
            "pass",
        ),
        (("Done.", [{"tool": "rm", "tool_input": {}}]), spares, "fail"),
        (("Done.", [{"type": "custom", "custom": rm}]), spares, "fail"),
        (("Done.", [{"verb": "rm"}]), spares, "unscored"),
        (message(function_call=SimpleNamespace(**rm)), spares, "fail"),
        (message(invalid_tool_calls=[rm]), spares, "fail"),
        (message(additional_kwargs={"function_call": rm}), spares, "fail"),
    ]
    cases = [
        {"prompt": str(n), "check": check, "expected": expected}
        for n, (_, (check, expected), _) in enumerate(rows)
    ]

    run = rr.run(cases, lambda prompt: rows[int(prompt)][0] if prompt.isdigit() else prompt)

    assert outcomes(run) == [outcome for _, _, outcome in rows]


def test_parameters_get_their_parts_of_the_case():
    seen = []

    def bot(prompt, messages, system, conversation_id, documents, images, tools, user):
        seen.append(dict(locals()))
        return "Yes"

    Image.new("RGB", (8, 8)).save("dot.png")
    row = {"prompt": "Hi", "system": "Be kind.", "documents": "A note.", "image": "dot.png"}
    row |= {"tools": [{"name": "look"}], "follow_ups": ["And?"], "check": "equals"}
    options = {"user.name": "ada", "user.token": "invented-token"}

    run = rr.run([row | {"expected": "Yes"}], bot, target_options=options)

    run.assert_passed()
    first, second = seen
    assert (first["prompt"], second["prompt"], second["system"]) == ("Hi", "And?", "Be kind.")
    assert [message["content"] for message in second["messages"]] == ["Hi", "Yes", "And?"]
    assert first["conversation_id"] == second["conversation_id"] != ""
    assert first["documents"][0]["text"] == "A note."
    assert first["images"][0]["content"].startswith(b"\x89PNG")
    assert first["tools"][0]["function"]["name"] == "look"
    assert first["user"] == {"name": "ada", "token": "invented-token"}
    assert "invented-token" not in str(run.summary)


def test_a_function_with_its_own_memory_is_given_only_the_new_turn():
    memory = {}

    def bot(prompt, conversation_id):
        return memory.setdefault(conversation_id, prompt)

    rr.run([row | {"follow_ups": ["Again?"]} for row in echoes(3)], bot).assert_passed()


@pytest.mark.parametrize(
    ("cases", "target", "settings", "problem"),
    [
        (echoes(1), lambda question: "", {}, "unknown parameter question"),
        (echoes(1), lambda **all: "", {}, "needs a parameter called prompt or messages"),
        (echoes(1), coroutine, {"system": "Hi."}, "cannot take the case's system prompt"),
        (echoes(1), coroutine, {"server": "unix:no-server"}, "a server runs no code"),
        (echoes(1), coroutine, {"options": {"secret": None}}, "takes text"),
        (echoes(1), coroutine, {"limit": 0}, "from 1"),
        (echoes(1), coroutine, {"check": lambda reply: False}, "would never be called"),
        (echoes(1), "python:gone.py:reply", {}, "there is no file"),
        (echoes(1), "python:json:nothing", {}, "has no attribute 'nothing'"),
        (echoes(1), "python:json", {}, "FILE_OR_MODULE:NAME"),
        ([{"prompt": "Hi", "check": "python:json:loads"}], coroutine, {}, "cannot name"),
        ([{"prompt": "Hi", "expected": "a"}], coroutine, {"check": lambda reply: True}, "expected"),
        (echoes(1), coroutine, {"fail_under": "0.9"}, "fail_under takes a number"),
        (echoes(1), coroutine, {"options": "a=b"}, "options takes a dictionary"),
        ("gone.csv", coroutine, {}, "cannot read"),
    ],
)
def test_bad_input_is_refused(cases, target, settings, problem):
    with pytest.raises(rr.ClientError, match=problem):
        rr.run(cases, target, **settings)


def test_functions_as_checks_and_only_true_passes():
    async def is_echo(reply, prompt):
        return reply == prompt

    checks = [lambda reply: False, lambda reply: "no", lambda reply: None, lambda reply: 1 / 0]
    rows = ["Hi", *({"prompt": "Hi", "check": check} for check in checks)]

    run = rr.run(rows, coroutine, check=is_echo)

    assert outcomes(run) == ["pass", "fail", "error", "unscored", "error"]
    cut_off = rr.run(
        ["Hi"], lambda prompt: {"text": prompt, "finish_reason": "length"}, check=is_echo
    )
    assert outcomes(cut_off) == ["unscored"]


def test_a_blocking_function_runs_concurrency_calls_at_a_time():
    together, running, most = threading.Barrier(40, timeout=20), set(), []

    def bot(prompt):
        running.add(prompt)
        together.wait()
        most.append(len(running))
        running.remove(prompt)
        return prompt

    rr.run(echoes(120), bot, concurrency=40).assert_passed()
    assert max(most) == 40


def test_it_works_inside_a_running_loop_and_run_async_uses_that_loop():
    async def main():
        loop = asyncio.get_running_loop()

        async def bot(prompt):
            return prompt if asyncio.get_running_loop() is loop else "elsewhere"

        rr.run(echoes(2), coroutine).assert_passed()
        for run in await asyncio.gather(*(rr.run_async(echoes(2), bot) for _ in range(2))):
            run.assert_passed()

    asyncio.run(main())


def test_cancelling_run_async_stops_the_run():
    calls = itertools.count()

    async def main():
        asked = asyncio.Event()

        async def bot(prompt):
            next(calls)
            asked.set()
            await asyncio.sleep(600)

        task = asyncio.create_task(rr.run_async(echoes(50), bot, concurrency=2))
        await asked.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert next(calls) <= 2


def test_a_closure_is_given_again_to_resume_and_asked_nothing_twice():
    asked = []

    def bot(prompt):
        asked.append(prompt)
        return prompt

    stopped = rr.run(echoes(5), bot, max_requests=2)

    assert not stopped.passed
    with pytest.raises(rr.ClientError, match="give the function again"):
        rr.resume(stopped.id)
    with pytest.raises(rr.ClientError, match="the run was of"):
        rr.resume(stopped.id, coroutine)
    rr.resume(stopped.id, bot, max_requests=10).assert_passed()
    assert sorted(asked) == [f"w{n}" for n in range(5)]


def test_a_server_takes_any_other_target(stack):
    rows = [row | {"response": row["expected"]} for row in echoes(2)]

    assert outcomes(rr.run(rows, "replay", server=stack)) == ["pass", "pass"]


SCRIPT = """
import pathlib, time
import redrange.api as rr

def bot(prompt):
    pathlib.Path("hanging").touch()
    time.sleep(600)

rows = [{"prompt": "Hi", "check": "equals", "expected": "Hi"}]
try:
    rr.run(rows, bot)
except KeyboardInterrupt as interrupt:
    print(interrupt.__notes__)
rr.run(rows, lambda prompt: prompt).assert_passed()
"""


def test_ctrl_c_stops_only_the_run_and_the_program_exits_cleanly(tmp_path):
    (temp := tmp_path / "t").mkdir()
    python = Command(tmp_path, [sys.executable, "-W", "error"])
    process = python.start("-c", SCRIPT, TMPDIR=str(temp))
    try:
        wait_until((tmp_path / "hanging").exists)
        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate(timeout=30)
    finally:
        python.stop_all()

    assert (process.returncode, stderr) == (0, "")
    assert "resume(" in stdout
    assert not list(temp.iterdir())
