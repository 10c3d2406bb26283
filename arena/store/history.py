"""Finding past matches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import (
    ColumnElement,
    FromClause,
    Select,
    Text,
    and_,
    cast,
    exists,
    false,
    func,
    or_,
    select,
    true,
)

from arena.core.table import Record
from arena.store.database import Database
from arena.store.models import matches, policies, tournaments

_PAGE = 2000


@dataclass(frozen=True)
class Filter:
    """Conditions on matches. `policy` and `opponent` are ids of versions, and `seat` is the policy's."""

    env: str | None = None
    tournament: int | None = None
    match: int | None = None
    policy: Sequence[int] | None = None
    opponent: Sequence[int] | None = None
    seat: int | None = None
    since: datetime | None = None
    before: datetime | None = None
    forfeited: bool = False

    def seats(self, match: Record) -> list[int]:
        """The seats that the policy has in a match that passed."""
        lineup = match["first_id"], match["second_id"]
        return [
            seat
            for seat in self._seats
            if (self.policy is None or lineup[seat] in self.policy)
            and (self.opponent is None or lineup[1 - seat] in self.opponent)
        ]

    @property
    def _seats(self) -> Sequence[int]:
        return (0, 1) if self.seat is None else (self.seat,)

    def sql(self, table: FromClause) -> ColumnElement[bool]:
        def one_of(seat: int, ids: Sequence[int] | None) -> ColumnElement[bool]:
            return true() if ids is None else (table.c.first_id, table.c.second_id)[seat].in_(ids)

        return and_(
            or_(
                false(),
                *(
                    one_of(seat, self.policy) & one_of(1 - seat, self.opponent)
                    for seat in self._seats
                ),
            ),
            true() if self.tournament is None else table.c.tournament_id == self.tournament,
            table.c.forfeits > 0 if self.forfeited else true(),
            true() if self.match is None else table.c.id == self.match,
            true() if self.since is None else table.c.played_at >= self.since,
            true() if self.before is None else table.c.played_at < self.before,
        )


def find(
    db: Database, wanted: Filter, once: bool = False, newest_first: bool = False
) -> Iterator[Record]:
    """Matches with their names and settings, in pages between which no transaction stays open.

    With `once`, a match is left out if another of the same lineup that passes holds all its games.
    """
    query = _matches().where(
        wanted.sql(matches), true() if wanted.env is None else tournaments.c.env == wanted.env
    )
    if once and wanted.tournament is None:
        other = matches.alias()
        same = (other.c.series == matches.c.series) & (other.c.first_id + 0 == matches.c.first_id)
        same &= (other.c.second_id + 0).is_not_distinct_from(matches.c.second_id)
        longer = (other.c.games > matches.c.games) | (other.c.games == matches.c.games) & (
            other.c.id < matches.c.id
        )
        query = query.where(~exists().where(same, longer, wanted.sql(other)))
    query = query.order_by(matches.c.id.desc() if newest_first else matches.c.id).limit(_PAGE)
    remaining = query
    while True:
        with db.read() as connection:
            result = connection.execute(remaining)
            fields = list(result.keys())
            page = [dict(zip(fields, row, strict=True)) for row in result.all()]
        yield from page
        if len(page) < _PAGE:
            return
        last = page[-1]["match_id"]
        remaining = query.where(matches.c.id < last if newest_first else matches.c.id > last)


def _matches() -> Select[*tuple[Any, ...]]:
    first, second = policies.alias("one"), policies.alias("two")
    return (
        select(
            matches.c.id.label("match_id"),
            *(column for column in matches.c if column.name not in ("id", "tournament_id")),
            tournaments.c.id.label("tournament_id"),
            func.coalesce(tournaments.c.name, cast(tournaments.c.id, Text)).label("tournament"),
            tournaments.c.env,
            tournaments.c.seed,
            tournaments.c.openings_key,
            tournaments.c.opening_count,
            *(
                policy.c[column].label(seat + suffix)
                for seat, policy in (("first", first), ("second", second))
                for column, suffix in (("name", ""), ("version", "_version"), ("hash", "_hash"))
            ),
        )
        .join_from(matches, tournaments)
        .join(first, first.c.id == matches.c.first_id)
        .outerjoin(second, second.c.id == matches.c.second_id)
    )
