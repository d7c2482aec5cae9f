"""The database that the migrations make."""

import sqlite3
from contextlib import closing

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from redrange.controller.store import schema
from redrange.controller.store.sqlite import SQLite


def test_migrations_make_the_declared_tables(tmp_path):
    database = SQLite(tmp_path)
    database.migrate()

    with closing(database), database.reading() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


def test_database_of_a_newer_version_is_refused(redrange):
    redrange("runs")
    with closing(sqlite3.connect(redrange.home / "redrange.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")

    assert "newer redrange" in redrange("runs", status=2).stderr


def test_new_home_is_private_and_commands_can_make_it_at_once(redrange):
    processes = [redrange.start("runs") for _ in range(4)]

    assert [process.wait() for process in processes] == [0] * 4
    assert redrange.home.stat().st_mode & 0o077 == 0
