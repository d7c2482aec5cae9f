"""A disk that fills up, and an endpoint that stalls or drops connections."""

import os
import subprocess

import pytest
from support.driving import sums
from support.endpoint import adds


@pytest.fixture
def small_disk(redrange):
    """The home is on a file system of its own. Gives a function that resizes it."""
    if os.geteuid():
        pytest.skip("mounting a file system needs root")
    redrange.home.mkdir()
    mount = ["mount", "-t", "tmpfs", "tmpfs", redrange.home, "-o"]
    subprocess.run([*mount, "size=3m"], check=True)
    yield lambda size: subprocess.run([*mount, f"remount,size={size}"], check=True)
    subprocess.run(["umount", "--lazy", redrange.home], check=True)


def test_full_disk_stops_the_run_with_that_cause_and_it_resumes(redrange, endpoint, small_disk):
    endpoint.script = lambda _: "word " * 4000
    # A check that silence cannot pass, so that no health check adds to the requests.
    rows = [{"prompt": f"Q{n}", "check": "contains", "expected": "word"} for n in range(300)]
    cases = redrange.cases(rows)

    stopped = redrange("run", cases, "--target", endpoint.target, status=3)
    small_disk("64m")

    assert "disk is full" in stopped.stderr
    assert "Traceback" not in stopped.stderr
    assert redrange.json("resume", "last")["counts"]["pass"] == 300
    assert len(endpoint.seen) <= 300 + 2 * 16


def test_stalled_requests_hold_up_no_others_and_can_be_redone(api, endpoint):
    endpoint.script = lambda s: adds(s, delay=60 if "7 plus" in s.prompt and s.attempt == 1 else 0)

    first = api.run(sums(30), endpoint.target, target_options={"timeout": "1"})

    assert first.run["counts"] == {"pass": 27, "fail": 0, "unscored": 0, "error": 3}
    assert api.resume(first, retry_errors=True).run["counts"]["pass"] == 30


def test_dropped_connections_are_tried_again(api, endpoint):
    def drops_every_first_try(seen):
        answer = adds(seen)
        answer.drop = seen.attempt == 1
        return answer

    endpoint.script = drops_every_first_try

    assert api.run(sums(30), endpoint.target).outcomes == ["pass"] * 30
