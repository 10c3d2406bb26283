"""Opening a database, transactions, and plain words for what can go wrong with them."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from json import JSONDecodeError
from pathlib import Path
from typing import Any

from sqlalchemy import URL, ColumnElement, Connection, Select, create_engine, event
from sqlalchemy.exc import DataError, DBAPIError, OperationalError

from arena.core.errors import ArenaError, DatabaseError, missing_extra
from arena.store import schema
from arena.store.location import locate, shown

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


_SERVER_FAULTS = {  # by SQLSTATE, or its class
    "53100": _FAULTS["SQLITE_FULL"],
    "55P03": _FAULTS["SQLITE_BUSY"],
    "25006": "is read-only. Name one that you may write to.",
    "42501": "does not let this user do that. Have its owner grant the right.",
    "42P01": "has lost a table. Restore a backup.",
    "22": "cannot hold one of those values. Check the names and numbers.",
}


class Database:
    """A SQLite file or a PostgreSQL database, untouched until the first transaction.

    Writing creates a missing file; reading does so only if `create`.
    """

    def __init__(self, location: str | os.PathLike[str], create: bool = True) -> None:
        self._create, self._ready = create, False
        place = locate(os.fspath(location))
        # A process holds one lock on a file, so readers that kept overlapping would shut out other processes' writes.
        self._reader = threading.RLock() if isinstance(place, Path) else nullcontext()
        if isinstance(place, Path):
            self.path: Path | None = place
            self.name, url = str(place), URL.create("sqlite", database=str(place.absolute()))
            self._engine = create_engine(
                url, connect_args={"timeout": _WAIT_SECONDS}, max_overflow=-1
            )
            event.listen(self._engine, "connect", _configure)
            return
        self.path, self.name = None, shown(os.fspath(location))
        try:
            settings = {
                "connect_timeout": place.query.get("connect_timeout", 10),
                "client_encoding": "utf8",
            }
            self._engine = create_engine(
                place,
                connect_args=settings,
                isolation_level="AUTOCOMMIT",
                pool_pre_ping=True,
                pool_timeout=_WAIT_SECONDS,
            )
        except ImportError:
            raise missing_extra("PostgreSQL", "postgres") from None

    def exists(self) -> bool:
        return self.path is None or self.path.exists()

    def close(self) -> None:
        self._engine.dispose()

    def faults(self) -> list[str]:
        """What SQLite's own checks find."""
        if self.path is None:
            return []
        with self.read() as connection:
            found = connection.exec_driver_sql("PRAGMA integrity_check").scalars().all()
            orphans = connection.exec_driver_sql("PRAGMA foreign_key_check").all()
        lost = [
            f"row {row} of {table} refers to a missing row of {parent}"
            for table, row, parent, _ in orphans
        ]
        return [fault for fault in found if fault != "ok"] + lost

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A consistent snapshot. It holds up writers, so never print or wait inside one."""
        if not (self._ready or self._create or self.exists()):
            raise DatabaseError(
                f"There is no database at {self.name}. Name yours with --db, or try `arena demo`."
            )
        with self._reader, self._transaction(write=False) as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """All or nothing."""
        with self._transaction(write=True) as connection:
            yield connection

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Connection]:
        with self.connect() as connection:
            if not self._ready:
                schema.prepare(connection, self.name)
                self._ready = True
            schema.begin(connection, write)
            yield connection
            connection.commit()

    @contextmanager
    def connect(self, blaming: str = "") -> Iterator[Connection]:
        """A connection outside any transaction."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            if (fault := _fault(error) if self.path else _server_fault(error)) is None:
                raise
            raise DatabaseError(f"{blaming or self.name} {fault}") from None
        except UnicodeEncodeError as error:
            raise ArenaError(f"{error.object!r} is not valid text. Type it again.") from error
        except ValueError as error:
            if not (isinstance(error, JSONDecodeError) or "isoformat" in str(error)):
                raise
            raise DatabaseError(f"{self.name} {_FAULTS['SQLITE_CORRUPT']}") from error


def _fault(error: DBAPIError) -> str | None:
    garbled = str(error.orig).startswith(("Could not decode", "no such table", "no such column"))
    code = "_".join(getattr(error.orig, "sqlite_errorname", "").split("_")[:2])
    return _FAULTS.get("SQLITE_CORRUPT" if garbled else code)


def _server_fault(error: DBAPIError) -> str | None:
    state = getattr(error.orig, "sqlstate", None) or ("22" if isinstance(error, DataError) else "")
    if known := _SERVER_FAULTS.get(state) or _SERVER_FAULTS.get(state[:2]):
        return known
    cause = (
        str(error.orig).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
    )
    reached = state and not isinstance(error, OperationalError)
    return (
        None
        if reached
        else f"cannot be reached ({cause}). Check the URL, and that the server runs."
    )


def among(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    column: ColumnElement[Any],
    values: Sequence[object],
) -> Iterator[Any]:
    """The rows of `query` whose `column` is among any number of `values`."""
    for start in range(0, len(values), _PARAMETERS):
        yield from connection.execute(query.where(column.in_(values[start : start + _PARAMETERS])))


def _configure(connection: Any, _record: object) -> None:
    connection.isolation_level = (
        None  # the driver would begin transactions late, and not at all for DDL
    )
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute(
        "PRAGMA page_size = 32768"
    )  # for a new file: five blocks of tic-tac-toe fill a page
    connection.execute(
        "PRAGMA cache_size = -32768"
    )  # in KiB: enough for a commit's pages and their indexes
