"""Uploads, images and checkpoints, kept once by hash for as long as a run holds them."""

import hashlib
import itertools
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from operator import itemgetter
from typing import IO

import sqlalchemy as sa

from redrange.controller.store.database import Database
from redrange.controller.store.schema import file_chunks, run_files, runs, uploads
from redrange.runtime.rpc.context import current_caller

CHUNK_BYTES = 1 << 20
UPLOAD_SECONDS = 24 * 3600
# Well under every database's limit on the parameters of a statement.
HASHES_IN_A_QUERY = 500


class FileStore:
    """The methods that take a connection join the caller's transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def upload(self, file: IO[bytes]) -> str:
        with self._database.writing() as connection:
            sha256 = self.put(connection, file)
            row = {"sha256": sha256, "owner": current_caller.get().name}
            now = int(time.time())
            connection.execute(self._database.insert_new(uploads), row | {"time": now})
            connection.execute(sa.update(uploads).filter_by(**row).values(time=now))
        return sha256

    def sweep(self) -> None:
        """Delete the old uploads that no run took up, such as a refused run's."""
        old = uploads.c.time < time.time() - UPLOAD_SECONDS
        if self._database.scalar(sa.select(uploads.c.sha256).where(old).limit(1)) is None:
            return
        with self._database.writing() as connection:
            self._database.lock_files(connection, alone=True)
            hashes = connection.scalars(sa.delete(uploads).where(old).returning(uploads.c.sha256))
            _delete_unwanted(connection, hashes.all())

    def forget_uploads(
        self, connection: sa.Connection, run_key: int, owner: str, created: int
    ) -> None:
        """Drop a deleted run's uploads, unless they were uploaded again for another run."""
        of_run = sa.select(run_files.c.sha256).filter_by(run_key=run_key)
        theirs = sa.delete(uploads).where(uploads.c.owner == owner, uploads.c.time <= created)
        connection.execute(theirs.where(uploads.c.sha256.in_(of_run)))

    def put(self, connection: sa.Connection, file: IO[bytes]) -> str:
        digest = hashlib.sha256()
        for content in _chunks_of(file):
            digest.update(content)
        sha256 = digest.hexdigest()
        self._database.lock_files(connection)
        if not _stored(connection, [sha256]):
            for position, content in enumerate(_chunks_of(file)):
                row = {"sha256": sha256, "position": position, "content": content}
                connection.execute(self._database.insert_new(file_chunks), row)
        return sha256

    def hold(
        self,
        connection: sa.Connection,
        run_key: int,
        hashes: Iterable[str],
        contents: Mapping[str, bytes] = {},
    ) -> set[str]:
        """Keep these files for the run, storing the `contents` given. Returns those not here."""
        self._database.lock_files(connection)
        wanted = set(hashes)
        missing = wanted - _stored(connection, wanted)
        chunks = [
            {"sha256": sha256, "position": place, "content": content[at : at + CHUNK_BYTES]}
            for sha256 in sorted(missing & contents.keys())
            for content in [contents[sha256]]
            for place, at in enumerate(range(0, len(content) + 1, CHUNK_BYTES))
        ]
        holds = [{"run_key": run_key, "sha256": sha256} for sha256 in wanted]
        for table, rows in ((file_chunks, chunks), (run_files, holds)):
            if rows:
                connection.execute(self._database.insert_new(table), rows)
        return missing - contents.keys()

    def require(self, run_key: int, hashes: Collection[str]) -> set[str]:
        """Keep the caller's uploads for the run. Returns those that the caller does not have."""
        with self._database.writing() as connection:
            return _not_uploaded(connection, hashes) or self.hold(connection, run_key, hashes)

    def not_uploaded(self, hashes: Collection[str]) -> set[str]:
        with self._database.reading() as connection:
            return _not_uploaded(connection, hashes)

    def release(self, connection: sa.Connection, run_key: int, only: str | None = None) -> None:
        """Let go of one or all of the run's files, and delete those that nobody else wants."""
        self._database.lock_files(connection, alone=True)
        ours = sa.and_(run_files.c.run_key == run_key, *[run_files.c.sha256 == only] * bool(only))
        hashes = connection.scalars(sa.delete(run_files).where(ours).returning(run_files.c.sha256))
        _delete_unwanted(connection, hashes.all())

    def forget(self, run_key: int, sha256: str) -> None:
        """Delete the caller's upload now, unless another run or caller holds it too."""
        with self._database.writing() as connection:
            self._database.lock_files(connection, alone=True)
            owner = current_caller.get().name
            connection.execute(sa.delete(uploads).filter_by(sha256=sha256, owner=owner))
            self.release(connection, run_key, sha256)

    def is_held(self, run_key: int, sha256: str) -> bool:
        query = sa.select(run_files).filter_by(run_key=run_key, sha256=sha256)
        return sha256.isalnum() and self._database.scalar(query) is not None

    def contents(self, hashes: Collection[str]) -> dict[str, bytes]:
        """Reads whole files into memory, so it is only for a few small ones."""
        query = sa.select(file_chunks.c.sha256, file_chunks.c.content)
        query = query.where(file_chunks.c.sha256.in_(hashes)).order_by(*file_chunks.primary_key)
        with self._database.reading() as connection:
            return {
                sha256: b"".join(content for _, content in chunks)
                for sha256, chunks in itertools.groupby(connection.execute(query), itemgetter(0))
            }

    def chunks(self, sha256: str) -> Iterator[bytes]:
        """Each is read by a query of its own, so no connection is held in between."""
        query = sa.select(file_chunks.c.content).filter_by(sha256=sha256)
        for position in itertools.count():
            if not (chunk := self._database.scalar(query.filter_by(position=position))):
                return
            yield chunk


def _chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    while len(content := file.read(CHUNK_BYTES)) == CHUNK_BYTES:
        yield content
    yield content


def _in_groups(hashes: Iterable[str]) -> Iterator[list[str]]:
    rest = iter(hashes)
    return iter(lambda: list(itertools.islice(rest, HASHES_IN_A_QUERY)), [])


def _not_uploaded(connection: sa.Connection, hashes: Collection[str]) -> set[str]:
    """The files that the caller has not uploaded. Knowing a hash gives no access to a file."""
    owner = current_caller.get().name
    left = set(hashes)
    for table, query in (
        (uploads, sa.select(uploads.c.sha256).where(uploads.c.owner == owner)),
        (run_files, sa.select(run_files.c.sha256).join(runs).where(runs.c.owner == owner)),
    ):
        for group in _in_groups([sha256 for sha256 in left if sha256.isalnum()]):
            left -= set(connection.scalars(query.where(table.c.sha256.in_(group))))
    return left


def _delete_unwanted(connection: sa.Connection, hashes: Iterable[str]) -> None:
    for group in _in_groups(hashes):
        unwanted = set(group)
        for table in (run_files, uploads):
            wanted = sa.select(table.c.sha256).where(table.c.sha256.in_(group))
            unwanted -= set(connection.scalars(wanted))
        connection.execute(sa.delete(file_chunks).where(file_chunks.c.sha256.in_(unwanted)))


def _stored(connection: sa.Connection, hashes: Iterable[str]) -> set[str]:
    query = sa.select(file_chunks.c.sha256).filter_by(position=0)
    return {
        sha256
        for group in _in_groups(hashes)
        for sha256 in connection.scalars(query.where(file_chunks.c.sha256.in_(group)))
    }
