"""Adding, listing and exporting policies."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from arena.api import names
from arena.api.base import Base, PathLike, T
from arena.core.errors import PolicyFileError, require
from arena.core.files import replacing
from arena.envs.registry import make
from arena.policy.artifact import Artifact
from arena.reports.listings import policy_list
from arena.reports.registration import first_look
from arena.store import policies
from arena.store.policies import Version


class Registry(Base[T]):
    def register(
        self,
        name: str,
        source: Any,
        second: PathLike | None = None,
        *,
        env: str | None = None,
        description: str = "",
        tags: Sequence[str] = (),
        layout: PathLike | None = None,
        encoder: Callable[[Any], Any] | None = None,
        dry_run: bool = False,
        **options: Any,
    ) -> Version:
        """Import, check and store a policy. The version's `details` say how it was read and how it plays.

        `source` is a file (with a `second` for the second seat), a dict, an array, a `torch.nn.Module` or a function.
        `options` are the layout options of `arena register`, and take precedence over the TOML file `layout`.
        With `dry_run` nothing is stored, and the version's number is 0.
        """
        from arena.importers.layout import Layout, command_line
        from arena.importers.request import Request

        tags = names.check_policy(name, description, tags)
        told = Layout.of(options).over(Layout.from_toml(Path(layout)) if layout else Layout())
        earlier = self._roster().names.get(name, [])[-1:]
        env = names.environment(env).spec if env else next((version.env for version in earlier), None)
        request = Request(env, told, earlier[0].details if earlier else {})
        if isinstance(source, str | os.PathLike):
            from arena.importers.sandbox import read

            paths = [Path(file) for file in (source, second) if file is not None]
            imported, origin = read(paths, request), " and ".join(path.name for path in paths)
        else:
            from arena.importers.live import from_object

            require(second is None, "A second file goes with a first. In Python, pass {'first': ..., 'second': ...}.")
            imported, origin = from_object(source, encoder, request), "Python"
        if reused := imported.reused.options():
            self._note(f"The file has the shape of {earlier[0]}, so its layout is reused: {command_line(reused)}")
        artifact = imported.artifact
        details = {
            **{"source": imported.source, "shape": imported.shape},
            **{"layout": imported.layout.options(), "told": imported.told.options()},
            "first_look": first_look(artifact, make(str(artifact.env))),
        }
        origin = "".join(letter if letter.isprintable() else "?" for letter in origin)
        if dry_run:
            return Version(
                name, 0, artifact.hash, artifact.kind, artifact.env, artifact.settings, origin=origin, details=details
            )
        return replace(self._add(name, artifact, origin, details, description, tags), details=details)

    def policies(self, name: str | None = None, *, retired: bool = False) -> T:
        """The newest version of each policy, or all versions of a name, or what a tag or pattern matches."""
        with self._db.read() as connection:
            roster = names.Roster(policies.versions(connection))
        if name is not None:
            return self._table(policy_list(roster.names.get(name) or roster.select(name)))
        newest = (roster.one(key) for key in roster.names)
        return self._table(policy_list(one for one in newest if one.kind != "baseline" and retired >= one.retired))

    def export(self, policy: str, file: PathLike, *, overwrite: bool = False) -> Version:
        """Write a policy to a file that registers again to the same hash: CSV if the name says so, else .npz."""
        from arena.importers import export, read
        from arena.importers.layout import Layout
        from arena.importers.request import Request

        version = self._roster().one(policy)
        require(version.kind != "baseline", f"{policy} is built in, so there is nothing to export.")
        [artifact] = self._artifacts([version])
        if Path(file).suffix.lower() != ".csv":
            data = export.as_npz(artifact)
        else:
            data = export.as_csv(artifact, with_layout=True)
            with suppress(PolicyFileError):  # the layout is left out if the rows say it all
                plain = export.as_csv(artifact, with_layout=False)
                data = (
                    plain if read.from_files([plain], Request(None, Layout())).artifact.hash == version.hash else data
                )
        with replacing(Path(file), overwrite, spare=self._db.path) as scratch:
            scratch.write_bytes(data)
        return version

    def _add(
        self,
        name: str,
        artifact: Artifact,
        origin: str,
        details: Mapping[str, Any],
        description: str,
        tags: Sequence[str],
        curves: bytes | None = None,
        quiet: bool = False,
    ) -> Version:
        with self._db.write() as connection:
            version, new = policies.add(connection, name, artifact, origin, details, description, tags)
            if curves:
                policies.add_curves(connection, version, curves)
        if quiet:
            return version
        remark = f"Registered {version}." if new else f"{version} already holds this policy."
        if (newest := self._roster().one(name)) != version:
            remark += f" Name it so: {name} alone means {newest}."
        self._note(
            remark + (f" It is retired; `arena retire --undo {version}` brings it back." if version.retired else "")
        )
        return version
