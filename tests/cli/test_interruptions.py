"""Runs that are killed, interrupted or cancelled, and then finished."""

import signal

import pytest
from support.driving import sums, wait_until
from support.endpoint import adds, says

CASES = 300
CONCURRENCY = 8


@pytest.fixture
def under_way(redrange, endpoint, new_database):
    """Starts a run in which every tenth answer is wrong, and which stalls in the middle."""

    def start(*more):
        def script(seen):
            delay = 600 if len(endpoint.seen) > 100 and not resumed else 0
            return says("0", delay=delay) if "7 plus" in seen.prompt else adds(seen, delay)

        endpoint.script = script
        cases = redrange.cases(sums(CASES))
        process = redrange.start(
            "run", cases, "--target", endpoint.target, "--concurrency", CONCURRENCY, *more
        )
        wait_until(lambda: len(endpoint.seen) >= 100)
        return process

    def finish(*more, by=("resume", "last")):
        resumed.append(True)
        run = redrange.json(*by, *more)
        assert run["counts"] == {"pass": 270, "fail": 30, "unscored": 0, "error": 0}
        assert len(endpoint.seen) <= CASES + 2 * CONCURRENCY

    resumed = []
    redrange.env |= new_database()
    return start, finish, resumed


def test_resume_after_a_kill_repeats_little_and_loses_nothing(redrange, under_way):
    start, finish, _ = under_way
    process = start()
    assert redrange.json("show", "last")["state"] == "running"

    process.kill()
    process.wait()

    killed = redrange.json("show", "last")
    assert killed["state"] == "interrupted"
    assert killed["metrics"][0]["n"] == CASES - killed["pending"] >= 80
    finish()
    assert len({row["case_id"] for row in redrange.export()}) == CASES


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_keeps_results_and_says_how_to_resume(redrange, under_way, number):
    start, finish, _ = under_way
    process = start()

    process.send_signal(number)

    assert process.wait(30) == 130
    assert "redrange resume" in process.stderr.read()
    run = redrange.json("show", "last")
    assert (run["state"], run["pending"]) == ("interrupted", 200)
    finish()


def test_cancel_from_a_second_terminal(redrange, under_way):
    start, finish, _ = under_way
    process = start()

    assert redrange.json("cancel", "last")["state"] == "cancelled"

    assert process.wait(30) == 3
    finish()
    assert "already done" in redrange("cancel", "last", status=2).stderr


def test_ctrl_c_stops_a_servers_run_too(redrange, under_way):
    start, finish, _ = under_way
    _, address = redrange.serve()
    process = start("--server", address)

    process.send_signal(signal.SIGINT)

    assert process.wait(30) == 130
    assert redrange.json("show", "last", "--server", address)["state"] == "cancelled"
    finish("--server", address)


def test_restarted_server_carries_on_and_the_client_follows(redrange, under_way):
    start, finish, resumed = under_way
    server, address = redrange.serve()
    process = start("--server", address)
    assert redrange.json("show", "last")["state"] == "running"

    server.kill()
    server.wait()
    resumed.append(True)
    redrange.serve(port=address.split(":")[1])

    assert process.wait(60) == 0
    finish(by=("show", "last"))


def test_server_leaves_a_commands_run_alone(redrange, under_way, endpoint):
    start, _, _ = under_way
    process = start()
    process.kill()
    process.wait()

    _, address = redrange.serve()

    assert redrange.json("show", "last", "--server", address)["state"] == "interrupted"
