"""Who handed in what. A class keeps each name's latest submission, or why it was refused."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from arena.core.errors import NotFoundError, unknown
from arena.store.models import submissions


class Entry(NamedTuple):
    policy_id: int | None
    reason: str | None


def enroll(connection: Connection, name: str, entries: Mapping[str, Entry]) -> list[str]:
    """Make these the class. Gives the names that are no longer in it."""
    before = (
        delete(submissions).where(submissions.c.class_name == name).returning(submissions.c.name)
    )
    gone = sorted(set(connection.scalars(before)) - entries.keys())
    rows = [
        {"class_name": name, "name": entrant, **entry._asdict()}
        for entrant, entry in entries.items()
    ]
    connection.execute(insert(submissions), rows)
    return gone


def members(connection: Connection, name: str | None) -> tuple[str, dict[str, Entry]]:
    """The class of that name, or the one last enrolled."""
    rows = connection.execute(select(submissions).order_by(submissions.c.id)).all()
    if not rows:
        raise NotFoundError("There is no class yet. Enter one with `arena enroll FOLDER`.")
    name = name or rows[-1].class_name
    if found := {
        row.name: Entry(row.policy_id, row.reason) for row in rows if row.class_name == name
    }:
        return name, dict(sorted(found.items()))
    known = sorted({row.class_name for row in rows})
    raise unknown("class", name, known, f"There is {', '.join(known)}.")
