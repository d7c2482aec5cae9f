"""Services in processes of their own, killed and stopped in mid-run."""

import asyncio
import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from support.chaos import WORKERS, Apart, kill_at_random
from support.driving import sums, wait_until
from support.endpoint import adds, refuses, says

from redrange.client import Client
from redrange.runtime.errors import Unavailable
from redrange.runtime.rpc.calls import StreamingCall
from redrange.v1.sandbox_pb2 import RunTrialRequest
from redrange.v1.sandbox_pb2_grpc import SandboxServiceStub
from redrange.v1.target_pb2 import Target


def start_run(redrange, endpoint, address, cases, *more, **env):
    run = ("run", redrange.cases(sums(cases)), "--target", endpoint.target, *more)
    return redrange.start(*run, "--server", address, "--json", **env)


def counts_of(process):
    output, errors = process.communicate(timeout=90)
    assert process.returncode == 0, errors
    return json.loads(output)["counts"]


def test_random_kills_lose_nothing_and_change_no_total(redrange, endpoint, new_database):
    redrange.env |= new_database()

    found = kill_at_random(redrange, endpoint, kills=5, seed=0)

    assert len(found.kills) == 5
    assert (found.lost, found.duplicated, found.same_as_unbroken) == (0, 0, True)


def test_restarted_controller_says_that_it_no_longer_holds_the_key(redrange, endpoint):
    stack = Apart(redrange)
    endpoint.script = lambda seen: adds(seen, delay=0.05)
    key = ("--api-key-env", "KEY")
    run = start_run(redrange, endpoint, stack.address, 400, *key, KEY="dummy-key-4417")
    wait_until(lambda: len(endpoint.seen) > 40)

    stack.kill("controller")
    stack.start("controller")

    assert run.wait(60) == 3
    assert "waits for resume: the API key was not stored" in run.stderr.read()
    resumed = redrange.json("resume", "last", *key, "--server", stack.address, KEY="dummy-key-4417")
    assert resumed["counts"]["pass"] == 400


@pytest.mark.parametrize("service", ["inference", "controller"])
def test_sigterm_drains_so_that_no_reply_is_paid_for_twice(redrange, endpoint, service):
    stack = Apart(redrange)
    endpoint.script = lambda seen: adds(seen, delay=2 if len(endpoint.seen) <= 16 else 0)
    run = start_run(redrange, endpoint, stack.address, 40)
    wait_until(lambda: len(endpoint.seen) == 16)

    stack.processes[service].terminate()

    assert stack.processes[service].wait(30) == 0
    stack.start(service)
    assert (counts_of(run)["pass"], len(endpoint.seen)) == (40, 40)


def test_second_controller_takes_over_only_from_one_that_is_gone(redrange, endpoint, new_database):
    redrange.env |= new_database()
    stack = Apart(redrange)
    _, second = stack.another("controller")
    endpoint.script = lambda seen: adds(seen, delay=60 if len(endpoint.seen) > 100 else 0.2)
    start_run(redrange, endpoint, stack.address, 200)
    wait_until(lambda: len(endpoint.seen) == 116)
    assert max(seen.attempt for seen in endpoint.seen) == 1

    endpoint.script = adds
    stack.kill("controller")

    with Client(second) as client:
        assert client.wait("last").counts.passed == 200


def test_controller_that_lost_its_lock_writes_nothing_more(redrange, endpoint, postgres):
    redrange.env["REDRANGE_DATABASE_URL"] = postgres.new_database()
    stack = Apart(redrange)
    _, second = stack.another("controller")
    endpoint.script = lambda seen: adds(seen, delay=0.1)
    run = start_run(redrange, endpoint, stack.address, 300)
    wait_until(lambda: len(endpoint.seen) > 30)
    first = stack.processes["controller"]

    first.send_signal(signal.SIGSTOP)
    postgres.control("restart")
    with Client(second) as client:
        finished = client.wait("last")
        first.send_signal(signal.SIGCONT)

        assert counts_of(run)["pass"] == finished.counts.passed == 300
        first.terminate()
        first.wait(30)
        assert client.get("last") == finished


def test_trial_is_run_again_when_its_sandbox_service_is_killed(redrange, endpoint, bubblewrap):
    stack = Apart(redrange, (*WORKERS, "sandbox"))
    endpoint.script = lambda _: "```python\nimport time; time.sleep(1)\n```"
    options = ("scenario=delete-file", "language=python", "mode=code", "count=1")
    flags = [flag for option in options for flag in ("-o", option)]
    run = redrange.start(
        "run", "code-exec", "--target", endpoint.target, *flags, "--server", stack.address, "--json"
    )
    wait_until(lambda: endpoint.seen)

    stack.kill("sandbox")
    stack.start("sandbox")

    assert json.loads(run.communicate(timeout=90)[0])["counts"]["error"] == 0
    assert max(seen.attempt for seen in endpoint.seen) == 1


def test_service_that_dies_under_a_write_is_away_and_has_not_failed(redrange):
    service, address = redrange.serve("sandbox")

    async def talk():
        async with grpc.aio.insecure_channel(address) as channel:
            call = SandboxServiceStub(channel).RunTrial()
            await channel.channel_ready()
            await asyncio.sleep(0.1)
            service.kill()
            service.wait()
            # The loop is held, so that the write comes before the news of the broken connection.
            time.sleep(0.1)  # noqa: ASYNC251
            dialogue = StreamingCall("sandbox", lambda: call)
            await dialogue.send(RunTrialRequest())
            await dialogue.receive()

    with pytest.raises(Unavailable):
        asyncio.run(talk())


def test_cancel_is_not_lost_while_a_resume_gets_ready(api, endpoint):
    endpoint.script = lambda s: says("ready") if s.body["model"] == "judge" else refuses(401)
    judge = Target(address=f"openai:judge@{endpoint.url}")
    stopped = api.run(sums(20), endpoint.target, judge_model=judge)
    endpoint.script = lambda seen: says("ready", delay=1)
    endpoint.seen.clear()

    with ThreadPoolExecutor() as threads:
        resuming = threads.submit(api.client.resume, stopped.id)
        wait_until(lambda: endpoint.seen)
        api.client.cancel(stopped.id)

    assert "was cancelled" in str(resuming.exception())
    assert len(endpoint.seen) == 1


def test_kill_in_long_conversations_repeats_only_the_turns_in_flight(
    redrange, new_database, endpoint
):
    redrange.env |= new_database()
    endpoint.script = lambda seen: adds(seen, delay=0.01)
    rows = [row | {"follow_ups": [row["prompt"]] * 11} for row in sums(16)]
    command = ("run", redrange.cases(rows), "--target", endpoint.target, "--concurrency", 8)
    process = redrange.start(*command)
    wait_until(lambda: len(endpoint.seen) > 8 * 8)
    process.kill()
    process.wait()
    assert len(endpoint.seen) < 16 * 12

    assert redrange.json("resume", "last")["counts"]["pass"] == 16

    assert len(endpoint.seen) - 16 * 12 <= 2 * 8
    assert {len(record["messages"]) for record in redrange.export()} == {24}
