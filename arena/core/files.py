"""Writing a file whole or not at all, and reading small ones."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from arena.core.errors import ArenaError, require


@contextmanager
def replacing(
    path: Path,
    overwrite: bool,
    spare: Path | None,
    put: Callable[[Path, Path], None] = os.replace,
) -> Iterator[Path]:
    """Give a scratch path, which becomes `path` once the block ends without an error.

    Args:
        path: The file to write.
        overwrite: Whether an existing file may be replaced.
        spare: A SQLite database, which is never replaced. Nor are its journals.
        put: Moves the finished scratch file to `path`.
    """
    if spare and path.resolve() in journals_of(spare):
        raise ArenaError(f"SQLite uses the name {path} for itself. Choose another.")
    try:
        if os.path.lexists(path):
            _require_replaceable(path, overwrite, spare)
        with TemporaryDirectory(dir=path.parent, prefix=".arena-") as folder:
            scratch = Path(folder, path.name)
            yield scratch
            put(scratch, path)
    except OSError as error:
        raise ArenaError(
            f"{path} could not be written: {error.strerror}. Choose another place."
        ) from error


def journals_of(database: Path) -> list[Path]:
    """The files that SQLite may keep beside a database."""
    return [Path(f"{database.resolve()}-{suffix}") for suffix in ("journal", "wal", "shm")]


def _require_replaceable(path: Path, overwrite: bool, spare: Path | None) -> None:
    require(path.is_file(), f"{path} is not a plain file. Choose another name.")
    if spare and spare.exists() and path.samefile(spare):
        raise ArenaError(f"{path} is the database. Choose another name.")
    require(overwrite, f"{path} exists. Choose another name, or replace it with --overwrite.")


def settings_folder() -> Path:
    """Where this user's tokens and marks of trust are kept."""
    return Path(click.get_app_dir("arena"))


def small_text(path: Path, limit: int = 10_000_000) -> str:
    """The text of a UTF-8 file, which may have up to `limit` characters."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except (OSError, ValueError) as error:
        raise ArenaError(
            f"{str(path)[:80]} is not a readable file of UTF-8 text. Check its name, or save it so."
        ) from error
    require(
        len(text) <= limit,
        f"{path} has over {limit:,} characters, which is the limit. Name a smaller file.",
    )
    return text
