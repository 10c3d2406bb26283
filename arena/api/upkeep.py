"""Housekeeping."""

from contextlib import closing
from pathlib import Path

from arena.api import names
from arena.api.base import Base, PathLike, T
from arena.core.errors import require
from arena.core.files import replacing
from arena.store import policies, tournaments, transfer
from arena.store.database import Database


class Upkeep(Base[T]):
    def retire(self, policy: str, *, undo: bool = False) -> None:
        """Keep a policy (every version of a bare name) out of lists and new tournaments. Its history stays."""
        roster = self._roster()
        versions = roster.select(
            policy if "@" in str(policy) or str(policy).startswith("tag:") else f"{policy}@*"
        )
        require(
            all(one.kind != "baseline" for one in versions),
            f"{policy} is built in, so it cannot be retired.",
        )
        with self._db.write() as connection:
            policies.retire(connection, versions, not undo)
        self._note(f"{'Brought back' if undo else 'Retired'} {', '.join(map(str, versions))}.")

    def trust(self, chosen: names.Specs) -> None:
        """Let this user run code entrants that were registered by another, or on another machine."""
        agents = [version for version in self._roster().select(chosen) if version.kind == "code"]
        require(agents, "None of those is code, so there is nothing to trust.")
        for version in agents:
            policies.trust(version.hash)
        self._note(f"Trusted {', '.join(map(str, agents))}.")

    def delete(self, tournament: str | int) -> None:
        """Delete a tournament, and those of its games that no other tournament includes."""
        require(tournament is not None, "Name the tournament to delete.")
        doomed = self._tournament(tournament)
        with self._db.write() as connection:
            tournaments.remove(connection, doomed)
        self._note(f"Deleted tournament {doomed}.")

    def backup(self, file: PathLike, *, overwrite: bool = False) -> None:
        """Write a consistent copy of the database, even while a tournament runs."""
        with replacing(Path(file), overwrite, spare=self._db.path) as scratch:
            transfer.backup(self._db, scratch)
        self._note(f"Copied {self._db.name} to {file}.")

    def copy(self, destination: PathLike) -> None:
        """Copy everything, in one transaction, into an empty SQLite or PostgreSQL database."""
        with closing(Database(destination)) as target:
            rows = transfer.copy(self._db, target)
        self._note(f"Copied all {rows:,} rows of {self._db.name} to {target.name}.")
