"""A real PostgreSQL server on loopback."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from support.driving import free_port


class Postgres:
    def __init__(self, programs, folder):
        self._programs = programs
        self._folder = folder
        self._url = f"postgresql://tester@127.0.0.1:{(port := free_port())}"
        self._options = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off"

    def run(self, program, *args):
        # PostgreSQL refuses to run as root.
        user = "postgres" if os.geteuid() == 0 else None
        if user:
            shutil.chown(self._folder, user)
        command = [self._programs / program, "-D", "data", *args]
        subprocess.run(command, user=user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)

    def control(self, action):
        self.run("pg_ctl", action, "--wait", "--mode=fast", "--log=log", "-o", self._options)

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{self._url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self._url}/{name}"


@contextmanager
def running_postgres():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    if not found:
        pytest.skip("PostgreSQL's initdb is not installed")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(found).resolve().parent, folder)
        server.run("initdb", "--username=tester", "--auth=trust", "--encoding=UTF8", "--no-sync")
        server.control("start")
        try:
            yield server
        finally:
            server.control("stop")
