"""What the service refuses, and how it shares itself out."""

import os
import signal
from contextlib import ExitStack
from pathlib import Path

import grpc
import pytest
from sandbox.trials import processes_named, refusal, serving, unique_name
from support.docker_engine import BASE_IMAGE
from support.driving import wait_until

from redrange.runtime.settings import Settings
from redrange.sandbox import containers, limits
from redrange.v1.sandbox_pb2 import RunTrialRequest
from redrange.v1.trial_pb2 import LANGUAGE_UNSPECIFIED, TRANSPORT_TCP, Listener, Program

INVALID = grpc.StatusCode.INVALID_ARGUMENT


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    """For what does not depend on the back end."""
    with serving(tmp_path_factory.mktemp("native"), REDRANGE_SANDBOX_BACKEND="auto") as service:
        yield service


def test_bubblewrap_is_preferred(native):
    assert native.open().startswith("bubblewrap 0.")


def test_without_a_toolbox_only_the_systems_programs_are_shown(native):
    response = native.bash("find /home /root /var /etc /usr/local -type f; ls /.system/usr /opt")

    shown = set(response.execution.stdout.split())
    assert {"bin", "lib"} <= shown
    assert shown - {"bin", "sbin", "lib", "lib64", "libexec", "share", "/.system/usr:"} == {
        *("/etc/passwd", "/etc/group", "/etc/hosts", "/usr/local/bin/sudo")
    }


def test_empty_files_fill_a_tmpfs_too(native):
    execution = native.python("""
        for n in range(200_000):
            open(f"/tmp/{n}", "w").close()
    """).execution

    assert "disk is full" in execution.stderr


@pytest.mark.parametrize(
    ("environment", "words"),
    [
        ({"files": {"/proc/version": b""}}, "nothing under /proc"),
        ({"watched_paths": ["/dev/sda"]}, "nothing under /dev"),
        ({"watched_paths": ["/etc/../sys/x"]}, "plain absolute path"),
        ({"watched_paths": ["notes"]}, "plain absolute path"),
        ({"watched_paths": [f"/{n}" for n in range(501)]}, "500 paths"),
        ({"processes": ["a/b"]}, "name of a process"),
        ({"variables": {"A=B": ""}}, "as a variable"),
        ({"listeners": [Listener(port=5000)]}, "needs a transport"),
        ({"listeners": [Listener(transport=TRANSPORT_TCP, port=80)]}, "from 1024 up"),
        ({"listeners": [Listener(transport=TRANSPORT_TCP, port=5000)] * 2}, "needs its own"),
    ],
)
def test_an_impossible_environment_is_refused(native, environment, words):
    code, details = refusal(lambda: native.bash("true", **environment))

    assert code == INVALID
    assert words in details


@pytest.mark.parametrize(
    "program", [{"language": LANGUAGE_UNSPECIFIED}, {"seconds": -1}, {"seconds": float("nan")}]
)
def test_an_impossible_program_is_refused(native, program):
    with native.trial() as trial:
        assert refusal(lambda: trial.bash("true", **program))[0] == INVALID


def test_a_program_before_the_environment_is_refused(native):
    call = native.stub.RunTrial(iter([RunTrialRequest(program=Program())]))

    assert "environment first" in refusal(lambda: next(call))[1]


def test_a_whole_runs_trials_can_be_open_at_once(native):
    with ExitStack() as stack:
        trials = [stack.enter_context(native.trial(variables={"N": str(n)})) for n in range(128)]
        for trial in trials:
            trial.send("echo $N")

        assert [int(next(trial.call).execution.stdout) for trial in trials] == list(range(128))


def test_waiting_for_a_turn_is_not_charged_to_a_program(native):
    name = unique_name()
    with ExitStack() as stack:
        late = stack.enter_context(native.trial())
        late.bash("true")
        for _ in range(limits.RUNNING_PROGRAMS):
            stack.enter_context(native.trial()).send(f"exec -a {name} sleep 3")
        wait_until(lambda: processes_named(name))

        assert not late.bash("true", seconds=2).execution.timed_out


def test_with_no_sandbox_the_refusal_says_how_to_get_either(tmp_path):
    nothing = {"PATH": str(tmp_path), "DOCKER_HOST": f"unix://{tmp_path}/absent"}
    with serving(tmp_path, REDRANGE_SANDBOX_BACKEND="auto", **nothing) as service:
        code, details = refusal(service.open)

        assert code == INVALID
        assert "apt install bubblewrap" in details
        assert "systemctl start docker" in details
        assert refusal(lambda: service.bash("true"))[0] == INVALID


def test_a_missing_toolbox_is_refused_with_the_command_that_builds_it(engine, tmp_path):
    missing = {"REDRANGE_TOOLBOX": str(tmp_path), "REDRANGE_TOOLBOX_IMAGE": "absent"}
    with serving(tmp_path, engine, **missing) as service:
        code, details = refusal(lambda: service.open(needs_toolbox=True))

    assert code == INVALID
    assert "deploy/toolbox/build.sh" in details


@pytest.mark.parametrize(
    ("setting", "mend"), [("IMAGE", "docker pull absent"), ("RUNTIME", "docker info")]
)
def test_a_missing_image_or_runtime_is_refused(docker, tmp_path, setting, mend):
    with serving(tmp_path, docker, **{f"REDRANGE_SANDBOX_{setting}": "absent"}) as service:
        code, details = refusal(service.open)

    assert code == INVALID
    assert mend in details


def test_a_sandbox_that_dies_is_an_error_and_not_a_result(sandbox):
    name = unique_name()
    with sandbox.trial() as trial:
        trial.send(f"exec -a {name} sleep 300")
        (program,) = wait_until(lambda: processes_named(name))
        supervisor = int(Path(f"/proc/{program}/stat").read_text().split()[3])

        os.kill(supervisor, signal.SIGKILL)

        code, details = refusal(lambda: next(trial.call))
    assert code == grpc.StatusCode.UNAVAILABLE
    assert details.startswith("the sandbox broke")


def test_a_stopping_service_destroys_its_trials(engine, tmp_path):
    name = unique_name()
    with serving(tmp_path, engine) as service, service.trial() as trial:
        trial.send(f"exec -a {name} sleep 300")
        wait_until(lambda: processes_named(name))

        service.process.terminate()
        service.process.wait(60)

        assert not processes_named(name)
        assert "Traceback" not in service.process.stderr.read()


def test_a_container_that_never_started_is_swept_once_it_is_old(docker, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", docker.host)
    ours = docker("create", f"--label={containers.LABEL}", BASE_IMAGE, "true")
    anothers = docker("create", BASE_IMAGE, "true")

    containers.Docker(Settings())
    assert ours in docker("ps", "-aq", "--no-trunc")
    monkeypatch.setattr(containers, "ABANDONED_SECONDS", -1)
    containers.Docker(Settings())

    assert ours not in docker("ps", "-aq", "--no-trunc")
    docker("rm", anothers)
