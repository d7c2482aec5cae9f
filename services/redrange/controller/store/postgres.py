"""PostgreSQL, with an advisory lock for each run."""

import threading
from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from redrange.controller.store.database import POOL, Database, Unlock
from redrange.runtime.errors import InvalidInput

# The first half of our advisory lock keys; the second is a run's key, or one of these.
LOCK_SPACE = 0x72656472
MIGRATION_LOCK, FILES_LOCK = 0, -1
# Connection faults, a server that is stopping or starting, and one with too many connections.
UNAVAILABLE_STATES = ("08", "57P", "53300")
SESSION_SETTINGS = (
    # The server frees a dead machine's locks only when it notices that the connection is gone.
    *("tcp_keepalives_idle = 10", "tcp_keepalives_interval = 5", "tcp_keepalives_count = 3"),
    # Statistics do not know a new run, so the planner expects one row and would join quadratically.
    *("enable_nestloop = off", "jit = off"),
)
IS_LOCKED = sa.text(
    "SELECT EXISTS (SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database"
    " WHERE datname = current_database() AND locktype = 'advisory' AND granted"
    " AND classid = :space AND objid = :key AND objsubid = 2)"
)


class PostgreSQL(Database):
    # A restart frees every lock, until each owner next looks.
    lock_may_lapse_seconds = 2.0

    def __init__(self, address: str) -> None:
        try:
            url = sa.make_url(address)
        except (sa.exc.ArgumentError, ValueError):
            url = None
        # The address may hold a password, so it is not repeated.
        if not url or url.get_backend_name() not in ("postgresql", "postgres"):
            raise InvalidInput("write REDRANGE_DATABASE_URL as postgresql://USER@HOST/DATABASE")
        if "@" in f"{url.host}{url.database}":
            raise InvalidInput("write an @ in the password of REDRANGE_DATABASE_URL as %40")
        try:
            engine = sa.create_engine(
                url.set(drivername="postgresql+psycopg"),
                pool_pre_ping=True,
                connect_args={"connect_timeout": 5},
                **POOL,
            )
        except ImportError:
            raise InvalidInput(
                "psycopg is missing: install redrange with its [postgres] extra"
            ) from None
        sa.event.listen(engine, "connect", _configure)
        super().__init__(engine, f"the database {url.database}")
        # One connection holds every lock of this process, so they all die with it.
        self._session: sa.Connection | None = None
        self._held: set[int] = set()
        self._mutex = threading.Lock()

    def insert_new(self, table: sa.Table) -> sa.Insert:
        return postgresql.insert(table).on_conflict_do_nothing()

    def lock_files(self, connection: sa.Connection, *, alone: bool = False) -> None:
        lock = sa.func.pg_advisory_xact_lock if alone else sa.func.pg_advisory_xact_lock_shared
        connection.execute(sa.select(lock(LOCK_SPACE, FILES_LOCK)))

    def lock(self, run_key: int) -> Unlock | None:
        with self._mutex, self._explained():
            session = self._live_session()
            if run_key in self._held or not _try_lock(session, run_key):
                return None
            self._held.add(run_key)
        return partial(self._unlock, run_key)

    def is_locked(self, run_key: int) -> bool:
        with self.reading() as connection:
            return bool(connection.scalar(IS_LOCKED, {"space": LOCK_SPACE, "key": run_key}))

    def still_holds(self, run_key: int) -> bool:
        with self._mutex, self._explained():
            self._live_session()
            return run_key in self._held

    def migrate(self) -> None:
        with self.writing() as connection:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(LOCK_SPACE, MIGRATION_LOCK)))
            super().migrate()

    def close(self) -> None:
        with self._mutex:
            self._drop_session()
        super().close()

    def _is_unavailable(self, error: sa.exc.DBAPIError) -> bool:
        # No state at all comes from the driver, which has lost or cannot make its connection.
        state = getattr(error.orig, "sqlstate", None) or "08"
        return isinstance(error, sa.exc.OperationalError) and state.startswith(UNAVAILABLE_STATES)

    def _unlock(self, run_key: int) -> None:
        with self._mutex:
            if run_key in self._held:
                self._held.remove(run_key)
                try:
                    if self._session:
                        self._session.scalar(
                            sa.select(sa.func.pg_advisory_unlock(LOCK_SPACE, run_key))
                        )
                except sa.exc.DBAPIError:
                    self._drop_session()

    def _live_session(self) -> sa.Connection:
        """After a lost connection, take back the locks that nobody else has taken."""
        if self._session:
            try:
                self._session.execute(sa.select(1))
                return self._session
            except sa.exc.DBAPIError:
                self._drop_session()
        session = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        self._held = {key for key in self._held if _try_lock(session, key)}
        self._session = session
        return session

    def _drop_session(self) -> None:
        if self._session:
            self._session.invalidate()
            self._session.close()
            self._session = None


def _configure(connection: Any, _record: Any) -> None:
    connection.execute("; ".join(f"SET {setting}" for setting in SESSION_SETTINGS))
    connection.commit()


def _try_lock(session: sa.Connection, run_key: int) -> bool:
    return bool(session.scalar(sa.select(sa.func.pg_try_advisory_lock(LOCK_SPACE, run_key))))
