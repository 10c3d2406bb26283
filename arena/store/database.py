"""Opening a database, transactions, and plain words for what can go wrong with them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from json import JSONDecodeError
from pathlib import Path
from typing import Any

from sqlalchemy import URL, ColumnElement, Connection, Select, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from arena.core.errors import ArenaError, DatabaseError
from arena.store import schema

_WAIT_SECONDS = 60
_PARAMETERS = 900  # SQLite before 3.32 takes 999 in one statement

_FULL = "could not be written: the disk is full or failing. All that was stored before is safe. Free some space"
_FAULTS = {
    "SQLITE_FULL": _FULL + " and try again.",
    "SQLITE_IOERR": _FULL + " and try again.",
    "SQLITE_READONLY": "is read-only. Make the file and its folder writable, or name a copy with --db.",
    "SQLITE_CANTOPEN": "cannot be opened. Check that it is a file in a folder that exists and that you may write to.",
    "SQLITE_NOTADB": "is not a SQLite database, or its header is damaged. Name another file with --db.",
    "SQLITE_CORRUPT": "is damaged. Restore a backup, or salvage it with the sqlite3 shell's .recover command.",
    "SQLITE_BUSY": f"stayed locked for {_WAIT_SECONDS} seconds. Close the program that holds it and try again.",
}


class Database:
    """A SQLite file, untouched until the first transaction. Writing creates it; reading does so only if `create`."""

    def __init__(self, location: str | os.PathLike[str], create: bool = True) -> None:
        self.path, self._create, self._ready = _path(os.fspath(location)), create, False
        url = URL.create("sqlite", database=str(self.path.absolute()))
        self._engine = create_engine(url, connect_args={"timeout": _WAIT_SECONDS}, max_overflow=-1)
        event.listen(self._engine, "connect", _configure)

    def exists(self) -> bool:
        return self.path.exists()

    def close(self) -> None:
        self._engine.dispose()

    def faults(self) -> list[str]:
        """What SQLite's own checks find."""
        with self.read() as connection:
            found = connection.exec_driver_sql("PRAGMA integrity_check").scalars().all()
            orphans = connection.exec_driver_sql("PRAGMA foreign_key_check").all()
        lost = [f"row {row} of {table} refers to a missing row of {parent}" for table, row, parent, _ in orphans]
        return [fault for fault in found if fault != "ok"] + lost

    def copy_to(self, path: Path) -> None:
        with self.read():
            pass  # refuses a database that is missing or not ours
        with self.connect(blaming="The copy") as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(path.absolute()),))

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A consistent snapshot. It holds up writers, so never print or wait inside one."""
        if not (self._ready or self._create or self.exists()):
            raise DatabaseError(f"There is no database at {self.path}. Name yours with --db, or try `arena demo`.")
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """All or nothing. It takes the write lock at once, since a lock upgraded later would not wait its turn."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self.connect() as connection:
            if not self._ready:
                schema.prepare(connection, str(self.path))
                self._ready = True
            connection.exec_driver_sql(begin)
            yield connection
            connection.commit()

    @contextmanager
    def connect(self, blaming: str = "") -> Iterator[Connection]:
        """A connection outside any transaction."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            code = "_".join(getattr(error.orig, "sqlite_errorname", "").split("_")[:2])
            if str(error.orig).startswith(("Could not decode", "no such table", "no such column")):
                code = "SQLITE_CORRUPT"
            if code not in _FAULTS:
                raise
            raise DatabaseError(f"{blaming or self.path} {_FAULTS[code]}") from error
        except UnicodeEncodeError as error:
            raise ArenaError(f"{error.object!r} is not valid text. Type it again.") from error
        except ValueError as error:
            if not (isinstance(error, JSONDecodeError) or "isoformat" in str(error)):
                raise
            raise DatabaseError(f"{self.path} {_FAULTS['SQLITE_CORRUPT']}") from error


def default_location() -> str:
    return os.environ.get("ARENA_DB") or "arena.db"


def among(
    connection: Connection, query: Select[*tuple[Any, ...]], column: ColumnElement[Any], values: Sequence[object]
) -> Iterator[Any]:
    """The rows of `query` whose `column` is among any number of `values`."""
    for start in range(0, len(values), _PARAMETERS):
        yield from connection.execute(query.where(column.in_(values[start : start + _PARAMETERS])))


def _configure(connection: Any, _record: object) -> None:
    connection.isolation_level = None  # the driver would begin transactions late, and not at all for DDL
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA page_size = 32768")  # for a new file: five blocks of tic-tac-toe fill a page
    connection.execute("PRAGMA cache_size = -32768")  # in KiB: enough for a commit's pages and their indexes


def _path(location: str) -> Path:
    if "://" in location:
        try:
            url = make_url(location)
        except (ArgumentError, ValueError):
            raise DatabaseError("That database URL is malformed. Give a path, or sqlite:///PATH.") from None
        if url.get_backend_name() != "sqlite":
            raise DatabaseError(f"arena stores in SQLite, not {url.get_backend_name()}. Give a path to --db.")
        location = url.database or ""
    if location in ("", ":memory:"):
        raise DatabaseError("The database must be a file, so that nothing is lost. Give a path to --db.")
    return Path(location).expanduser()
