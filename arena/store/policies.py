"""Policies, their versions and their artifacts."""

import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from arena.core.errors import ArenaError, DatabaseError
from arena.core.files import settings_folder
from arena.core.luck import digest
from arena.core.parallel import in_order
from arena.policy.artifact import Artifact
from arena.policy.baselines import baseline, label
from arena.store.database import among
from arena.store.models import artifacts, curves, policies


@dataclass(frozen=True)
class Version:
    """One immutable version of a policy. `details` holds its file's layout, or its training settings."""

    name: str
    version: int
    hash: str
    kind: str
    env: str | None
    settings: Mapping[str, Any] = field(repr=False)
    description: str = ""
    tags: Sequence[str] = ()
    origin: str = "built in"
    details: Mapping[str, Any] = field(default_factory=dict, repr=False)
    registered_at: datetime | None = None
    retired: bool = False
    id: int | None = field(default=None, repr=False)  # a baseline has none until it first plays

    def __str__(self) -> str:
        return label(self.name, self.version)

    def __hash__(self) -> int:
        return hash((self.name, self.version))

    @property
    def is_baseline(self) -> bool:
        """Whether it is built in, and not registered."""
        return self.kind == "baseline"

    def plays(self, seat: int) -> bool:
        """Whether it can play in `seat`."""
        return seat in self.settings.get("seats", [seat])

    def seats(self, env_seats: int) -> list[int]:
        """The seats that it plays, in an environment that has `env_seats` of them."""
        return [seat for seat in range(env_seats) if self.plays(seat)]


def versions(connection: Connection, *conditions: ColumnElement[bool]) -> list[Version]:
    """By name, then oldest first."""
    query = (
        select(policies, artifacts.c.kind, artifacts.c.env, artifacts.c.settings)
        .join(artifacts)
        .where(*conditions)
    )
    return sorted(
        (Version(**row) for row in connection.execute(query).mappings()),
        key=attrgetter("name", "version"),
    )


def add(
    connection: Connection,
    name: str,
    artifact: Artifact,
    origin: str,
    details: Mapping[str, Any],
    description: str = "",
    tags: Iterable[str] = (),
) -> tuple[Version, bool]:
    """The version of `name` that holds `artifact`, and whether it is new. An old one gains the description and tags."""
    if artifact.kind == "code":
        trust(artifact.hash)
    same = (policies.c.name == name) & (policies.c.hash == artifact.hash)
    if known := versions(connection, same):
        notes = {
            "description": description or known[0].description,
            "tags": sorted({*known[0].tags, *tags}),
        }
        connection.execute(update(policies).where(same).values(notes))
    else:
        if not connection.scalar(select(artifacts.c.hash).where(artifacts.c.hash == artifact.hash)):
            content = {"kind": artifact.kind, "env": artifact.env, "settings": artifact.settings}
            connection.execute(
                insert(artifacts).values(hash=artifact.hash, data=artifact.pack(), **content)
            )
        newest = (
            connection.scalar(select(func.max(policies.c.version)).where(policies.c.name == name))
            or 0
        )
        row = {
            "name": name,
            "version": newest + 1,
            "hash": artifact.hash,
            "registered_at": datetime.now(UTC),
        }
        notes = {"description": description, "tags": sorted(set(tags))}
        connection.execute(insert(policies).values(origin=origin, details=details, **row, **notes))
    return versions(connection, same)[0], not known


def curves_of(connection: Connection, version: Version) -> bytes | None:
    data: bytes | None = connection.scalar(
        select(curves.c.data).where(curves.c.policy_id == version.id)
    )
    return data


def add_curves(connection: Connection, version: Version, data: bytes) -> None:
    """A version keeps the history of the first run that ended in it."""
    if curves_of(connection, version) is None:
        connection.execute(insert(curves).values(policy_id=version.id, data=data))


def retire(connection: Connection, chosen: Sequence[Version], retired: bool) -> None:
    connection.execute(
        update(policies)
        .where(policies.c.id.in_([one.id for one in chosen]))
        .values(retired=retired)
    )


def contents(connection: Connection, wanted: Sequence[Version]) -> list[Artifact]:
    """The artifact of each version, checked against its hash."""
    hashes = list({version.hash for version in wanted})
    data = dict(
        among(connection, select(artifacts.c.hash, artifacts.c.data), artifacts.c.hash, hashes)
    )
    return list(
        in_order(
            lambda one: _checked(one, data.get(one.hash, b"")) if one.id else baseline(one.name),
            wanted,
        )
    )


def _checked(version: Version, data: bytes) -> Artifact:
    damaged = DatabaseError(
        f"The stored copy of {version} does not match its hash. Restore a backup of the database."
    )
    try:
        artifact = Artifact.unpack(version.kind, version.env, version.settings, data)
    except (
        zipfile.BadZipFile,
        zlib.error,
        ValueError,
        TypeError,
        EOFError,
        OSError,
        RuntimeError,
    ) as error:
        raise damaged from error
    if artifact.hash != version.hash:
        raise damaged
    return replace(artifact, refusal=reason) if (reason := refusal(version)) else artifact


def refusal(version: Version) -> str | None:
    """Why it may not be run, if it is code that this user has not trusted."""
    if version.kind != "code" or _trust_mark(version.hash).exists():
        return None
    return f"{version} is code that someone else registered. If you trust it, run `arena trust {version}`."


def require_trust(chosen: Iterable[Version]) -> None:
    for reason in filter(None, map(refusal, chosen)):
        raise ArenaError(reason)


def trust(content_hash: str) -> None:
    """Kept outside the database, so that one which comes from someone else cannot vouch for its own code."""
    _trust_mark(content_hash).parent.mkdir(parents=True, exist_ok=True)
    _trust_mark(content_hash).touch()


def _trust_mark(content_hash: str) -> Path:
    return settings_folder() / "trusted" / digest(content_hash)
