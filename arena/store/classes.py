"""Who handed in what. A class keeps each name's latest submission, or why it was refused."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from arena.core.errors import NotFoundError, unknown
from arena.store.models import submissions


class Entry(NamedTuple):
    """A submission: the version that it became, or else the reason why it was refused."""

    policy_id: int | None
    reason: str | None


def enroll(connection: Connection, name: str, entries: Mapping[str, Entry]) -> list[str]:
    """Make `entries`, by entrant, the class called `name`. Gives the entrants who have left it."""
    clear = delete(submissions).where(submissions.c.class_name == name)
    former_entrants = set(connection.scalars(clear.returning(submissions.c.name)))
    rows = [
        {"class_name": name, "name": entrant, **entry._asdict()}
        for entrant, entry in entries.items()
    ]
    connection.execute(insert(submissions), rows)
    return sorted(former_entrants - entries.keys())


def members(connection: Connection, name: str | None) -> tuple[str, dict[str, Entry]]:
    """A class's name, and its entries by entrant. With no `name`, the class last enrolled."""
    rows = connection.execute(select(submissions).order_by(submissions.c.id)).all()
    if not rows:
        raise NotFoundError("There is no class yet. Enter one with `arena enroll FOLDER`.")
    name = name or rows[-1].class_name
    entries = {row.name: Entry(row.policy_id, row.reason) for row in rows if row.class_name == name}
    if not entries:
        known = sorted({row.class_name for row in rows})
        raise unknown("class", name, known, f"There is {', '.join(known)}.")
    return name, dict(sorted(entries.items()))
