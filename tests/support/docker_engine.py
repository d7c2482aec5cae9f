"""A real Docker engine in a network namespace of its own, which reaches nothing outside."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from support.driving import COMPONENTS, background, wait_until

BASE_IMAGE = "redrange-test-base"


class DockerEngine:
    def __init__(self, folder, namespace):
        self.host = f"unix://{folder}/docker.sock"
        # The prefix of a command that can reach published ports.
        self.inside = ["nsenter", f"--net=/run/netns/{namespace}"]

    def run(self, *command, check=True, env=None, **kwargs):
        env = os.environ | {"DOCKER_HOST": self.host, "DOCKER_BUILDKIT": "0"} | (env or {})
        done = subprocess.run(command, env=env, capture_output=True, text=True, **kwargs)
        assert not (check and done.returncode), done.stdout[-3000:] + done.stderr[-3000:]
        return done

    def __call__(self, *args, **kwargs):
        return self.run("docker", *args, **kwargs).stdout.strip()


@contextmanager
def running_docker():
    if os.geteuid() != 0 or not shutil.which("dockerd") or not (COMPONENTS / "base.tar").exists():
        pytest.skip("a private Docker engine needs root and .ci/install-components")
    namespace = f"redrange-test-{os.getpid()}"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="docker-")))
        engine = DockerEngine(folder, namespace)
        engine.run("ip", "netns", "add", namespace)
        stack.callback(engine.run, "ip", "netns", "delete", namespace)
        engine.run(*engine.inside, "ip", "link", "set", "lo", "up")
        (folder / "daemon.json").write_text("{}")
        command = [
            # Its mounts end with it, so the folder can be removed.
            *(*engine.inside, "unshare", "--mount", "dockerd", f"--host={engine.host}"),
            *(f"--data-root={folder}/data", f"--exec-root={folder}/run", f"--pidfile={folder}/pid"),
            *(f"--config-file={folder}/daemon.json", "--iptables=false", "--ip-masq=false"),
        ]
        daemon = stack.enter_context(background(command, folder / "log"))

        def answers():
            assert daemon.poll() is None, (folder / "log").read_text()
            return engine.run("docker", "info", check=False).returncode == 0

        wait_until(answers)
        path = "ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        engine("import", f"--change={path}", COMPONENTS / "base.tar", BASE_IMAGE)
        yield engine
