"""Finding past matches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, FromClause, exists, select

from arena.store.database import Database
from arena.store.matches import Match, read
from arena.store.models import matches, seats, tournaments

_PAGE = 1800


@dataclass(frozen=True)
class Filter:
    """Conditions on matches. `policy` and `opponent` hold ids, and `seat` is the policy's."""

    env: str | None = None
    tournament: int | None = None
    match: int | None = None
    policy: Sequence[int] | None = None
    opponent: Sequence[int] | None = None
    seat: int | None = None
    since: datetime | None = None
    before: datetime | None = None
    forfeited: bool = False

    def policy_seats(self, match: Match) -> list[int]:
        """The seats that the policy has in a match that passed."""
        return [
            seat
            for seat, entrant in enumerate(match.lineup)
            if self.seat in (None, seat)
            and (self.policy is None or entrant.id in self.policy)
            and (self.opponent is None or match.lineup[-1 - seat].id in self.opponent)
        ]

    def conditions(self, table: FromClause) -> Iterator[ColumnElement[bool]]:
        """The SQL for `table`, which is the table of matches or an alias of it."""
        if self.env is not None:
            in_env = select(tournaments.c.id).where(tournaments.c.env == self.env)
            yield table.c.tournament_id.in_(in_env)
        if self.tournament is not None:
            yield table.c.tournament_id == self.tournament
        if self.match is not None:
            yield table.c.id == self.match
        if self.since is not None:
            yield table.c.played_at >= self.since
        if self.before is not None:
            yield table.c.played_at < self.before
        if self.forfeited:
            yield exists().where(seats.c.match_id == table.c.id, seats.c.forfeits.is_not(None))
        if self.policy is not None or self.opponent is not None:
            yield self._seated(table)

    def _seated(self, table: FromClause) -> ColumnElement[bool]:
        own = seats.alias()
        seated = exists().where(own.c.match_id == table.c.id)
        if self.policy is not None:
            seated = seated.where((own.c.policy_id + 0).in_(self.policy))  # not by its index
        if self.seat is not None:
            seated = seated.where(own.c.seat == self.seat)
        if self.opponent is not None:
            other = seats.alias()
            seated = seated.where(other.c.match_id == own.c.match_id, other.c.seat != own.c.seat)
            seated = seated.where((other.c.policy_id + 0).in_(self.opponent))
        return seated


def find(
    db: Database, wanted: Filter, once: bool = False, newest_first: bool = False
) -> Iterator[Match]:
    """The matches that pass, read in pages between which no transaction stays open.

    With `once`, a match is left out if another of the same lineup that passes holds all its games.
    """
    query = select(matches.c.id).where(*wanted.conditions(matches)).limit(_PAGE)
    if once and wanted.tournament is None:
        query = query.where(~_has_longer_twin(wanted))
    query = query.order_by(matches.c.id.desc() if newest_first else matches.c.id)
    remaining = query
    while True:
        with db.read() as connection:
            page = read(connection, remaining)
        if not page:
            return
        if newest_first:
            yield from reversed(page)
            remaining = query.where(matches.c.id < page[0].id)
        else:
            yield from page
            remaining = query.where(matches.c.id > page[-1].id)


def _has_longer_twin(wanted: Filter) -> ColumnElement[bool]:
    """Of twins of one length, the older counts as the longer."""
    twin = matches.alias()
    ours = seats.alias()
    theirs = seats.alias()
    lineups_differ = (
        exists()
        .where(ours.c.match_id == matches.c.id, theirs.c.match_id == twin.c.id)
        .where(ours.c.seat == theirs.c.seat, ours.c.policy_id != theirs.c.policy_id)
        .correlate(matches, twin)
    )
    older = (twin.c.games == matches.c.games) & (twin.c.id < matches.c.id)
    longer = (twin.c.games > matches.c.games) | older
    same_series = twin.c.series == matches.c.series
    return exists().where(same_series, longer, ~lineups_differ, *wanted.conditions(twin))
