"""Runs revisions in one transaction: on the connection that arena hands over, or else on its default database."""

from alembic import context, util
from sqlalchemy import Connection

from arena.core.errors import DatabaseError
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
    if (
        connection.dialect.name == "sqlite"
        and connection.exec_driver_sql("PRAGMA foreign_key_check").first()
    ):
        raise DatabaseError(
            "The database has rows that refer to nothing, so it was left as it was. Restore a backup."
        )
    view.finish_schema(connection)


if handed := context.config.attributes.get("connection"):
    run(handed)
else:
    db = Database(context.get_x_argument(as_dictionary=True).get("db") or default_location())
    try:
        with db.connect() as own, schema.changing(own):
            schema.revision(own, db.name)  # refuses a database that is not ours
            run(own)
    except DatabaseError as error:
        raise util.CommandError(str(error)) from error
    finally:
        db.close()
