"""A real sandbox service in a process of its own, and trials driven through its gRPC face."""

import os
import queue
import secrets
import shutil
import site
import subprocess
import sys
import textwrap
from contextlib import contextmanager, suppress
from pathlib import Path

import grpc
import pytest
from support.docker_engine import BASE_IMAGE
from support.driving import BIN, COMPONENTS, Command, wait_until

from redrange.v1.sandbox_pb2 import OpenSandboxRequest, RunTrialRequest
from redrange.v1.sandbox_pb2_grpc import SandboxServiceStub
from redrange.v1.transport import CHANNEL_OPTIONS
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
    if engine:
        backend = {"DOCKER_HOST": engine.host, "REDRANGE_SANDBOX_IMAGE": BASE_IMAGE}
    elif shutil.which("bwrap"):
        backend = {"REDRANGE_TOOLBOX": str(TOOLBOX)}
    else:
        pytest.skip("bubblewrap is not installed: .ci/install-sandbox")
    backend["REDRANGE_SANDBOX_BACKEND"] = "docker" if engine else "bubblewrap"
    command = Command(folder, _program(user, engine))
    try:
        process, address = command.serve("sandbox", **{"SERVICE_KEY": KEY} | backend | settings)
        with grpc.insecure_channel(address, CHANNEL_OPTIONS) as channel:
            yield Sandbox(process, channel, engine)
    finally:
        command.stop_all()


def _program(user, engine):
    is_root = os.geteuid() == 0
    if user == "root" and not is_root:
        pytest.skip("this needs root")
    if user != "unprivileged" or not is_root:
        return (BIN / "redrange",)
    groups = "--clear-groups"
    if engine:
        socket = Path(engine.host.removeprefix("unix://"))
        socket.parent.chmod(0o711)
        groups = f"--groups={socket.stat().st_gid}"
    as_user = ("setpriv", f"--reuid={UNPRIVILEGED}", f"--regid={UNPRIVILEGED}", groups)
    prelude = f"import os, site; os.chdir('/'); site.addsitedir({site.getsitepackages()[0]!r})\n"
    # Root's own Python may be in root's home, which no other user can enter.
    for python in (sys.executable, f"/usr/bin/python3.{sys.version_info.minor}"):
        trying = [*as_user, python, "-Ic", f"{prelude}import grpc, redrange.v1"]
        if subprocess.run(trying, capture_output=True).returncode == 0:
            return (*as_user, python, "-Ic", f"{prelude}from redrange.cli.main import main; main()")
    pytest.skip("another user cannot read this checkout or its Python")
