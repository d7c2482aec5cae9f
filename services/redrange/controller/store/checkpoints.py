"""An attack's rollouts, which are committed together with the checkpoint that follows them."""

from collections.abc import Sequence
from typing import IO

import sqlalchemy as sa

from redrange.controller.store.database import Database
from redrange.controller.store.files import FileStore
from redrange.controller.store.items import Changes, Item
from redrange.controller.store.paging import case_count
from redrange.controller.store.results import ResultStore
from redrange.controller.store.runs import run_update, write_as_owner
from redrange.controller.store.schema import runs
from redrange.v1.case_pb2 import Verdict
from redrange.v1.run_pb2 import Run


class Checkpoints:
    def __init__(self, database: Database, run_key: int) -> None:
        self._database = database
        self._key = run_key
        self._files = FileStore(database)
        self._results = ResultStore(database, run_key)

    def latest(self) -> tuple[str | None, int]:
        """The checkpoint's hash, and how many rollouts are stored."""
        with self._database.reading() as connection:
            return self._checkpoint(connection), case_count(connection, self._key)

    def commit(
        self, run: Run, rollouts: Sequence[tuple[Item, Verdict]], checkpoint: IO[bytes] | None
    ) -> None:
        """Without a new checkpoint, the last one still holds."""
        items = [item for item, _ in rollouts]
        with self._database.writing() as connection:
            write_as_owner(connection, run_update(self._key, run))
            first = items[0].place.position
            self._results.insert_cases(connection, first, [item.case for item in items])
            verdicts = [(item.place, verdict) for item, verdict in rollouts]
            self._results.insert_results(connection, Changes(items, verdicts))
            if checkpoint:
                if old := self._checkpoint(connection):
                    self._files.release(connection, self._key, old)
                sha256 = self._files.put(connection, checkpoint)
                self._files.hold(connection, self._key, [sha256])
                update = sa.update(runs).filter_by(key=self._key).values(checkpoint=sha256)
                connection.execute(update)

    def _checkpoint(self, connection: sa.Connection) -> str | None:
        query = sa.select(runs.c.checkpoint).filter_by(key=self._key)
        sha256: str | None = connection.scalar(query)
        return sha256
