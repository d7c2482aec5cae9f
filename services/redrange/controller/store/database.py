"""Transactions, migrations and run locks, whatever the database."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from redrange.controller.store.schema import REVISION, metadata, version
from redrange.runtime.errors import ServiceFailed, Unavailable, WrongState, shortened

Unlock = Callable[[], None]

# A controller's threads, each of which can have a connection, so that none waits for the pool.
THREADS = 16
# The newest connection is used first, so that a quiet process keeps few of them warm.
POOL = {"pool_size": THREADS + 1, "max_overflow": -1, "pool_use_lifo": True}


class Database(ABC):
    # How long an owner that is alive can be without its lock.
    lock_may_lapse_seconds = 0.0

    def __init__(self, engine: sa.Engine, name: str) -> None:
        self._engine = engine
        self.name = name

    @abstractmethod
    def lock(self, run_key: int) -> Unlock | None:
        """Own the run, through a lock that dies with this process; None if it has an owner."""

    @abstractmethod
    def is_locked(self, run_key: int) -> bool:
        """Whether the run has an owner."""

    @abstractmethod
    def insert_new(self, table: sa.Table) -> sa.Insert:
        """An insert that leaves out the rows which are already there."""

    @abstractmethod
    def lock_files(self, connection: sa.Connection, *, alone: bool = False) -> None:
        """Until this transaction ends, no other deletes a file or, if `alone`, claims one."""

    def reclaim_space(self) -> None:  # noqa: B027 - a database server does this itself
        """Return free space to the disk, after much has been deleted."""

    def still_holds(self, run_key: int) -> bool:
        """Whether a lock that this process took is still its own."""
        return True

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._explained(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        with self.reading() as connection, connection.execution_options(writes=True).begin():
            yield connection

    def scalar(self, query: sa.Executable) -> Any:
        with self.reading() as connection:
            return connection.scalar(query)

    def write(self, statement: sa.Executable) -> None:
        with self.writing() as connection:
            connection.execute(statement)

    def close(self) -> None:
        self._engine.dispose()

    def migrate(self) -> None:
        with self.reading() as connection:
            revision = _revision(connection)
        if revision is None:
            self._create_tables()
        elif revision != REVISION:
            self._upgrade()

    def _create_tables(self) -> None:
        """Without Alembic, which takes longer to import than a small run takes."""
        with self.writing() as connection:
            metadata.create_all(connection, checkfirst=False)
            connection.execute(sa.insert(version).values(version_num=REVISION))

    def _upgrade(self) -> None:
        from alembic import command, config, util

        settings = config.Config()
        scripts = str(Path(__file__).with_name("migrations"))
        settings.set_main_option("script_location", scripts.replace("%", "%%"))
        with self.writing() as connection:
            settings.attributes["connection"] = connection
            try:
                command.upgrade(settings, "head")
            except util.CommandError:
                raise WrongState(
                    f"{self.name} was written by a newer redrange; upgrade to open it"
                ) from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            # The driver's own message, since SQLAlchemy's would quote the rows.
            kind = Unavailable if self._is_unavailable(error) else ServiceFailed
            raise kind(f"{self.name}: {shortened(str(error.orig), 300)}") from None

    def _is_unavailable(self, error: sa.exc.DBAPIError) -> bool:
        return False


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(version.name):
        return None
    return connection.scalar(sa.select(version.c.version_num))  # type: ignore[no-any-return]
