"""Writing one SQLite database over another.

Renaming a file into place would leave the old one's journal to be rolled back onto it, and other
processes writing to a file that is gone. So the pages go through SQLite, in one transaction.
"""

import shutil
import sqlite3
import stat
import time
from contextlib import closing, suppress
from pathlib import Path

from arena.core.files import journals_of
from arena.store import locks
from arena.store.database import Database


def overwrite(target: Path, scratch: Path, on_wait: locks.OnWait, keep: Path | None = None) -> None:
    """Give `target` the content of `scratch`.

    Args:
        target: The file to write. It may be missing, damaged, in use or beside a journal.
        scratch: A sound database that nobody else uses. It is used up.
        on_wait: Hears what a long wait is for.
        keep: An empty file that takes what `target` held.
    """
    if not target.exists():
        _remove_journals(target)
        scratch.replace(target.resolve())
        return
    try:
        _overwrite_database(target, scratch, on_wait, keep)
    except sqlite3.DatabaseError as error:
        if not is_unreadable(error):
            raise
        if keep:
            _copy_bytes(target, keep)
        _empty(target, on_wait)
        _overwrite_database(target, scratch, on_wait, keep=None)


def is_unreadable(error: sqlite3.Error) -> bool:
    """Whether SQLite could make no sense of a file."""
    code = getattr(error, "sqlite_errorname", "")
    bad_header = "unsupported file format" in str(error)
    return bad_header or code.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT"))


def copy_permissions(source: Database, path: Path) -> None:
    """Give `path` the permissions of the database's file, if it has one."""
    if source.path and source.path.exists():
        path.chmod(stat.S_IMODE(source.path.stat().st_mode))


def _connect(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(path, timeout=locks.TRY_SECONDS, isolation_level=None))


def _overwrite_database(
    target: Path, scratch: Path, on_wait: locks.OnWait, keep: Path | None
) -> None:
    with _connect(target) as old, _connect(scratch) as new:
        locks.wait_to_execute(old, on_wait, "BEGIN EXCLUSIVE")  # also settles a leftover journal
        if _pragma(old, "journal_mode") == "wal":
            # A file in this mode cannot change the size of its pages.
            new.execute(f"PRAGMA page_size = {_pragma(old, 'page_size')}")
            new.execute("VACUUM")
        else:
            old.execute("PRAGMA locking_mode = EXCLUSIVE")  # the lock lasts until `old` closes
        _carry_numbering(old, new)
        old.execute("COMMIT")
        if keep:
            with _connect(keep) as kept:
                old.backup(kept)
        new.backup(old)


def _pragma(connection: sqlite3.Connection, name: str) -> object:
    return connection.execute(f"PRAGMA {name}").fetchone()[0]


def _carry_numbering(old: sqlite3.Connection, new: sqlite3.Connection) -> None:
    """Give out no tournament's or match's number twice: a running command may still hold it."""
    last_ids = []
    with suppress(sqlite3.DatabaseError):  # the old file may be damaged, or not arena's
        last_ids = old.execute(
            "SELECT name, seq FROM sqlite_sequence WHERE name IN ('tournaments', 'matches')"
        ).fetchall()
    own_last_ids = dict(new.execute("SELECT name, seq FROM sqlite_sequence"))
    for table, last_id in last_ids:
        if isinstance(last_id, int) and last_id > own_last_ids.get(table, 0):
            new.execute("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
            new.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, last_id))


def _copy_bytes(source: Path, copy: Path) -> None:
    shutil.copyfile(source, copy)
    for journal, copied in zip(journals_of(source), journals_of(copy), strict=True):
        if journal.exists():
            shutil.copy(journal, copied)


def _empty(path: Path, on_wait: locks.OnWait) -> None:
    """Turn a file that SQLite cannot open into an empty database, for those who have it open."""
    _remove_journals(path)
    path.write_bytes(b"")
    with _connect(path) as connection:
        # They read the schema again only if its version is not the one that they know.
        unused_version = int(time.time()) % 2**30
        locks.wait_to_execute(connection, on_wait, f"PRAGMA schema_version = {unused_version}")


def _remove_journals(path: Path) -> None:
    for journal in journals_of(path):
        journal.unlink(missing_ok=True)
