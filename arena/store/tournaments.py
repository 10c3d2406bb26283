"""Tournaments, and saving their matches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Connection,
    cast,
    delete,
    exists,
    func,
    insert,
    select,
    true,
    update,
)

from arena.core.errors import NotFoundError, unknown
from arena.store.blocks import Block
from arena.store.models import blocks, matches, tournaments

_IDENTITY = ("id", "tournament_id", "series", "first_id", "second_id", "played_at")
FIGURES = tuple(column.name for column in matches.c if column.name not in _IDENTITY)
_INSERT_BLOCK = f"INSERT INTO blocks ({', '.join(Block._fields)}) VALUES ({', '.join('?' for _ in Block._fields)})"
_UPDATE_MATCH = (  # the sum keeps the planner on the index of series
    f"UPDATE matches SET {', '.join(f'{name} = ?' for name in FIGURES)}, played_at = ? "
    "WHERE series = ? AND games < ? AND tournament_id + 0 = ?"
)


@dataclass(frozen=True)
class Tournament:
    id: int
    name: str | None
    env: str
    rules_version: int
    seed: int
    games: int
    software: Mapping[str, str]
    started_at: datetime
    openings: list[list[int]] | None
    openings_key: str | None
    opening_count: int | None
    state: str | None
    error: str | None

    def __str__(self) -> str:
        return f"{self.id} ({self.name})" if self.name else str(self.id)


def named(connection: Connection, name: str) -> Tournament | None:
    row = connection.execute(select(tournaments).where(tournaments.c.name == name)).first()
    return Tournament(*row) if row else None


def find(connection: Connection, wanted: str | int | None) -> Tournament:
    """The tournament of that name or number, or the latest."""
    query, text = select(tournaments).order_by(tournaments.c.id.desc()).limit(1), str(wanted)
    if wanted is not None:
        numbered = text.isdecimal() and len(text) < 10
        query = query.where(
            tournaments.c.id == int(text) if numbered else tournaments.c.name == text
        )
    if row := connection.execute(query).first():
        return Tournament(*row)
    if wanted is None:
        raise NotFoundError("There are no tournaments yet. Start one with `arena run POLICY...`.")
    names = filter(None, connection.scalars(select(tournaments.c.name)))
    raise unknown("tournament", text, names, "`arena tournaments` lists them.")


def create(
    connection: Connection, schedule: Sequence[Mapping[str, Any]], **settings: Any
) -> Tournament:
    """Store a tournament and its matches. Those that an earlier tournament has played get their figures at once."""
    now = datetime.now(UTC)
    new = insert(tournaments).values(started_at=now, **settings).returning(tournaments)
    tournament = Tournament(**connection.execute(new).mappings().one())
    connection.execute(insert(matches).values(tournament_id=tournament.id), schedule)
    earlier = matches.alias()
    twins = (earlier.c.series == matches.c.series) & (earlier.c.games == tournament.games)
    figures = {name: earlier.c[name] for name in FIGURES}
    connection.execute(
        update(matches)
        .where(matches.c.tournament_id == tournament.id, twins)
        .values(played_at=now, **figures)
    )
    return tournament


def lengthen(connection: Connection, tournament: Tournament, games: int) -> Tournament:
    connection.execute(
        update(tournaments).where(tournaments.c.id == tournament.id).values(games=games)
    )
    return replace(tournament, games=games)


def remove(connection: Connection, tournament: Tournament) -> None:
    ours = matches.c.tournament_id == tournament.id
    still_needed = exists().where(
        ~ours, matches.c.series == blocks.c.series, matches.c.games > blocks.c.start
    )
    connection.execute(
        delete(blocks).where(
            blocks.c.series.in_(select(matches.c.series).where(ours)), ~still_needed
        )
    )
    connection.execute(delete(matches).where(ours))
    connection.execute(delete(tournaments).where(tournaments.c.id == tournament.id))


def forget(connection: Connection, series: Sequence[str]) -> set[int]:
    """Drop the games of some series, so that they are played again. Gives the tournaments that include them."""
    blank = {name: None if matches.c[name].nullable else 0 for name in (*FIGURES, "played_at")}
    sharing: set[int] = set()
    for key in series:
        connection.execute(delete(blocks).where(blocks.c.series == key))
        reset = update(matches).where(matches.c.series == key).values(blank)
        sharing.update(connection.scalars(reset.returning(matches.c.tournament_id)))
    return sharing


def schedule_of(
    connection: Connection, tournament: Tournament, unfinished: bool = False
) -> list[dict[str, Any]]:
    """The `series`, `first_id` and `second_id` of its matches, in order."""
    query = select(matches.c.series, matches.c.first_id, matches.c.second_id).order_by(matches.c.id)
    query = query.where(matches.c.tournament_id == tournament.id)
    if unfinished:
        query = query.where(matches.c.games < tournament.games)
    return [
        {"series": key, "first_id": one, "second_id": two}
        for key, one, two in connection.execute(query)
    ]


def set_state(
    connection: Connection, tournament: int, state: str | None, error: str | None = None
) -> None:
    connection.execute(
        update(tournaments).where(tournaments.c.id == tournament).values(state=state, error=error)
    )


def queued(connection: Connection) -> list[int]:
    waiting = (
        select(tournaments.c.id).where(tournaments.c.state == "queued").order_by(tournaments.c.id)
    )
    return list(connection.scalars(waiting))


def summaries(
    connection: Connection, only: int | None = None, latest: int | None = None
) -> list[dict[str, Any]]:
    """Tournaments, oldest first, with how many `matches` each has and how many games they have `played`."""
    ours = matches.c.tournament_id == tournaments.c.id
    query = select(
        *(column for column in tournaments.c if column.name not in ("openings", "software")),
        select(func.count()).where(ours).scalar_subquery().label("matches"),
        select(cast(func.sum(matches.c.games), BigInteger))
        .where(ours)
        .scalar_subquery()
        .label("played"),
    ).where(true() if only is None else tournaments.c.id == only)
    newest_first = (
        connection.execute(query.order_by(tournaments.c.id.desc()).limit(latest)).mappings().all()
    )
    return [dict(row) for row in reversed(newest_first)]


def environments(connection: Connection) -> dict[str, int]:
    """The last tournament in each environment, in order."""
    last = func.max(tournaments.c.id)
    return dict(
        connection.execute(
            select(tournaments.c.env, last).group_by(tournaments.c.env).order_by(last)
        ).all()
    )


def save(
    connection: Connection,
    tournament: Tournament,
    new: Sequence[Block],
    figures: Mapping[str, Mapping[str, Any]],
) -> None:
    """Store blocks together with the `figures` of each series' matches. A match never goes back to fewer games."""
    # Plain SQL: with 10,000 matches, building each row's parameters in SQLAlchemy takes longer than storing them.
    mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
    if new:
        connection.exec_driver_sql(_INSERT_BLOCK.replace("?", mark), list(new))
    if figures:
        now = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}"
        rows = [
            (*map(own.get, FIGURES), now, series, own["games"], tournament.id)
            for series, own in figures.items()
        ]
        connection.exec_driver_sql(_UPDATE_MATCH.replace("?", mark), rows)
