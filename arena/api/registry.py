"""Adding, listing and exporting policies."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from arena.api import names
from arena.api.base import Base, PathLike, T
from arena.core.errors import PolicyFileError, require
from arena.core.files import replacing
from arena.core.parallel import in_order
from arena.envs.registry import DEFAULT, make
from arena.policy.artifact import Artifact
from arena.reports.listings import policy_list
from arena.reports.registration import first_look
from arena.store import policies
from arena.store.policies import Version

if TYPE_CHECKING:
    from arena.importers.request import Request


class Draft(NamedTuple):
    artifact: Artifact
    origin: str
    details: Mapping[str, Any]
    remarks: Sequence[str]


def read_draft(
    sources: Sequence[Any],
    request: "Request",
    earlier: Sequence[Version] | None,
    encoder: Callable[[Any], Any] | None = None,
) -> Draft:
    """The last of the `earlier` versions lends its environment, and its layout to a file of the same shape."""
    from arena.importers.intake import from_files
    from arena.importers.layout import command_line
    from arena.importers.request import Upload

    if earlier:
        request = replace(request, env=request.env or earlier[-1].env, earlier=earlier[-1].details)
    if isinstance(sources[0], str | os.PathLike | Upload):
        files = [file if isinstance(file, Upload) else Path(file) for file in sources]
        origin = "".join(
            letter if letter.isprintable() else "?"
            for letter in " and ".join(f.name for f in files)
        )
        try:
            imported = from_files(files, request)
        except PolicyFileError as error:
            error.args = (f"Cannot register {origin or sources[0]}: {error.message}",)
            raise
    else:
        from arena.importers.live import from_object

        require(
            len(sources) == 1,
            "A second file goes with a first. In Python, pass {'first': ..., 'second': ...}.",
        )
        imported, origin = from_object(sources[0], encoder, request), "Python"
    artifact, remarks = imported.artifact, list(imported.remarks)
    if earlier and (reused := imported.reused.options()):
        remarks.append(
            f"The file has the shape of {earlier[-1]}, so its layout is reused: {command_line(reused)}"
        )
    details = {
        "source": imported.source,
        "shape": imported.shape,
        "layout": imported.layout.options(),
        "told": imported.told.options(),
        "first_look": first_look(artifact, make(str(artifact.env))),
    }
    return Draft(artifact, origin, details, remarks)


class Registry(Base[T]):
    def register(
        self,
        name: str,
        source: Any,
        second: Any = None,
        *,
        env: str | None = None,
        description: str = "",
        tags: Sequence[str] = (),
        layout: PathLike | None = None,
        encoder: Callable[[Any], Any] | None = None,
        trust_code: bool = False,
        dry_run: bool = False,
        **options: Any,
    ) -> Version:
        """Import, check and store a policy. The version's `details` say how it was read and how it plays.

        `source` is a file (with a `second` for the second seat), a dict, an array, a `torch.nn.Module` or a function.
        A folder of checkpoints gives a version for each, in the order of the numbers in their names.
        `options` are the layout options of `arena register`, and take precedence over the TOML file `layout`.
        With `trust_code` it may be an agent's code. With `dry_run` nothing is stored, and the version's number is 0.
        """
        from arena.importers.checkpoints import checkpoints
        from arena.importers.code import is_code
        from arena.importers.layout import Layout
        from arena.importers.request import Request

        tags = names.check_policy(name, description, tags)
        request = Request(
            env and names.environment(env).spec,
            Layout.given(options, layout),
            trust_code=trust_code,
        )
        earlier = self._roster().names.get(name)

        def read_checkpoint(file: Path) -> Draft:
            draft = read_draft([file], request, earlier)
            return draft._replace(details={**draft.details, "step": steps[file]})

        folder = second is None and isinstance(source, str | os.PathLike) and Path(source).is_dir()
        if folder and not is_code(Path(source)):
            steps, left_out = checkpoints(Path(source))
            drafts = list(in_order(read_checkpoint, steps))
            others = (
                f" Left out: {', '.join(left_out[:5])}{' and more' * (len(left_out) > 5)}."
                * bool(left_out)
            )
            self._note(
                f"Took {len(steps)} files, from step {min(steps.values()):,} to {max(steps.values()):,}.{others}"
            )
        else:
            drafts = [
                read_draft(
                    [source] if second is None else [source, second], request, earlier, encoder
                )
            ]
        for remark in dict.fromkeys(remark for draft in drafts for remark in draft.remarks):
            self._note(remark)
        artifact, origin, details, _ = drafts[-1]
        if dry_run:
            content = artifact.hash, artifact.kind, artifact.env, artifact.settings
            return Version(name, 0, *content, origin=origin, details=details)
        return replace(self._add(name, drafts, description, tags), details=details)

    def policies(self, name: str | None = None, *, retired: bool = False) -> T:
        """The newest version of each policy, or all versions of a name, or what a tag or pattern matches."""
        roster = self._stored_roster()
        if name is not None:
            return self._table(policy_list(roster.names.get(name) or roster.select(name)))
        newest = (roster.one(key) for key in roster.names)
        return self._table(
            policy_list(one for one in newest if one.kind != "baseline" and retired >= one.retired)
        )

    def export(self, policy: str, file: PathLike, *, overwrite: bool = False) -> Version:
        """Write a policy to a file that registers again to the same hash: CSV if the name says so, else .npz.

        Code is written as a .zip.
        """
        from arena.importers import code, export, read
        from arena.importers.layout import Layout
        from arena.importers.request import Request

        version = self._roster().one(policy)
        require(version.kind != "baseline", f"{policy} is built in, so there is nothing to export.")
        [artifact] = self._artifacts([version])
        if artifact.kind == "code":
            require(
                Path(file).suffix.lower() == ".zip", f"{version} is code. Export it to a .zip file."
            )
            data = code.as_zip(artifact)
        elif Path(file).suffix.lower() != ".csv":
            data = export.as_npz(artifact)
        else:
            data = export.as_csv(artifact, with_layout=True)
            with suppress(PolicyFileError):  # the layout is left out if the rows say it all
                plain = (
                    export.as_csv(artifact, with_layout=False) if artifact.env == DEFAULT else b""
                )
                if read.from_files([plain], Request(None, Layout())).artifact.hash == version.hash:
                    data = plain
        with replacing(Path(file), overwrite, spare=self._db.path) as scratch:
            scratch.write_bytes(data)
        return version

    def _add(
        self, name: str, drafts: Sequence[Draft], description: str, tags: Sequence[str]
    ) -> Version:
        """All or none. Gives the last."""
        with self._db.write() as connection:
            added = [
                policies.add(connection, name, *draft[:3], description, tags) for draft in drafts
            ]
        (version, _), new = added[-1], sum(new for _, new in added)
        self._announce(
            version,
            bool(new),
            f"Registered {new} checkpoints. The last is" if len(drafts) > 1 else "Registered",
        )
        return version

    def _announce(self, version: Version, new: bool, done: str = "Registered") -> None:
        name, remark = (
            version.name,
            f"{done} {version}." if new else f"{version} already holds this policy.",
        )
        if (newest := self._roster().one(name)) != version:
            remark += f" Name it so: {name} alone means {newest}."
        if version.retired:
            remark += f" It is retired; `arena retire --undo {version}` brings it back."
        self._note(remark)
