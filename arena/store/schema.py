"""Bringing a file to the current schema, and refusing files that are not ours to change."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection

from arena.core.errors import DatabaseError
from arena.store.models import APPLICATION_ID, REVISIONS, metadata
from arena.store.view import drop_view, finish_schema


def prepare(connection: Connection, name: str) -> None:
    """Create or upgrade the database in one transaction, unless it is current."""
    connection.exec_driver_sql("BEGIN")
    current = revision(connection, name) == REVISIONS[-1]
    connection.commit()
    if not current:
        with changing(connection):
            found = revision(connection, name)  # another process may have got here first
            if found is None:
                _create(connection)
            elif found != REVISIONS[-1]:
                migrate(connection)


@contextmanager
def changing(connection: Connection) -> Iterator[None]:
    """A write transaction with foreign keys off. Otherwise rebuilding a table acts on the rows that refer to it."""
    connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
    try:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        yield
        connection.commit()
    finally:
        connection.rollback()
        connection.exec_driver_sql("PRAGMA foreign_keys = ON")


def revision(connection: Connection, name: str) -> str | None:
    """The revision of the database called `name`, or `None` if it is empty."""
    tables = set(connection.exec_driver_sql("SELECT name FROM sqlite_master").scalars())
    owner = connection.exec_driver_sql("PRAGMA application_id").scalar()
    if not tables and owner == 0:
        return None
    if owner != APPLICATION_ID or "alembic_version" not in tables:
        raise DatabaseError(f"{name} is another program's database, so it was left alone. Name another with --db.")
    found: str | None = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if found is not None and found not in REVISIONS:
        raise DatabaseError(f"{name} was written by a newer arena (schema {found}). Upgrade arena to open it.")
    return found


def migrate(connection: Connection, target: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    package = Path(__file__).parent.parent
    scripts = package / "_migrations" if (package / "_migrations").exists() else package.parent / "migrations"
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    command.upgrade(config, target)


def _create(connection: Connection) -> None:
    """What the migrations would make, without the wait for Alembic to load."""
    drop_view(connection)
    metadata.create_all(connection, checkfirst=False)
    connection.exec_driver_sql(
        "CREATE TABLE IF NOT EXISTS alembic_version (version_num VARCHAR(32) NOT NULL, "
        "CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num))"
    )
    connection.exec_driver_sql("INSERT INTO alembic_version VALUES (?)", (REVISIONS[-1],))
    finish_schema(connection)
