"""Copying a whole database."""

from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Select, Table, func, insert, select, tuple_

from arena.core.errors import DatabaseError
from arena.store.database import Database
from arena.store.models import artifacts, metadata

_PAGE = 500


def backup(source: Database, path: Path) -> None:
    if source.path is None:
        with closing(Database(path)) as target:
            copy(source, target)
        return
    with source.read():
        pass  # refuses a database that is missing or not ours
    with source.connect(blaming="The copy") as connection:
        connection.exec_driver_sql("VACUUM INTO ?", (str(path.absolute()),))


def copy(source: Database, target: Database) -> int:
    """From one snapshot, in one transaction. Gives the number of rows."""
    total = 0
    with source.read() as reading, target.write() as writing:
        if any(
            writing.scalar(select(func.count()).select_from(table))
            for table in metadata.sorted_tables
        ):
            raise DatabaseError(
                f"{target.name} already holds data, so it was left alone. Name an empty database."
            )
        for table in metadata.sorted_tables:
            key, rest = tuple_(*table.primary_key), select(table)
            while page := _page(reading, rest.order_by(*table.primary_key), table):
                writing.execute(insert(table), page)
                total += len(page)
                rest = select(table).where(
                    key > tuple(page[-1][column.name] for column in table.primary_key)
                )
            if "id" in table.c and target.path is None:
                last = select(func.max(table.c.id)).scalar_subquery()
                writing.execute(
                    select(func.setval(func.pg_get_serial_sequence(table.name, "id"), last))
                )
    return total


def _page(
    connection: Connection, query: Select[*tuple[Any, ...]], table: Table
) -> list[dict[str, Any]]:
    return [
        dict(row)
        for row in connection.execute(query.limit(1 if table is artifacts else _PAGE)).mappings()
    ]
