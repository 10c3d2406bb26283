"""Adding, listing and exporting policies."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from arena.api import names
from arena.api.base import Base, PathLike, T
from arena.core.errors import require
from arena.core.files import replacing
from arena.policy.artifact import Artifact
from arena.reports.listings import policy_list
from arena.store import policies
from arena.store.policies import Version


class Registry(Base[T]):
    def register(
        self,
        name: str,
        file: PathLike,
        *,
        env: str | None = None,
        description: str = "",
        tags: Sequence[str] = (),
        **layout: Any,
    ) -> Version:
        """Import, check and store a policy. `layout` takes the layout options of `arena register`."""
        from arena.importers.layout import Layout
        from arena.importers.read import read

        names.check_policy(name, description, tags)
        artifact = read(Path(file), names.environment(env), Layout.of(layout))
        return self._add(name, artifact, Path(file).name, {"layout": layout}, description, tags)

    def policies(self, name: str | None = None, *, retired: bool = False) -> T:
        """The newest version of each policy, or all versions of a name, or what a tag or pattern matches."""
        with self._db.read() as connection:
            roster = names.Roster(policies.versions(connection))
        if name is not None:
            return self._table(policy_list(roster.names.get(name) or roster.select(name)))
        newest = (roster.one(key) for key in roster.names)
        return self._table(policy_list(one for one in newest if one.kind != "baseline" and retired >= one.retired))

    def export(self, policy: str, file: PathLike, *, overwrite: bool = False) -> Version:
        """Write a policy to a file that registers again to the same hash."""
        from arena.importers.export import as_npz

        version = self._roster().one(policy)
        require(version.kind != "baseline", f"{policy} is built in, so there is nothing to export.")
        [artifact] = self._artifacts([version])
        with replacing(Path(file), overwrite, spare=self._db.path) as scratch:
            scratch.write_bytes(as_npz(artifact))
        return version

    def _add(
        self,
        name: str,
        artifact: Artifact,
        origin: str,
        details: Mapping[str, Any],
        description: str,
        tags: Sequence[str],
    ) -> Version:
        tags = [tags] if isinstance(tags, str) else tags
        with self._db.write() as connection:
            version, new = policies.add(connection, name, artifact, origin, details, description, tags)
            newest = policies.newest(connection, name)
        if new:
            self._note(f"Registered {version}.")
        elif newest == version.version:
            self._note(f"{version} already holds this policy.")
        else:
            self._note(f"{version} already holds this policy. Name it so: {name} alone means {name}@{newest}.")
        return version
