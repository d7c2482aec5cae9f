"""Opens the database that the settings name."""

from redrange.controller.store.database import Database
from redrange.controller.store.postgres import PostgreSQL
from redrange.controller.store.sqlite import SQLite
from redrange.runtime.settings import Settings


def open_database(settings: Settings) -> Database:
    url = settings.database_url.get_secret_value()
    database = PostgreSQL(url) if url else SQLite(settings.home.expanduser())
    database.migrate()
    return database
