"""What every group of calls shares."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, Self, TypeVar

from arena.api.names import Roster
from arena.core.errors import require
from arena.core.files import replacing
from arena.core.progress import Progress, silent
from arena.core.table import ResultTable
from arena.envs.base import Environment
from arena.policy.artifact import Artifact
from arena.policy.base import Policy
from arena.policy.baselines import baseline
from arena.policy.loading import load
from arena.store import policies, tournaments
from arena.store.database import Database
from arena.store.location import default_location
from arena.store.policies import Version
from arena.store.tournaments import Tournament

T = TypeVar("T")
PathLike = str | os.PathLike[str]


class Base(ABC, Generic[T]):
    """A database, whose tables come back as `T`."""

    def __init__(
        self,
        path_or_url: PathLike | None = None,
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
    def _table(self, table: ResultTable) -> T: ...

    def _roster(self) -> Roster:
        """Only the baselines, if there is no database yet."""
        return self._stored_roster() if self._db.exists() else Roster([])

    def _stored_roster(self) -> Roster:
        """For calls that make no sense without a database."""
        with self._db.read() as connection:
            return Roster(policies.versions(connection))

    def _tournament(self, wanted: str | int | None) -> Tournament:
        with self._db.read() as connection:
            return tournaments.find(connection, wanted)

    def _artifacts(self, versions: Sequence[Version]) -> list[Artifact]:
        if all(version.id is None for version in versions):
            return [baseline(version.name) for version in versions]
        with self._db.read() as connection:
            return policies.contents(connection, versions)

    def _load(
        self, versions: Sequence[Version], env: Environment, device: str | None = None
    ) -> list[Policy]:
        return [load(artifact, env, device) for artifact in self._artifacts(versions)]

    def _player(self, version: Version, env: Environment) -> Policy:
        return self._load([version], env)[0]

    def _check_writable(self) -> None:
        """A database that cannot take a result should say so before the wait."""
        with self._db.write():
            pass

    def _check_plot(self, file: PathLike | None) -> None:
        """Called before long work, so that a slip in the name costs nothing."""
        if file is not None:
            require(
                Path(file).suffix.lower() in (".png", ".svg"),
                f"A plot is a .png or .svg file. Rename {file}.",
            )
            require(
                Path(file).parent.is_dir(),
                f"There is no folder {Path(file).parent}. Choose another place.",
            )
            from arena.reports.plots import SIGNATURE

            ours = not Path(file).is_file() or SIGNATURE.encode() in Path(file).read_bytes()
            require(ours, f"{file} exists, and is not a plot of arena's. Choose another name.")

    def _plotted(self, kind: str, table: ResultTable, file: PathLike | None) -> T:
        if file is not None:
            from arena.reports import plots

            with replacing(Path(file), overwrite=True, spare=self._db.path) as scratch:
                scratch.write_bytes(plots.drawn(kind, table, scratch.suffix[1:].lower()))
            self._note(f"Wrote {file}.")
        return self._table(table)
