"""SQLite in the home folder, with a file lock beside it for each run."""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from redrange.controller.store.database import POOL, Database, Unlock
from redrange.runtime.errors import InvalidInput

BUSY_SECONDS = 60
# is_locked holds a lock for an instant, which must not read as an owner.
LOCK_TRIES = 10
LOG_BYTES_KEPT = 16 << 20


class SQLite(Database):
    def __init__(self, home: Path) -> None:
        path = home / "redrange.db"
        self._locks = home / "locks"
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A folder that also holds other things is not ours to close, and its files are private.
            is_ours = all(
                entry.name.startswith(("redrange.db", "locks")) for entry in home.iterdir()
            )
            if is_ours and home.stat().st_uid == os.getuid() and home.stat().st_mode & 0o077:
                home.chmod(0o700)
            self._locks.mkdir(mode=0o700, exist_ok=True)
            # Closing a file drops this process's locks on it, so an open database is left alone.
            if not path.exists():
                path.touch(mode=0o600)
        except OSError as error:
            raise InvalidInput(f"cannot keep results in {home}: {error.strerror}") from None
        engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)),
            connect_args={"isolation_level": None, "timeout": BUSY_SECONDS},
            **POOL,
        )
        # One statement for many rows: a row at a time would wait for the GIL at every row.
        engine.dialect.use_insertmanyvalues_wo_returning = True
        sa.event.listen(engine, "connect", _configure)
        sa.event.listen(engine, "begin", _begin)
        super().__init__(engine, str(path))
        self._writer = threading.Lock()

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        # SQLite has no queue: a writer that finds it busy sleeps, up to 0.1 s, and tries again.
        with self._writer, super().writing() as connection:
            yield connection

    def migrate(self) -> None:
        # Two commands that turn on WAL at once fail in spite of the busy timeout.
        with (self._locks / "setup").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            super().migrate()

    def insert_new(self, table: sa.Table) -> sa.Insert:
        # With ON CONFLICT, SQLAlchemy would send a row at a time.
        return sa.insert(table).prefix_with("OR IGNORE")

    def lock_files(self, connection: sa.Connection, *, alone: bool = False) -> None:
        """A writer already has the database to itself."""

    def reclaim_space(self) -> None:
        with self.reading() as connection:
            driver: Any = connection.connection.driver_connection
            # A script, since one statement would free one page.
            driver.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(PASSIVE);")

    def lock(self, run_key: int) -> Unlock | None:
        for _ in range(LOCK_TRIES):
            if unlock := self._try_lock(run_key, fcntl.LOCK_EX):
                return unlock
            time.sleep(0.02)
        return None

    def is_locked(self, run_key: int) -> bool:
        if unlock := self._try_lock(run_key, fcntl.LOCK_SH):
            unlock()
        return unlock is None

    def _try_lock(self, run_key: int, mode: int) -> Unlock | None:
        file = (self._locks / str(run_key)).open("a")
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return None
        return file.close


def _configure(connection: sqlite3.Connection, _record: Any) -> None:
    # It can be chosen only for an empty file, and asking for it takes the write lock.
    if not connection.execute("PRAGMA page_count").fetchone()[0]:
        connection.execute("PRAGMA auto_vacuum=INCREMENTAL")
    for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
    # Or the log would keep the size of the largest upload.
    connection.execute(f"PRAGMA journal_size_limit={LOG_BYTES_KEPT}")


def _begin(connection: sa.Connection) -> None:
    # A transaction that reads before it writes would fail at once after another's commit.
    if connection.get_execution_options().get("writes"):
        connection.exec_driver_sql("BEGIN IMMEDIATE")
