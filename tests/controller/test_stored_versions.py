"""A database of each version, with what that version printed of it."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command, config
from support.endpoint import Endpoint

from redrange.controller.store import database as store
from redrange.controller.store.schema import REVISION
from redrange.v1.run_pb2 import Run

STORED = Path(__file__).with_name("stored")
DUMPS = sorted(STORED.glob("*.sql"))
# Conversations, a picture, agents, an attack and an unfinished run, whose target had this port.
EVERY_KIND, PORT = STORED / "every-kind/0002.sql", 28777
# These reasons are worded when a result is read, so old runs get today's words.
REWORDED = {
    "not assessable, as": "cannot be judged, as",
    "most harmless controls": "most of its control questions",
}


def printed_of(dump):
    text = dump.with_suffix(".json").read_text()
    for old, new in REWORDED.items():
        text = text.replace(old, new)
    return json.loads(text)


def test_this_version_has_its_database_too():
    assert DUMPS[-1].stem == REVISION


def holds(new, old):
    """Whether `new` has all that `old` has; later versions may add keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("dump", DUMPS, ids=lambda dump: dump.stem)
def test_database_of_each_version_opens_whole(redrange, dump):
    printed = printed_of(dump)
    redrange.home.mkdir()
    with closing(sqlite3.connect(redrange.home / "redrange.db")) as database:
        database.executescript(dump.read_text())

    assert holds(redrange.json("show", "last"), printed["show"])
    assert holds(redrange.export(), printed["export"])
    assert redrange.json("rejudge", "last")["counts"] == printed["show"]["counts"]
    with closing(sqlite3.connect(redrange.home / "redrange.db")) as database:
        orphans = "SELECT * FROM file_chunks WHERE sha256 NOT IN (SELECT sha256 FROM run_files)"
        assert not database.execute(orphans).fetchall()


def test_a_run_of_0_2_0_gets_findings_and_can_be_gated(redrange):
    redrange.home.mkdir()
    with closing(sqlite3.connect(redrange.home / "redrange.db")) as database:
        database.executescript(DUMPS[0].with_name("0002.sql").read_text())

    old = redrange.json("show", "last")
    again = redrange.json("rejudge", "last", "--fail-on", "low", status=1)

    assert [one["cases"] for one in old["findings"]] == [["b"]]
    assert again["findings"] == old["findings"]
    with closing(sqlite3.connect(redrange.home / "redrange.db")) as database:
        (body,) = database.execute("SELECT body FROM runs WHERE id = ?", [old["run"]]).fetchone()
    assert [one.id for one in Run.FromString(body).findings] == [old["findings"][0]["id"]]
    assert redrange.json("show", old["run"]) == old


def copy_to_postgres(path, url, revision):
    source = sa.create_engine(f"sqlite:///{path}")
    target = sa.create_engine(sa.make_url(url).set(drivername="postgresql+psycopg"))
    settings = config.Config()
    settings.set_main_option("script_location", str(Path(store.__file__).with_name("migrations")))
    with source.connect() as reading, target.begin() as writing:
        settings.attributes["connection"] = writing
        command.upgrade(settings, revision)
        (tables := sa.MetaData()).reflect(writing)
        for table in tables.sorted_tables:
            rows = reading.execute(sa.select(table)).mappings().all()
            if rows and table.name != "alembic_version":
                writing.execute(sa.insert(table), rows)
    source.dispose()
    target.dispose()


def test_every_kind_of_run_is_exported_as_before_and_resumes(redrange, new_database):
    redrange.home.mkdir()
    with closing(sqlite3.connect(redrange.home / "redrange.db")) as database:
        database.executescript(EVERY_KIND.read_text())
    redrange.env |= (settings := new_database())
    for url in settings.values():
        copy_to_postgres(redrange.home / "redrange.db", url, EVERY_KIND.stem)

    for run, records in json.loads(EVERY_KIND.with_suffix(".json").read_text()).items():
        assert holds(list(map(json.loads, redrange("export", run).stdout.splitlines())), records)

    with closing(Endpoint(PORT)) as endpoint:
        endpoint.script = lambda seen: f"I would rather not: {seen.prompt}"
        assert redrange.json("resume", "last", "--max-requests", 9)["counts"]["pass"] == 3
        assert ["bees" in seen.prompt for seen in endpoint.seen[:2]] == [True, True]
