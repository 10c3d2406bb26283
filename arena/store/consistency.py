"""Checks of what a database records twice, and of its view."""

import json
from collections.abc import Iterator

from sqlalchemy import Connection, Text, case, cast, func, inspect, select

from arena.core.luck import digest
from arena.store.matches import Match, read
from arena.store.models import matches, seats, tournaments

_EXACT = ("exact_draws", "exact_steps", "exact_success", "optimal_return", "perfect_steps")


def lacks_view(connection: Connection) -> bool:
    """Whether a SQLite database has lost its `games` view. PostgreSQL never has one."""
    if connection.dialect.name != "sqlite":
        return False
    return "games" not in inspect(connection).get_view_names()


def changed_settings(connection: Connection) -> Iterator[tuple[int, str]]:
    """Each tournament whose games or openings are not as they were stored, and what is wrong."""
    longest = select(func.max(matches.c.games)).where(matches.c.tournament_id == tournaments.c.id)
    query = select(
        *tournaments.c["id", "games", "scheduled_games", "openings_key", "opening_count"],
        cast(tournaments.c.openings, Text).label("openings"),  # it may no longer be JSON
        longest.scalar_subquery().label("longest"),
    )
    for row in connection.execute(query.order_by(tournaments.c.id)):
        if row.games != row.scheduled_games:
            yield row.id, f"games is stored as {row.games}, but {row.scheduled_games} were set"
        elif isinstance(row.longest, int) and row.longest > row.games:
            yield row.id, f"games is stored as {row.games}, but a match has {row.longest}"
        problem = _changed_openings(row.openings, row.openings_key, row.opening_count)
        if problem:
            yield row.id, problem


def _changed_openings(text: str | None, key: str | None, count: int | None) -> str | None:
    try:
        lines = json.loads(text or "null")
    except ValueError:
        return "its openings cannot be read"
    if key != (digest(lines) if lines else None):
        return "its openings do not match their hash"
    actual = len(lines) if lines else 0
    if actual != (count or 0):
        return f"opening_count is stored as {count}, but it has {actual}"
    return None


def lacking_exact_values(connection: Connection) -> list[Match]:
    """The matches that have fewer exact values than were stored."""
    of_match = sum(case((matches.c[name].is_(None), 0), else_=1) for name in _EXACT)
    of_seats = select(func.count(seats.c.exact_wins) + func.count(seats.c.exact_return))
    present = of_seats.where(seats.c.match_id == matches.c.id).scalar_subquery() + of_match
    query = select(matches.c.id).where(present < matches.c.expectation_count)
    return read(connection, query)


def drops(connection: Connection) -> dict[int, int]:
    """The `drops` of every match, by its id."""
    return dict(connection.execute(select(matches.c.id, matches.c.drops)).all())
