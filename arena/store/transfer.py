"""Copying a whole database."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, func, insert, select, tuple_

from arena.core.errors import DatabaseError
from arena.store.database import Database
from arena.store.models import artifacts, metadata

_PAGE = 500


def backup(source: Database, path: Path) -> None:
    """Write a copy of `source` to a new SQLite file at `path`."""
    if source.path is None:
        with closing(Database(path)) as target:
            copy(source, target)
        return
    with source.read():
        pass  # refuses a database that is missing or not ours
    with source.connect(blaming="The copy") as connection:
        connection.exec_driver_sql("VACUUM INTO ?", (str(path.absolute()),))


def copy(source: Database, target: Database) -> int:
    """Copy one snapshot of `source` into the empty `target`, in one transaction.

    Returns:
        The number of rows copied.
    """
    total = 0
    with source.read() as reading, target.write() as writing:
        if _holds_data(writing):
            raise DatabaseError(
                f"{target.name} already holds data, so it was left alone. Name an empty database."
            )
        for table in metadata.sorted_tables:
            for page in _pages(reading, table):
                writing.execute(insert(table), page)
                total += len(page)
            if "id" in table.c and target.path is None:
                _advance_sequence(writing, table)
    return total


def _holds_data(connection: Connection) -> bool:
    counts = (select(func.count()).select_from(table) for table in metadata.sorted_tables)
    return any(connection.scalar(count) for count in counts)


def _pages(connection: Connection, table: Table) -> Iterator[list[dict[str, Any]]]:
    """All the table's rows in the order of its key, a page at a time."""
    size = 1 if table is artifacts else _PAGE  # an artifact can be large
    first_page = select(table).order_by(*table.primary_key).limit(size)
    query = first_page
    while True:
        page = [dict(row) for row in connection.execute(query).mappings()]
        if not page:
            return
        yield page
        last_key = tuple(page[-1][column.name] for column in table.primary_key)
        query = first_page.where(tuple_(*table.primary_key) > last_key)


def _advance_sequence(connection: Connection, table: Table) -> None:
    """Make PostgreSQL number the table's new rows from after the copied ones."""
    sequence = func.pg_get_serial_sequence(table.name, "id")
    last_id = select(func.max(table.c.id)).scalar_subquery()
    connection.execute(select(func.setval(sequence, last_id)))
