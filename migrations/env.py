"""Runs revisions in one transaction.

That is on the connection that arena hands over, or under the `alembic` command on the database of
`-x db=...` or the default one.
"""

from alembic import context, util
from sqlalchemy import Connection

from arena.core.errors import DatabaseError
from arena.core.messages import for_terminal
from arena.store import schema, view
from arena.store.database import Database
from arena.store.location import default_location
from arena.store.models import metadata


def run(connection: Connection) -> None:
    context.configure(
        connection, target_metadata=metadata, transactional_ddl=True, render_as_batch=True
    )
    view.drop_view(connection)  # SQLite cannot rebuild a table that a view reads
    context.run_migrations()
    if _has_orphans(connection):
        raise DatabaseError(
            "The database has rows that refer to nothing, so it was left as it was. "
            "Restore a backup."
        )
    view.finish_schema(connection)


def _has_orphans(connection: Connection) -> bool:
    """Only SQLite can have them, because its foreign keys are off during a migration."""
    if connection.dialect.name != "sqlite":
        return False
    return connection.exec_driver_sql("PRAGMA foreign_key_check").first() is not None


def run_from_command_line() -> None:
    location = context.get_x_argument(as_dictionary=True).get("db") or default_location()
    db = Database(location)
    try:
        with db.connect() as connection, schema.changing(connection):
            schema.revision(connection, db.name)  # refuses a database that is not ours
            run(connection)
    except DatabaseError as error:
        raise util.CommandError(for_terminal(error.message)) from error
    finally:
        db.close()


if "connection" in context.config.attributes:
    run(context.config.attributes["connection"])
else:
    run_from_command_line()
