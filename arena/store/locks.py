"""Beginning transactions, and waiting for the locks that they need.

SQLite files keep their rollback journal, since a write-ahead log needs a writable, local folder and
can corrupt a file before SQLite 3.51.3. So a writer needs the file to itself, and while SQLite
waits for that it lets no new reader in. A writer therefore takes its lock before it changes
anything, in short tries between which it holds nothing.
"""

import logging
import sqlite3
import time
from collections.abc import Callable
from typing import cast

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from arena.store.models import APPLICATION_ID

OnWait = Callable[[str], None]
"""Hears what a long wait is for. An engine has one as its execution option `on_wait`."""

TRY_SECONDS = 0.1
TABLE_LOCK_SECONDS = 60
_QUIET_SECONDS = 2.0  # a shorter wait is not worth a remark
_LONGEST_PAUSE = 1.0
_READER = "another program to finish reading it, such as a SELECT whose rows are not all fetched"
_WRITER = "another program to finish writing to it"


def announcer(name: str, note: Callable[[str], None] | None) -> OnWait:
    """What tells `note`, or else the log, of a long wait for the database called `name`."""
    say = note or logging.getLogger("arena").warning
    return lambda cause: say(f"{name} is in use. Waiting for {cause}.")


def begin(connection: Connection, write: bool) -> None:
    """Begin a transaction. Writers take turns, so what one has read still holds when it writes."""
    if connection.dialect.name == "sqlite":
        _begin_sqlite(connection, write)
    elif write:
        _begin_postgres_write(connection)
    else:
        connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")


def execute(connection: Connection, statement: str, *parameters: object) -> None:
    """Run a SQLite statement that takes a lock, however long that has to wait."""
    on_wait = connection.get_execution_options()["on_wait"]
    driver = cast(sqlite3.Connection, connection.connection.driver_connection)
    if not connection.in_transaction():
        connection.begin()  # or SQLAlchemy would not pass a commit on
    try:
        wait_to_execute(driver, on_wait, statement, *parameters)
    except sqlite3.Error as error:
        raise DBAPIError(statement, parameters, error) from error


def wait_to_execute(
    connection: sqlite3.Connection, on_wait: OnWait, statement: str, *parameters: object
) -> None:
    """Try a statement until the file is free for it. Ctrl-C is heard between tries."""
    began = time.monotonic()
    announced = False
    while not _try(connection, statement, *parameters):
        waited = time.monotonic() - began
        if waited >= _QUIET_SECONDS and not announced:
            on_wait(_holder(connection))
            announced = True
        time.sleep(min(waited / 10, _LONGEST_PAUSE))


def _try(connection: sqlite3.Connection, statement: str, *parameters: object) -> bool:
    """Whether the statement ran, and did not find the file locked."""
    try:
        connection.execute(statement, parameters).fetchall()
    except sqlite3.OperationalError as error:
        if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            return False
        raise
    return True


def _holder(connection: sqlite3.Connection) -> str:
    """Who is in the way. Only a writer keeps others from reserving the file."""
    if connection.in_transaction or not _try(connection, "BEGIN IMMEDIATE"):
        return _WRITER
    connection.rollback()
    return _READER


def _begin_sqlite(connection: Connection, write: bool) -> None:
    if write:
        execute(connection, "BEGIN EXCLUSIVE")
    else:
        execute(connection, "BEGIN")
        execute(connection, "PRAGMA schema_version")  # the first read takes the lock


def _begin_postgres_write(connection: Connection) -> None:
    try:
        _take_turn(connection, _QUIET_SECONDS)
    except DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) != "55P03":  # lock_not_available
            raise
        connection.rollback()
        connection.get_execution_options()["on_wait"](_WRITER)
        _take_turn(connection, 0)


def _take_turn(connection: Connection, seconds: float) -> None:
    """Begin writing to PostgreSQL after the other writers, within `seconds` unless that is 0."""
    connection.exec_driver_sql("BEGIN ISOLATION LEVEL READ COMMITTED")
    connection.exec_driver_sql(f"SET LOCAL lock_timeout = {round(seconds * 1000)}")
    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({APPLICATION_ID})")
    connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{TABLE_LOCK_SECONDS}s'")
