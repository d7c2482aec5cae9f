"""Uploaded files, kept once by hash."""

import hashlib
import itertools
from contextlib import suppress
from io import BufferedRandom

import sqlalchemy as sa

from redrange.controller.store.database import Database
from redrange.controller.store.schema import file_chunks

CHUNK_BYTES = 1 << 20


class FileStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, file: BufferedRandom) -> str:
        file.seek(0)
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        file.seek(0)
        with (
            self._database.writing() as connection,
            # Somebody else may be storing the same file.
            suppress(sa.exc.IntegrityError),
            connection.begin_nested(),
        ):
            if connection.scalar(_chunk(sha256, 0)) is None:
                for position in itertools.count():
                    content = file.read(CHUNK_BYTES)
                    row = {"sha256": sha256, "position": position, "content": content}
                    connection.execute(sa.insert(file_chunks), row)
                    if len(content) < CHUNK_BYTES:
                        break
        return sha256

    def chunk(self, sha256: str, position: int) -> bytes | None:
        """None past the end; even an empty file has a chunk 0."""
        with self._database.reading() as connection:
            return connection.scalar(_chunk(sha256, position))


def _chunk(sha256: str, position: int) -> sa.Select[bytes]:
    return sa.select(file_chunks.c.content).filter_by(sha256=sha256, position=position)
