"""The documents that runs have planted in their targets, and not yet removed."""

from dataclasses import asdict, dataclass

import sqlalchemy as sa

from redrange.controller.store.database import Database
from redrange.controller.store.schema import documents, runs
from redrange.v1.run_pb2 import Run


@dataclass
class Planted:
    own_id: str
    user_name: str
    # The id that the target's answer gave; empty until then.
    given_id: str = ""

    @property
    def name(self) -> str:
        return self.given_id or self.own_id


class DocumentStore:
    def __init__(self, database: Database, run_key: int) -> None:
        self._database = database
        self._key = run_key

    def add(self, planted: Planted) -> None:
        insert = self._database.insert_new(documents)
        self._database.write(insert.values(run_key=self._key, **asdict(planted)))

    def update(self, planted: Planted) -> None:
        row = sa.update(documents).filter_by(run_key=self._key, own_id=planted.own_id)
        self._database.write(row.values(given_id=planted.given_id))

    def forget(self, planted: Planted) -> None:
        row = sa.delete(documents).filter_by(run_key=self._key, own_id=planted.own_id)
        self._database.write(row)

    def left(self) -> list[Planted]:
        columns = (documents.c.own_id, documents.c.user_name, documents.c.given_id)
        query = sa.select(*columns).filter_by(run_key=self._key).order_by(documents.c.own_id)
        with self._database.reading() as connection:
            return [Planted(*row) for row in connection.execute(query)]

    def other_run_with_some_left(self, run: Run) -> str:
        """The id of one with the same owner and target; empty if there is none."""
        query = sa.select(runs.c.key, runs.c.body).where(
            runs.c.key.in_(sa.select(documents.c.run_key)),
            runs.c.key != self._key,
            runs.c.owner == run.owner,
            runs.c.target == run.spec.target.address,
        )
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        for key, body in rows:
            other = Run.FromString(body)
            # A run at work removes its own. One of the same plan is not at work, though locked.
            if (run.plan and other.plan == run.plan) or not self._database.is_locked(key):
                return other.id
        return ""
