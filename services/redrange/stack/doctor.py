"""Tries each part of redrange on this machine, and says how to fix those that do not work."""

import asyncio
import shutil
import subprocess
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from importlib import import_module, metadata

from redrange.runtime.errors import shortened
from redrange.runtime.settings import load_settings

COMMAND_SECONDS = 15


@dataclass(frozen=True)
class Diagnosis:
    part: str
    works: bool
    # Without a required part, no run works.
    required: bool
    detail: str
    mend: str


def _database() -> str:
    from redrange.controller.store.opening import open_database

    with closing(open_database(load_settings())) as database, database.writing():
        return database.name


def _versions(*packages: str) -> str:
    for package in packages:
        import_module(package)
    return ", ".join(f"{package} {metadata.version(package)}" for package in packages)


def _local_models() -> str:
    versions = _versions("torch", "transformers", "psutil")
    import torch

    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "none"
    return f"{versions}; CUDA device: {gpu}"


async def _sandbox(needs_toolbox: bool) -> str:
    from redrange.sandbox.sandboxes import Sandboxes

    sandboxes = Sandboxes(load_settings())
    try:
        return await sandboxes.describe(needs_toolbox)
    finally:
        await sandboxes.close()


def _output(*command: str) -> str:
    if not shutil.which(command[0]):
        raise OSError(f"{command[0]} is not installed")
    done = subprocess.run(command, capture_output=True, text=True, timeout=COMMAND_SECONDS)
    if done.returncode:
        raise OSError(done.stderr)
    return done.stdout.strip()


def _compose() -> str:
    engine = _output("docker", "version", "--format", "{{.Server.Version}}")
    return f"Docker {engine}, Compose {_output('docker', 'compose', 'version', '--short')}"


def _install(extra: str) -> str:
    return f"in a clone of redrange: pip install '.[{extra}]'"


# Each part: whether it is required, the function that tests it, and how to fix it.
PARTS: dict[str, tuple[bool, Callable[[], str], str]] = {
    "database": (
        True,
        _database,
        "set REDRANGE_HOME to a folder that you can write to, or check REDRANGE_DATABASE_URL",
    ),
    "local models and classifiers": (False, _local_models, _install("models")),
    "triton: targets": (
        False,
        lambda: _versions("tritonclient", "transformers", "jinja2"),
        _install("triton"),
    ),
    "sandbox": (False, lambda: asyncio.run(_sandbox(False)), "sudo apt install bubblewrap python3"),
    "toolbox, for redcode-exec": (
        False,
        lambda: asyncio.run(_sandbox(True)),
        "sudo deploy/toolbox/build.sh /opt/redrange-toolbox, and set REDRANGE_TOOLBOX to it",
    ),
    "worlds over MCP": (False, lambda: _versions("mcp"), _install("agents")),
    "agentdojo suite": (False, lambda: _versions("agentdojo"), _install("agentdojo")),
    "PostgreSQL driver": (False, lambda: _versions("psycopg"), _install("postgres")),
    "Compose stack": (
        False,
        _compose,
        "install Docker with its Compose plug-in, then: sudo systemctl start docker",
    ),
}


def _diagnose(part: str, required: bool, attempt: Callable[[], str], mend: str) -> Diagnosis:
    try:
        return Diagnosis(part, True, required, attempt(), "")
    except Exception as error:  # a broken install can raise anything
        return Diagnosis(part, False, required, shortened(str(error), 400), mend)


def diagnose_machine(services: Callable[[], str], server: str) -> list[Diagnosis]:
    """`services` tries the stack that commands would use: `server`, or else an embedded one."""
    mend = f"redrange serve --listen {server}, with the same REDRANGE_TOKEN"
    parts = {"services": (True, services, mend if server else "fix the database, or reinstall")}
    # A server's client needs no database of its own.
    parts |= {part: how for part, how in PARTS.items() if not (server and part == "database")}
    return [_diagnose(part, *how) for part, how in parts.items()]
