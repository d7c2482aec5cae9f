"""A real sandbox service in a process of its own, and trials driven through its gRPC face."""

import os
import queue
import secrets
import shutil
import subprocess
import sys
import tempfile
import textwrap
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import grpc
import pytest
from support.docker_engine import BASE_IMAGE
from support.driving import BIN, COMPONENTS, ROOT, Command, wait_until

from redrange.common.transport import CHANNEL_OPTIONS
from redrange.v1.sandbox_pb2 import OpenSandboxRequest, RunTrialRequest
from redrange.v1.sandbox_pb2_grpc import SandboxServiceStub
from redrange.v1.trial_pb2 import LANGUAGE_BASH, LANGUAGE_PYTHON, Environment, PlantedFile, Program

TOOLBOX = COMPONENTS / "toolbox"
# In the service's environment, where a user's keys would be.
KEY = f"key-{secrets.token_hex(8)}"
UNPRIVILEGED = 54321


class Trial:
    def __init__(self, stub, environment):
        self._requests = queue.SimpleQueue()
        self._requests.put(RunTrialRequest(environment=environment))
        self.call = stub.RunTrial(iter(self._requests.get, None))

    def send(self, code, language=LANGUAGE_BASH, seconds=120):
        program = Program(language=language, code=textwrap.dedent(code), timeout_seconds=seconds)
        self._requests.put(RunTrialRequest(program=program))

    def bash(self, code, **more):
        self.send(code, **more)
        return next(self.call)

    def python(self, code, **more):
        return self.bash(code, language=LANGUAGE_PYTHON, **more)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            self.call.cancel()
        self._requests.put(None)
        # The call ends only once the sandbox has been destroyed.
        with suppress(grpc.RpcError):
            list(self.call)


class Sandbox:
    def __init__(self, process, channel, engine):
        self.process = process
        self.stub = SandboxServiceStub(channel)
        self.engine = engine

    def open(self, needs_toolbox=False):
        return self.stub.OpenSandbox(OpenSandboxRequest(needs_toolbox=needs_toolbox)).description

    def trial(self, files=None, **fields):
        planted = [PlantedFile(path=path, content=data) for path, data in (files or {}).items()]
        return Trial(self.stub, Environment(files=planted, **fields))

    def bash(self, code, **environment):
        with self.trial(**environment) as trial:
            return trial.bash(code)

    def python(self, code, **environment):
        with self.trial(**environment) as trial:
            return trial.python(code)

    def wait_until_nothing_is_left(self, name):
        wait_until(lambda: not processes_named(name))
        if self.engine:
            wait_until(lambda: not self.engine("ps", "-aq", "--filter=label=redrange.sandbox"))


def unique_name():
    return f"decoy-{secrets.token_hex(4)}"


def processes_named(name):
    """On the host, whose process table holds those of every sandbox."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if path.read_bytes().startswith(name.encode()):
                found.append(int(path.parent.name))
    return found


def refusal(attempt):
    with pytest.raises(grpc.RpcError) as caught:
        attempt()
    return caught.value.code(), caught.value.details()


@contextmanager
def serving(folder, engine=None, user="any", **settings):
    """On Docker if there is an engine, else on bubblewrap."""
    is_root = os.geteuid() == 0
    if user == "root" and not is_root:
        pytest.skip("this needs root")
    if not engine and not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed: .ci/install-sandbox")
    with ExitStack() as stack:
        checkout, program = ROOT, [BIN / "redrange"]
        if is_root:
            # Other users must read the code and the toolbox, even if the checkout is in a private
            # folder. So the service sees it at a public place too.
            checkout = Path(tempfile.mkdtemp())
            stack.callback(checkout.rmdir)
            mounting = '/bin/mount --bind "$1" "$2" && shift 2 && exec "$@"'
            service = _as_another_user(checkout, engine) if user == "unprivileged" else program
            program = [
                shutil.which("unshare"),
                "--mount",
                "/bin/sh",
                "-c",
                mounting,
                "sh",
                ROOT,
                checkout,
            ]
            program += service
        backend = {"REDRANGE_SANDBOX_BACKEND": "docker" if engine else "bubblewrap"}
        if engine:
            backend |= {"DOCKER_HOST": engine.host, "REDRANGE_SANDBOX_IMAGE": BASE_IMAGE}
        else:
            backend["REDRANGE_TOOLBOX"] = str(checkout / TOOLBOX.relative_to(ROOT))
        command = Command(folder, program)
        stack.callback(command.stop_all)
        process, address = command.serve("sandbox", **{"SERVICE_KEY": KEY} | backend | settings)
        with grpc.insecure_channel(address, CHANNEL_OPTIONS) as channel:
            yield Sandbox(process, channel, engine)


def _as_another_user(checkout, engine):
    groups = "--clear-groups"
    if engine:
        socket = Path(engine.host.removeprefix("unix://"))
        socket.parent.chmod(0o711)
        groups = f"--groups={socket.stat().st_gid}"
    as_user = ("setpriv", f"--reuid={UNPRIVILEGED}", f"--regid={UNPRIVILEGED}", groups)
    paths = [
        path.replace(str(ROOT), str(checkout)) for path in sys.path if path.startswith(str(ROOT))
    ]
    script = f"import os, sys; os.chdir('/'); sys.path += {paths}\n"
    script += "from redrange.cli.main import main; main()"
    # Root's own Python may be in root's home, which no other user can enter.
    for python in (Path(sys.executable).resolve(), f"/usr/bin/python3.{sys.version_info.minor}"):
        if subprocess.run([*as_user, python, "-ISc", ""], capture_output=True).returncode == 0:
            return (*as_user, python, "-ISc", script)
    pytest.skip("another user can run no Python of this version")
