"""What every group of calls shares."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, Self, TypeVar

from arena.api.names import Roster
from arena.core.progress import Progress, silent
from arena.core.table import Table
from arena.store import policies, tournaments
from arena.store.database import Database, default_location
from arena.store.tournaments import Tournament

T = TypeVar("T")


class Base(ABC, Generic[T]):
    """A database, whose tables come back as `T`."""

    def __init__(
        self,
        path_or_url: str | os.PathLike[str] | None = None,
        *,
        create: bool = True,
        progress: Progress = silent,
        note: Callable[[str], None] = lambda _: None,
    ) -> None:
        """Open `path_or_url`, else $ARENA_DB, else ./arena.db. Without `create`, only a write makes a missing file.

        `progress` hears how long work is going, and `note` hears remarks that are not part of a result.
        """
        self._db = Database(default_location() if path_or_url is None else path_or_url, create)
        self._progress, self._note = progress, note

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def _table(self, table: Table) -> T: ...

    def _roster(self) -> Roster:
        if not self._db.exists():
            return Roster([])
        with self._db.read() as connection:
            return Roster(policies.versions(connection))

    def _tournament(self, wanted: str | int | None) -> Tournament:
        with self._db.read() as connection:
            return tournaments.find(connection, wanted)
