"""Opening a database, transactions, and plain words for what can go wrong with them."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from json import JSONDecodeError
from pathlib import Path
from typing import Any

from sqlalchemy import URL, ColumnElement, Connection, Engine, Select, create_engine, event
from sqlalchemy.exc import DataError, DBAPIError, OperationalError

from arena.core.errors import ArenaError, DatabaseError, missing_extra
from arena.store import forks, locks, schema
from arena.store.location import locate, shown

_POOL_SECONDS = 60
_PARAMETERS = 900  # SQLite before 3.32 takes 999 in one statement

_FULL = (
    "could not be written: the disk is full or failing. All that was stored before is safe. "
    "Free some space and try again."
)
_LOCKED = (
    f"had a table locked for {locks.TABLE_LOCK_SECONDS} seconds. "
    "Close the program that holds it and try again."
)
_DAMAGED = (
    "is damaged. Restore a backup with `arena restore FILE`, or salvage it with the sqlite3 "
    "shell's .recover command."
)

# Each explanation follows the database's name.
_SQLITE_ERRORS = {
    "SQLITE_FULL": _FULL,
    "SQLITE_IOERR": _FULL,
    "SQLITE_BUSY": "is locked. Close the program that holds it and try again.",
    "SQLITE_CORRUPT": _DAMAGED,
    "SQLITE_READONLY": (
        "is read-only. Make the file and its folder writable, or name a copy with --db."
    ),
    "SQLITE_CANTOPEN": (
        "cannot be opened. Check that it is a file in a folder that exists and that you may "
        "write to."
    ),
    "SQLITE_NOTADB": (
        "is not a SQLite database, or its header is damaged. Name another file with --db, or "
        "restore a backup with `arena restore FILE`."
    ),
}
_POSTGRES_ERRORS = {  # by SQLSTATE, or its class
    "53100": _FULL,
    "55P03": _LOCKED,
    "25006": "is read-only. Name one that you may write to.",
    "42501": "does not let this user do that. Have its owner grant the right.",
    "42P01": "has lost a table. Restore a backup with `arena restore FILE`.",
    "22": "cannot hold one of those values. Check the names and numbers.",
}


class Database:
    """A SQLite file or a PostgreSQL database, untouched until the first transaction.

    Args:
        location: A path or a URL.
        create: Whether reading creates a missing file. Writing always does.
        note: Hears what a long wait is for. Without it, that is logged as a warning.

    Attributes:
        path: The SQLite file's absolute path, or `None` for PostgreSQL.
        name: What messages call it, which holds no password.
        on_wait: Says that a wait for it is long, and what for.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        create: bool = True,
        note: Callable[[str], None] | None = None,
    ) -> None:
        self.note = note
        self._create = create
        self._ready = False  # whether its schema is known to be current
        self.path: Path | None
        # A process holds one lock on a SQLite file, so readers that kept overlapping would shut out
        # other processes' writes.
        self._read_lock = threading.RLock()
        self._writing: dict[int, Connection] = {}  # by thread
        place = locate(os.fspath(location))
        self.name = str(place) if isinstance(place, Path) else shown(os.fspath(location))
        self.on_wait = locks.announcer(self.name, note)
        if isinstance(place, Path):
            self.path = place.absolute()
            self._engine = _sqlite_engine(self.path, self.on_wait)
        else:
            self.path = None
            self._engine = _postgres_engine(place)
        self._engine.update_execution_options(on_wait=self.on_wait)
        forks.reconnect_in_children(self._engine)

    def exists(self) -> bool:
        """Whether its file is there. A database on a server is taken to be."""
        return self.path is None or self.path.exists()

    def close(self) -> None:
        """Close its connections."""
        self._engine.dispose()

    def problems(self) -> list[str]:
        """The problems that SQLite's own checks find."""
        if self.path is None:
            return []
        with self.read() as connection:
            findings = connection.exec_driver_sql("PRAGMA integrity_check").scalars().all()
            orphans = connection.exec_driver_sql("PRAGMA foreign_key_check").all()
        problems = [finding for finding in findings if finding != "ok"]
        for table, row, parent, _ in orphans:
            problems.append(f"row {row} of {table} refers to a missing row of {parent}")
        return problems

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A consistent snapshot. It holds up writers, so never print or wait inside one."""
        if not (self._ready or self._create or self.exists()):
            raise DatabaseError(
                f"There is no database at {self.name}. Name yours with --db, or try `arena demo`."
            )
        thread = threading.get_ident()
        if self.path is None:
            with self._transaction(write=False) as connection:
                yield connection
        elif thread in self._writing:  # another connection would wait for this thread's own lock
            yield self._writing[thread]
        else:
            with forks.postponed(), self._read_lock, self._transaction(write=False) as connection:
                yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, which is committed if the block ends without an error.

        It waits its turn for as long as that takes, so never begin one inside another transaction.
        """
        thread = threading.get_ident()
        with self._transaction(write=True) as connection:
            self._writing[thread] = connection
            try:
                yield connection
            finally:
                del self._writing[thread]

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Connection]:
        with self.connect() as connection:
            if not self._ready:
                schema.prepare(connection, self.name)
                self._ready = True
            locks.begin(connection, write)
            yield connection
            connection.commit()

    @contextmanager
    def connect(self, blaming: str = "") -> Iterator[Connection]:
        """A connection outside any transaction. Errors that a user can put right are explained.

        Args:
            blaming: What an error names as its subject, in place of this database.
        """
        no_forks = forks.postponed() if self.path else nullcontext()
        try:
            with no_forks, self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            explanation = explain_sqlite(error.orig) if self.path else _explain_postgres(error)
            if explanation is None:
                raise
            raise DatabaseError(f"{blaming or self.name} {explanation}") from None
        except UnicodeEncodeError as error:
            raise ArenaError(f"{error.object!r} is not valid text. Type it again.") from error
        except ValueError as error:
            garbled_value = isinstance(error, JSONDecodeError) or "isoformat" in str(error)
            if not garbled_value:
                raise
            raise DatabaseError(f"{self.name} {_DAMAGED}") from error


def among(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    column: ColumnElement[Any],
    values: Sequence[object],
) -> Iterator[Any]:
    """The rows of `query` whose `column` is among any number of `values`."""
    for start in range(0, len(values), _PARAMETERS):
        some = values[start : start + _PARAMETERS]
        yield from connection.execute(query.where(column.in_(some)))


def _sqlite_engine(path: Path, on_wait: locks.OnWait) -> Engine:
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(url, connect_args={"timeout": locks.TRY_SECONDS}, max_overflow=-1)
    event.listen(engine, "connect", partial(_configure_sqlite, on_wait))
    return engine


def _configure_sqlite(
    on_wait: locks.OnWait, connection: sqlite3.Connection, _record: object
) -> None:
    # The driver would begin transactions late, and not at all for DDL.
    connection.isolation_level = None
    connection.execute("PRAGMA foreign_keys = ON")
    # For a new file: five blocks of tic-tac-toe fill a page.
    connection.execute("PRAGMA page_size = 32768")
    # In KiB: enough for a commit's pages and their indexes.
    locks.wait_to_execute(connection, on_wait, "PRAGMA cache_size = -32768")


def _postgres_engine(url: URL) -> Engine:
    settings = {"connect_timeout": url.query.get("connect_timeout", 10), "client_encoding": "utf8"}
    try:
        return create_engine(
            url,
            connect_args=settings,
            isolation_level="AUTOCOMMIT",
            pool_pre_ping=True,
            pool_timeout=_POOL_SECONDS,
        )
    except ImportError:
        raise missing_extra("PostgreSQL", "postgres") from None


def explain_sqlite(error: BaseException | None) -> str | None:
    """The cause and the next step, or `None` if the error is a bug."""
    if str(error).startswith(("Could not decode", "no such table", "no such column")):
        return _DAMAGED
    extended_code = getattr(error, "sqlite_errorname", "")  # such as SQLITE_IOERR_WRITE
    code = "_".join(extended_code.split("_")[:2])
    return _SQLITE_ERRORS.get(code)


def _explain_postgres(error: DBAPIError) -> str | None:
    """The cause and the next step, or `None` if the error is a bug."""
    state = getattr(error.orig, "sqlstate", None) or ""
    if not state and isinstance(error, DataError):  # the driver itself refused a value
        state = "22"
    explanation = _POSTGRES_ERRORS.get(state) or _POSTGRES_ERRORS.get(state[:2])
    if explanation:
        return explanation
    if state and not isinstance(error, OperationalError):
        return None
    first_line = str(error.orig).partition("\n")[0]
    cause = first_line.rpartition("failed: ")[2].removeprefix("FATAL:").strip()
    return f"cannot be reached ({cause}). Check the URL, and that the server runs."
