"""Alembic's entry point. The store passes in a connection whose transaction is open."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
