"""The table of runs."""

from dataclasses import dataclass

import sqlalchemy as sa

from redrange.common.names import STATE_NAMES, source_name
from redrange.common.reasons import Reason, set_reason
from redrange.controller.store.database import Database, Unlock
from redrange.controller.store.files import FileStore
from redrange.controller.store.schema import runs
from redrange.runtime.errors import InvalidInput, NotFound, ServiceFailed, WrongState, quoted
from redrange.runtime.rpc.context import current_caller
from redrange.v1.run_pb2 import RUN_STATE_INTERRUPTED, RUN_STATE_RUNNING, Run, RunState

PLANNING = "planning"
INTERRUPTED = Reason("interrupted", "the run was interrupted")
TAKEN_OVER = Reason("taken_over", "another controller took the run over")
SERVER_WILL_RESUME = runs.c.started_by_server & ~runs.c.cancel_requested
LISTED = runs.c.state != PLANNING


@dataclass(frozen=True)
class StoredRun:
    key: int
    run: Run
    # If it is interrupted, a server is to pick it up.
    server_will_resume: bool


def run_update(key: int, run: Run, *, is_new_attempt: bool = False) -> sa.Update:
    """The statement that stores a run as it is now, unless another attempt has begun."""
    return (
        sa.update(runs)
        .where(runs.c.key == key, runs.c.attempt == run.attempt - is_new_attempt)
        .values(
            state=STATE_NAMES[run.state],
            source=source_name(run),
            target=run.spec.target.address,
            attempt=run.attempt,
            body=run.SerializeToString(),
        )
    )


def write_as_owner(connection: sa.Connection, update: sa.Update) -> None:
    """Do this first in a transaction: a controller that has lost the run then writes nothing."""
    if not connection.execute(update).rowcount:
        raise WrongState(TAKEN_OVER)


def _callers_own(request_id: str) -> str:
    """No request id holds a line break, so no caller can name another's."""
    name = current_caller.get().name
    return f"{name}\n{request_id}" if name else request_id


class RunStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._files = FileStore(database)

    def reserve(self, run_id: str, request_id: str) -> tuple[int, Unlock] | None:
        """Add a run to be planned, and own it. None if `request_id` is taken."""
        insert = sa.insert(runs).values(
            id=run_id,
            request_id=_callers_own(request_id) if request_id else None,
            owner=current_caller.get().name,
            state=PLANNING,
            source="",
            target="",
            started_by_server=False,
            cancel_requested=False,
            body=b"",
        )
        self.drop_unplanned()
        with self._database.writing() as connection:
            try:
                with connection.begin_nested():
                    key = connection.execute(insert.returning(runs.c.key)).scalar_one()
            except sa.exc.IntegrityError:
                return None
            if (unlock := self._database.lock(key)) is None:
                raise ServiceFailed("another process holds the lock of a run that does not exist")
            return key, unlock

    def start(self, key: int, run: Run, *, by_server: bool) -> None:
        """Begin an attempt, which fences off an owner that has only lost its lock."""
        run.attempt += 1
        update = run_update(key, run, is_new_attempt=True).values(started_by_server=by_server)
        with self._database.writing() as connection:
            write_as_owner(connection, update)

    def save(self, key: int, run: Run) -> None:
        with self._database.writing() as connection:
            write_as_owner(connection, run_update(key, run))

    def end_without_owner(self, key: int, state: RunState.ValueType, reason: str) -> None:
        if unlock := self._database.lock(key):
            try:
                run = self.load(key)
                if run.state in (RUN_STATE_RUNNING, RUN_STATE_INTERRUPTED):
                    end_as(run, state, reason)
                    self.start(key, run, by_server=False)
            finally:
                unlock()

    def drop_unplanned(self) -> None:
        """A run whose planning failed or was killed has asked nothing, and nobody knows its id."""
        with self._database.reading() as connection:
            keys = connection.scalars(sa.select(runs.c.key).where(~LISTED)).all()
        for key in keys:
            if not self._database.is_locked(key):
                with self._database.writing() as connection:
                    # Its planning may have ended, and the run too, since it was read.
                    still = sa.select(runs.c.key).filter_by(key=key, state=PLANNING)
                    if connection.scalar(still):
                        self._drop(connection, key)

    def delete(self, key: int, run: Run) -> None:
        """The caller must hold the run's lock."""
        with self._database.writing() as connection:
            self._files.forget_uploads(connection, key, run.owner, run.create_time.seconds)
            self._drop(connection, key)
        self._database.reclaim_space()

    def _drop(self, connection: sa.Connection, key: int) -> None:
        self._files.release(connection, key)
        connection.execute(sa.delete(runs).filter_by(key=key))

    def still_owns(self, key: int) -> bool:
        return self._database.still_holds(key)

    def request_cancel(self, key: int, wanted: bool = True) -> None:
        self._database.write(sa.update(runs).filter_by(key=key).values(cancel_requested=wanted))

    def cancel_requested(self, key: int) -> bool:
        return bool(self._database.scalar(sa.select(runs.c.cancel_requested).filter_by(key=key)))

    def is_being_cancelled(self, key: int) -> bool:
        return self._database.is_locked(key) and self.cancel_requested(key)

    def find(self, name: str) -> StoredRun:
        """The run with this id or unique prefix, or the newest for "last"."""
        if name == "last":
            if not (found := self._select(runs.c.owner == current_caller.get().name, limit=1)):
                raise NotFound("there are no runs yet")
            return found[0]
        prefix = name.lower()
        found = self._select(runs.c.id.startswith(prefix), limit=2) if prefix.isalnum() else []
        if not found:
            raise NotFound(f"no run's id starts with {quoted(name)}; see redrange runs")
        if len(found) > 1:
            raise InvalidInput(f"several runs' ids start with {quoted(name)}; give more of it")
        return found[0]

    def find_request(self, request_id: str) -> StoredRun | None:
        return next(iter(self._select(runs.c.request_id == _callers_own(request_id))), None)

    def page(self, before_key: int | None, size: int) -> list[StoredRun]:
        return self._select(runs.c.key < before_key if before_key else sa.true(), limit=size)

    def to_recover(self) -> list[StoredRun]:
        unfinished = [STATE_NAMES[RUN_STATE_RUNNING], STATE_NAMES[RUN_STATE_INTERRUPTED]]
        found = self._select(SERVER_WILL_RESUME, runs.c.state.in_(unfinished))
        return [stored for stored in found if stored.run.state == RUN_STATE_INTERRUPTED]

    def of_plan(self, plan: str) -> dict[int, Run]:
        """The plan's runs by key, exactly as stored."""
        return {key: run for key, run in self.mentioning(plan).items() if run.plan == plan}

    def mentioning(self, text: str) -> dict[int, Run]:
        """The runs whose bodies hold this text, for a search by what no column holds."""
        with self._database.reading() as connection:
            is_sqlite = connection.dialect.name == "sqlite"
            place_in = sa.func.instr if is_sqlite else sa.func.pg_catalog.position
            mentions = place_in(runs.c.body, sa.literal(text.encode(), sa.LargeBinary)) > 0
            rows = connection.execute(sa.select(runs.c.key, runs.c.body).where(mentions)).all()
        return {key: Run.FromString(body) for key, body in rows}

    def load(self, key: int) -> Run:
        """The run exactly as stored, for its owner."""
        body = self._database.scalar(sa.select(runs.c.body).filter_by(key=key))
        if body is None:
            raise NotFound("the run no longer exists")
        return Run.FromString(body)

    def _select(self, *where: sa.ColumnElement[bool], limit: int | None = None) -> list[StoredRun]:
        """Searches only the runs that the caller may see."""
        query = sa.select(runs.c.key, runs.c.body, SERVER_WILL_RESUME).where(LISTED, *where)
        if not (caller := current_caller.get()).is_operator:
            query = query.where(runs.c.owner == caller.name)
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(runs.c.key.desc()).limit(limit)).all()
        return [
            StoredRun(key, self._with_current_state(key, Run.FromString(body)), bool(will_resume))
            for key, body, will_resume in rows
        ]

    def _with_current_state(self, key: int, run: Run) -> Run:
        """A running run whose lock is free was killed, unless it ended just now."""
        if run.state != RUN_STATE_RUNNING or self._database.is_locked(key):
            return run
        run = self.load(key)
        if run.state == RUN_STATE_RUNNING and not self._database.is_locked(key):
            end_as(run, RUN_STATE_INTERRUPTED, INTERRUPTED)
        return run


def end_as(run: Run, state: RunState.ValueType, reason: str) -> None:
    run.state = state
    set_reason(run, reason, "incomplete_reason")
