"""Who handed in what. A class keeps each name's latest submission, or why it was refused."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from arena.core.errors import NotFoundError, unknown
from arena.store.models import classes, submissions


class Entry(NamedTuple):
    """A submission: the version that it became, or else the reason why it was refused.

    Refused code has the `code_digest` of its files, which shows whether it has changed since.
    """

    policy_id: int | None
    reason: str | None
    code_digest: str | None = None


class Rules(NamedTuple):
    """A class's environment, if it is known, and the layout options that its teacher gave."""

    env: str | None
    options: Mapping[str, str]


def enroll(
    connection: Connection, name: str, rules: Rules, entries: Mapping[str, Entry]
) -> list[str]:
    """Make `entries`, by entrant, the class called `name`. Gives the entrants who have left it."""
    connection.execute(delete(classes).where(classes.c.name == name))
    connection.execute(insert(classes).values(name=name, **rules._asdict()))
    clear = delete(submissions).where(submissions.c.class_name == name)
    former_entrants = set(connection.scalars(clear.returning(submissions.c.name)))
    rows = [
        {"class_name": name, "name": entrant, **entry._asdict()}
        for entrant, entry in entries.items()
    ]
    connection.execute(insert(submissions), rows)
    return sorted(former_entrants - entries.keys())


def rules_of(connection: Connection, name: str) -> Rules | None:
    """A class's rules. It has none if it is new, or if arena 0.1.0 was the last to enroll it."""
    row = connection.execute(select(classes).where(classes.c.name == name)).first()
    return Rules(row.env, row.options) if row else None


def entries_of(connection: Connection, name: str) -> dict[str, Entry]:
    """A class's entries by entrant. A new class has none."""
    rows = connection.execute(select(submissions).where(submissions.c.class_name == name))
    return {row.name: Entry(row.policy_id, row.reason, row.code_digest) for row in rows}


def members(connection: Connection, name: str | None) -> tuple[str, dict[str, Entry]]:
    """A class's name, and its entries by entrant. With no `name`, the class last enrolled."""
    rows = connection.execute(select(submissions).order_by(submissions.c.id)).all()
    if not rows:
        raise NotFoundError("There is no class yet. Enter one with `arena enroll FOLDER`.")
    name = name or rows[-1].class_name
    entries = entries_of(connection, name)
    if not entries:
        known = sorted({row.class_name for row in rows})
        raise unknown("class", name, known, f"There is {', '.join(known)}.")
    return name, dict(sorted(entries.items()))
