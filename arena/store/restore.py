"""Replacing a database with a backup, and keeping what it held."""

import os
import sqlite3
import stat
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import delete, inspect

from arena.core.errors import DatabaseError, require
from arena.store import locks, schema, transfer
from arena.store.database import Database, explain_sqlite
from arena.store.models import metadata
from arena.store.overwrite import copy_permissions, is_unreadable, overwrite


def restore(db: Database, file: Path) -> Path | None:
    """Replace all that `db` holds with the backup in `file`, which is not changed.

    Returns:
        The SQLite file that keeps what was replaced, or `None` if there was no database.
    """
    require(file.is_file(), f"There is no file {file}. Name one that `arena backup FILE` wrote.")
    require(os.access(file, os.R_OK), f"You may not read {file}. Check its permissions.")
    if db.path and db.exists():
        require(db.path.is_file(), f"{db.name} is not a plain file. Name another with --db.")
        require(not db.path.samefile(file), f"{file} is the database itself. Name a backup of it.")
        _refuse_foreign(db)
    folder = db.path.parent if db.path else Path.cwd()
    try:
        with TemporaryDirectory(dir=folder, prefix=".arena-") as scratch_folder:
            scratch = Path(scratch_folder, "backup.db")
            _stage(file, scratch, locks.announcer(str(file), db.note))
            scratch.chmod(stat.S_IMODE(file.stat().st_mode) | stat.S_IWUSR)
            return _replace(db, scratch)
    except OSError as error:
        raise DatabaseError(
            f"{db.name} was not restored: {error.strerror}. "
            f"Check that you may write to {folder}, and that it has room."
        ) from error
    except sqlite3.Error as error:
        explanation = explain_sqlite(error)
        if explanation is None:
            raise
        raise DatabaseError(f"{db.name} {explanation}") from None


def _refuse_foreign(db: Database) -> None:
    foreign = False
    with suppress(DatabaseError), db.connect() as connection:  # a damaged file may be replaced
        locks.begin(connection, write=False)
        foreign = schema.is_foreign(connection)
    if foreign:
        raise schema.foreign_error(db.name)


def _stage(file: Path, scratch: Path, on_wait: locks.OnWait) -> None:
    """Make `scratch` a checked copy of the backup, in the current schema."""
    with closing(sqlite3.connect(file, timeout=locks.TRY_SECONDS, isolation_level=None)) as backup:
        try:
            locks.wait_to_execute(backup, on_wait, "VACUUM INTO ?", str(scratch))
        except sqlite3.DatabaseError as error:
            if is_unreadable(error) or isinstance(error, sqlite3.IntegrityError):
                raise _unusable(file, "is damaged, or is not a SQLite database") from None
            raise
    with closing(Database(scratch)) as staged:
        with staged.connect() as connection:
            if schema.is_foreign(connection) or schema.revision(connection, str(file)) is None:
                raise _unusable(file, "is not a database of arena's")
        with staged.read() as connection:
            lost_tables = set(metadata.tables) - set(inspect(connection).get_table_names())
        if lost_tables or staged.problems():
            raise _unusable(file, "is damaged")


def _unusable(file: Path, fault: str) -> DatabaseError:
    return DatabaseError(f"{file} {fault}, so nothing was restored. Name another backup.")


def _replace(db: Database, scratch: Path) -> Path | None:
    """Put the staged backup in place. Gives the file that keeps what was there."""
    if db.path and not db.exists():
        overwrite(db.path, scratch, db.on_wait)
        return None
    kept = _new_file_beside(db.path or Path("arena.db").absolute())
    try:
        if db.path:
            overwrite(db.path, scratch, db.on_wait, keep=kept)
        else:
            _replace_rows(db, scratch, kept)
    finally:
        if kept.stat().st_size == 0:
            kept.unlink()
    if not kept.exists():
        return None
    copy_permissions(db, kept)
    return kept


def _new_file_beside(path: Path) -> Path:
    """Create an empty, private file, with a name that says when `path` was replaced."""
    stem = f"{path.stem}-replaced-{datetime.now():%Y%m%d-%H%M%S}"
    kept = path.with_name(f"{stem}.db")
    number = 1
    while True:
        with suppress(FileExistsError):
            kept.touch(mode=0o600, exist_ok=False)
            return kept
        number += 1
        kept = path.with_name(f"{stem}-{number}.db")


def _replace_rows(db: Database, scratch: Path, kept: Path) -> None:
    """Restore a database on a server, in one transaction."""
    with db.write() as live:
        metadata.create_all(live)  # any table that it has lost
        with closing(Database(kept)) as keeper, keeper.connect() as keeping:
            schema.prepare(keeping, keeper.name)
            with schema.changing(keeping):  # rows may refer to those of a lost table
                transfer.copy_rows(live, keeping)
        for table in reversed(metadata.sorted_tables):
            live.execute(delete(table))
        with closing(Database(scratch)) as backup, backup.read() as reading:
            transfer.copy_rows(reading, live)
