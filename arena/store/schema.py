"""Bringing a database to the current schema, and refusing those that are not ours to change."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, inspect

from arena.core.errors import DatabaseError
from arena.store.locks import begin
from arena.store.models import APPLICATION_ID, REVISIONS, metadata
from arena.store.view import drop_view, finish_schema

_OWNER = {
    "sqlite": "PRAGMA application_id",
    "postgresql": "SELECT obj_description(to_regclass('alembic_version'), 'pg_class')",
}


def prepare(connection: Connection, name: str) -> None:
    """Create or upgrade the database called `name` in one transaction, unless it is current."""
    begin(connection, write=False)
    found = revision(connection, name)
    connection.commit()
    if found == REVISIONS[-1]:
        return
    with changing(connection):
        found = revision(connection, name)  # another process may have got here first
        if found is None:
            _create(connection)
        elif found != REVISIONS[-1]:
            migrate(connection)


@contextmanager
def changing(connection: Connection) -> Iterator[None]:
    """A write transaction for changing the schema.

    Foreign keys are off, or else rebuilding a table would act on the rows that refer to it.
    """
    sqlite = connection.dialect.name == "sqlite"
    if sqlite:
        connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
    try:
        begin(connection, write=True)
        yield
        connection.commit()
    finally:
        connection.rollback()
        if sqlite:
            connection.exec_driver_sql("PRAGMA foreign_keys = ON")


def is_foreign(connection: Connection) -> bool:
    """Whether the database is neither arena's nor empty."""
    owner = str(connection.exec_driver_sql(_OWNER[connection.dialect.name]).scalar() or "")
    if owner:
        return owner != str(APPLICATION_ID)
    return bool(inspect(connection).get_table_names())


def foreign_error(name: str) -> DatabaseError:
    """The refusal of another program's database."""
    return DatabaseError(
        f"{name} is another program's database, so it was left alone. Name another with --db."
    )


def revision(connection: Connection, name: str) -> str | None:
    """The revision of the database called `name`, or `None` if it is empty."""
    tables = inspect(connection).get_table_names()
    owner = str(connection.exec_driver_sql(_OWNER[connection.dialect.name]).scalar() or "")
    if not tables and not owner:
        return None
    if owner != str(APPLICATION_ID) or "alembic_version" not in tables:
        raise foreign_error(name)
    result = connection.exec_driver_sql("SELECT version_num FROM alembic_version")
    found: str | None = result.scalar()
    if found is not None and found not in REVISIONS:
        raise DatabaseError(
            f"{name} was written by a newer arena (schema {found}). Upgrade arena to open it."
        )
    return found


def migrate(connection: Connection, target: str = "head") -> None:
    """Run the migrations up to the revision `target`."""
    from alembic import command
    from alembic.config import Config

    package = Path(__file__).parent.parent
    scripts = package / "_migrations"  # where a wheel has them
    if not scripts.exists():
        scripts = package.parent / "migrations"
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    command.upgrade(config, target)


def _create(connection: Connection) -> None:
    """Make what the migrations would, without the wait for Alembic to load."""
    drop_view(connection)
    metadata.create_all(connection, checkfirst=False)
    connection.exec_driver_sql(
        "CREATE TABLE IF NOT EXISTS alembic_version (version_num VARCHAR(32) NOT NULL, "
        "CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num))"
    )
    connection.exec_driver_sql(f"INSERT INTO alembic_version VALUES ('{REVISIONS[-1]}')")
    finish_schema(connection)
