"""Leases: who is playing each tournament. One that is not renewed soon expires."""

import time

from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, select, update

from arena.store.models import leases, tournaments

SECONDS = 8.0


def _now(connection: Connection) -> float:
    """Seconds since 1970. A server's own clock is the only one that all its clients share."""
    if connection.dialect.name == "sqlite":
        return time.time()
    return float(connection.scalar(select(func.extract("epoch", func.clock_timestamp()))) or 0)


def is_held(connection: Connection) -> ColumnElement[bool]:
    """The condition that a row of `tournaments` is being played."""
    ours = leases.c.tournament_id == tournaments.c.id
    return exists().where(ours, leases.c.expires > _now(connection))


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
