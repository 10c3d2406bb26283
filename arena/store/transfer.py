"""Copying a whole database."""

import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, func, insert, select, tuple_

from arena.core.errors import DatabaseError, require
from arena.core.files import replacing
from arena.store import locks
from arena.store.database import Database, explain_sqlite
from arena.store.models import artifacts, metadata
from arena.store.overwrite import copy_permissions, overwrite

_PAGE = 500


def backup(source: Database, path: Path, may_overwrite: bool) -> None:
    """Write a copy of `source`, with its permissions, to the SQLite file at `path`."""
    put = partial(_put_backup, source)
    with replacing(path, may_overwrite, spare=source.path, put=put) as scratch:
        if source.path is None:
            with closing(Database(scratch)) as target:
                copy(source, target)
            return
        with source.read():
            pass  # refuses a database that is missing or not ours
        with source.connect(blaming="The copy") as connection:
            locks.execute(connection, "VACUUM INTO ?", str(scratch.absolute()))


def _put_backup(source: Database, scratch: Path, path: Path) -> None:
    if path.exists():
        copy_permissions(source, path)  # before it holds anything that they protect
        path.chmod(path.stat().st_mode | stat.S_IWUSR)
    else:
        copy_permissions(source, scratch)
    try:
        overwrite(path, scratch, locks.announcer(str(path), source.note))
    except sqlite3.Error as error:
        explanation = explain_sqlite(error)
        if explanation is None:
            raise
        raise DatabaseError(f"{path} {explanation}") from None
    copy_permissions(source, path)


def copy(source: Database, target: Database) -> int:
    """Copy one snapshot of `source` into the empty `target`, in one transaction.

    Returns:
        The number of rows copied.
    """
    with source.read():
        pass  # refuses a database that is missing or not ours
    if source.path and target.path:
        _prepare_file(source.path, target.path)
    with target.write() as writing:
        if _holds_data(writing):
            raise DatabaseError(
                f"{target.name} already holds data, so it was left alone. Name an empty database."
            )
        with source.read() as reading:
            return copy_rows(reading, writing)


def _prepare_file(source: Path, target: Path) -> None:
    """See that a new `target` is no more public than `source`, and an old one is not `source`."""
    if target.exists():
        require(not target.samefile(source), f"{target} is the database. Name an empty one.")
        return
    with suppress(OSError):  # opening it will say what is wrong
        target.touch(stat.S_IMODE(source.stat().st_mode) | stat.S_IWUSR)


def copy_rows(reading: Connection, writing: Connection) -> int:
    """Insert the rows of every table into another database's, and count them."""
    total = 0
    for table in metadata.sorted_tables:
        for page in _pages(reading, table):
            writing.execute(insert(table), page)
            total += len(page)
        if "id" in table.c and writing.dialect.name == "postgresql":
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
    """Make PostgreSQL number the table's new rows from after the copied ones and any earlier."""
    sequence = func.pg_get_serial_sequence(table.name, "id")
    last_id = select(func.max(table.c.id)).scalar_subquery()
    last_given = func.pg_sequence_last_value(sequence)
    connection.execute(select(func.setval(sequence, func.greatest(last_id, last_given))))
