"""Leases: who is playing each tournament. One that is not renewed soon expires."""

import os
import platform
import secrets
import time
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, select, update

from arena.store.models import leases, tournaments

SECONDS = 8.0
_LONGEST_WAIT = 3600  # seconds, after which a process id may be another's


def _now(connection: Connection) -> float:
    """Seconds since 1970. A server's own clock is the only one that all its clients share."""
    if connection.dialect.name == "sqlite":
        return time.time()
    return float(connection.scalar(select(func.extract("epoch", func.clock_timestamp()))) or 0)


def new_token() -> str:
    """A lease's key, which names this machine and process."""
    return f"{platform.node()} {os.getpid()} {secrets.token_hex(16)}"


def is_held(connection: Connection) -> ColumnElement[bool]:
    """The condition that a row of `tournaments` is being played.

    A player that waits behind a reader of a SQLite file cannot renew its lease. So one that has
    just expired still holds while its process runs.
    """
    now = _now(connection)
    waiting = []
    if connection.dialect.name == "sqlite":
        lapsed = select(leases.c.token).where(leases.c.expires.between(now - _LONGEST_WAIT, now))
        waiting = list(filter(_is_alive, connection.scalars(lapsed)))
    ours = leases.c.tournament_id == tournaments.c.id
    return exists().where(ours, (leases.c.expires > now) | leases.c.token.in_(waiting))


def _is_alive(token: str) -> bool:
    """Whether a lease's process is known to be running. Only Linux shows that."""
    try:
        machine, pid, _ = token.rsplit(" ", 2)
        state = Path("/proc", pid, "stat").read_text().rpartition(")")[2].split()[0]
    except (OSError, ValueError):
        return False
    return machine == platform.node() and state in "RSD"  # neither stopped nor a zombie


def add(connection: Connection, token: str, tournament: int) -> None:
    expires = _now(connection) + SECONDS
    connection.execute(
        insert(leases).values(token=token, tournament_id=tournament, expires=expires)
    )


def renew(connection: Connection, token: str) -> None:
    expires = _now(connection) + SECONDS
    connection.execute(update(leases).where(leases.c.token == token).values(expires=expires))


def remove(connection: Connection, token: str) -> None:
    connection.execute(delete(leases).where(leases.c.token == token))


def ask_to_stop(connection: Connection, tournament: int, reason: str) -> None:
    """Ask all of a tournament's players to stop, even those that have long been silent."""
    unasked = (leases.c.tournament_id == tournament) & leases.c.stop_reason.is_(None)
    connection.execute(update(leases).where(unasked).values(stop_reason=reason))


def stop_reason(connection: Connection, token: str) -> str | None:
    reason: str | None = connection.scalar(
        select(leases.c.stop_reason).where(leases.c.token == token)
    )
    return reason
