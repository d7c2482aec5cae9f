"""Sandboxes that are Docker containers. Nothing is mounted, so the engine may be anywhere."""

import logging
import socket
import time
from contextlib import suppress
from types import MappingProxyType
from typing import Any

import docker
from docker.errors import DockerException, ImageNotFound, NotFound
from docker.types import LogConfig
from docker.utils.socket import SocketError, next_frame_header, read_exactly

from redrange.runtime.errors import InvalidInput, shortened
from redrange.runtime.settings import Settings
from redrange.sandbox import limits
from redrange.sandbox.backend import CANNOT_OBSERVE, CAPABILITIES, COMMAND, HOSTNAME, PATH

log = logging.getLogger(__name__)

LABEL = "redrange.sandbox"
# A container that has not started by this age belongs to no live service.
ABANDONED_SECONDS = 120
# Above what the supervisor allows, so that it, and not the kernel, usually picks whom to kill.
MEMORY_BYTES = limits.MEMORY_BYTES * 5 // 4
CONFLICT = 409


class Docker:
    process_limits: MappingProxyType[str, int] = MappingProxyType({})

    def __init__(self, settings: Settings) -> None:
        self._runtime = settings.sandbox_runtime
        self._images = {False: settings.sandbox_image, True: settings.toolbox_image}
        try:
            self._client = docker.from_env(max_pool_size=limits.OPEN_TRIALS)
            self._api = self._client.api
            self._version = self._api.version()["Version"]
            self._sweep()
        except (DockerException, OSError):
            raise InvalidInput(
                "Docker does not answer: start it (sudo systemctl start docker), or set DOCKER_HOST"
            ) from None

    def describe(self, needs_toolbox: bool) -> str:
        image = self._images[needs_toolbox]
        try:
            digest = self._client.images.get(image).short_id
        except ImageNotFound:
            command = "deploy/toolbox/build.sh --image" if needs_toolbox else "docker pull"
            raise InvalidInput(f"Docker lacks the image {image}: {command} {image}") from None
        except (DockerException, OSError) as error:
            raise InvalidInput(f"Docker cannot inspect {image}: {_explained(error)}") from None
        runtime = f" with {self._runtime}" if self._runtime else ""
        return f"Docker {self._version}{runtime}, on {image} ({digest})"

    def advice_for(self, complaint: str) -> str:
        if self._runtime and self._runtime in complaint:
            return "REDRANGE_SANDBOX_RUNTIME must be among the runtimes in: docker info"
        if complaint == CANNOT_OBSERVE:
            return "use an engine and a runtime that honour --cap-add"
        return "the image needs bash and python3 (3.9 or later)"

    def start(self, needs_toolbox: bool) -> "Container":
        try:
            return Container(self._api, self._create(self._images[needs_toolbox]))
        except (DockerException, OSError) as error:
            raise OSError(_explained(error)) from None

    def _create(self, image: str) -> str:
        host = self._api.create_host_config(
            auto_remove=True,
            cap_drop=["ALL"],
            cap_add=[capability.removeprefix("CAP_") for capability in CAPABILITIES],
            security_opt=["no-new-privileges"],
            network_mode="none",
            mem_limit=MEMORY_BYTES,
            memswap_limit=MEMORY_BYTES,
            nano_cpus=10**9,
            # A runtime such as gVisor spends several of the host's threads on each process.
            pids_limit=limits.PROCESSES * (8 if self._runtime else 1),
            shm_size=limits.SHARED_MEMORY_BYTES,
            log_config=LogConfig(type="none"),
            runtime=self._runtime or None,
        )
        # Whatever the engine's default, the supervisor must be process 1.
        host["Init"] = False
        created = self._api.create_container(
            image,
            entrypoint=list(COMMAND),
            user="0:0",
            working_dir="/",
            hostname=HOSTNAME,
            environment={"PATH": PATH},
            # The container's input closes with our connection, and the supervisor then ends.
            stdin_open=True,
            # This also leaves out the engine's own /etc/hosts and /etc/resolv.conf.
            network_disabled=True,
            use_config_proxy=False,
            healthcheck={"test": ["NONE"]},
            labels=[LABEL],
            host_config=host,
        )
        return str(created["Id"])

    def _sweep(self) -> None:
        """A service that was killed between making a container and starting it leaves one."""
        filters = {"label": LABEL, "status": ["created", "exited", "dead"]}
        for container in self._api.containers(all=True, filters=filters):
            if container["Created"] < time.time() - ABANDONED_SECONDS:
                _remove(self._api, container["Id"])


class Container:
    def __init__(self, api: docker.APIClient, name: str) -> None:
        self._api = api
        self._name = name
        self._stream: Any = None
        try:
            wanted = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
            self._stream = api.attach_socket(name, wanted)
            # The SDK gives a read-only wrapper of a plain socket, and other kinds as they are.
            self._socket = getattr(self._stream, "_sock", self._stream)
            self._socket.settimeout(None)
            api.start(name)
        except BaseException:
            self.destroy()
            raise

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def receive(self) -> bytes:
        with suppress(SocketError, ValueError):
            while (size := next_frame_header(self._stream)[1]) >= 0:
                if size:
                    return bytes(read_exactly(self._stream, size))
        return b""

    def destroy(self) -> None:
        _remove(self._api, self._name)
        if self._stream is not None:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            with suppress(OSError, AttributeError):
                self._stream._response.close()
            self._socket.close()


def _remove(api: docker.APIClient, name: str) -> None:
    try:
        api.remove_container(name, force=True, v=True)
    except NotFound:
        pass
    except (DockerException, OSError) as error:
        # A conflict means that the engine is already removing it.
        if getattr(error, "status_code", None) != CONFLICT:
            log.warning("container %s was not removed: %s", name[:12], _explained(error))


def _explained(error: Exception) -> str:
    return shortened(str(getattr(error, "explanation", None) or error), 200)
