"""Looking up past matches and games."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import chain, islice
from typing import Literal, TypedDict, Unpack

from arena.api.base import Base, T
from arena.api.names import Roster
from arena.core.errors import ArenaError, require, unknown, whole
from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS, split_moves
from arena.reports import games, matches
from arena.reports.games import GameFilter
from arena.store.history import Filter


class MatchFilters(TypedDict, total=False):
    """`seat`, and the results `win` and `loss`, are those of `policy`. Times without a zone are UTC."""

    tournament: str | int | None
    policy: str | None
    opponent: str | None
    seat: Literal["first", "second"] | None
    result: Literal["win", "loss", "draw", "first", "second"] | None
    since: str | date | None
    until: str | date | None


class GameFilters(MatchFilters, total=False):
    """`opening` holds the first moves as a person writes them, such as "5,1"."""

    opening: str | Sequence[str | int] | None
    match: int | None
    number: int | None


class History(Base[T]):
    def history(
        self, *, limit: int | None = None, offset: int = 0, **filters: Unpack[MatchFilters]
    ) -> T:
        """A row for each past match, oldest first. `limit` keeps the latest, after passing over `offset` of them."""
        _check_names(filters, MatchFilters.__optional_keys__)
        table = matches.past(
            self._db, self._matches(filters), filters.get("result"), newest_first=limit is not None
        )
        require(
            0 <= offset < 2**62 and (limit or not offset),
            "An offset is zero or more, and needs a limit.",
        )
        table = _limited(replace(table, rows=islice(table.rows, offset, None)), limit)
        return self._table(table if limit is None else replace(table, rows=list(table.rows)[::-1]))

    def games(
        self, *, limit: int | None = None, offset: int = 0, **filters: Unpack[GameFilters]
    ) -> T:
        """A row for each game, however many tournaments include it."""
        require(
            0 <= (offset := whole(offset, "The offset")) < 2**62,
            f"The offset must be zero or more, not {offset}.",
        )
        return self._table(
            _limited(games.games(self._db, replace(self._games(filters), offset=offset)), limit)
        )

    def iter_games(self, **filters: Unpack[GameFilters]) -> Iterator[Record]:
        """The rows of `games` as dicts, in constant memory."""
        return games.games(self._db, self._games(filters)).records()

    def replay(self, **filters: Unpack[GameFilters]) -> T:
        """The first game that passes the filters, with a row for each move."""
        return self._table(games.replay(self._db, self._games(filters)))

    def _games(self, filters: GameFilters) -> GameFilter:
        _check_names(filters, GameFilters.__optional_keys__)
        opening, match, number = filters.get("opening"), filters.get("match"), filters.get("number")
        match, number = (
            None if n is None else whole(n, "A match's or game's number") for n in (match, number)
        )
        require(
            all(0 <= (n or 0) < 2**31 for n in (match, number)),
            "Matches count from 1 and games from 0.",
        )
        labels = [] if opening is None else split_moves(opening)
        return GameFilter(
            replace(self._matches(filters), match=match), filters.get("result"), labels, number
        )

    def _matches(self, filters: MatchFilters) -> Filter:
        tournament, seat, result = (
            filters.get("tournament"),
            filters.get("seat"),
            filters.get("result"),
        )
        require(seat in (None, *SEATS), f"A seat is first or second, not {seat!r}.")
        require(
            result in (None, *matches.RESULTS),
            f"A result is one of {', '.join(matches.RESULTS)}, not {result!r}.",
        )
        if not (filters.get("policy") or filters.get("opponent")):
            require(seat is None, "--seat is a policy's seat. Name the policy with --policy.")
            require(
                result not in ("win", "loss"),
                f"Whose {result}? Add --policy, or use --result first or second.",
            )
        roster = self._stored_roster()
        return Filter(
            tournament=None if tournament is None else self._tournament(tournament).id,
            policy=self._ids(roster, filters.get("policy")),
            opponent=self._ids(roster, filters.get("opponent")),
            seat=None if seat is None else SEATS.index(seat),
            since=_moment(filters.get("since"), end=False),
            before=_moment(filters.get("until"), end=True),
        )

    def _ids(self, roster: Roster, spec: str | None) -> list[int] | None:
        if spec is None:
            return None
        versions = roster.select(spec)
        if len(roster.names.get(spec, ())) > 1:
            self._note(f"{spec} means {versions[0]}. For all its versions, write '{spec}@*'.")
        return [version.id for version in versions if version.id]


def _check_names(filters: MatchFilters, known: frozenset[str]) -> None:
    for name in filters.keys() - known:
        raise unknown("filter", name, known, f"Choose from {', '.join(sorted(known))}.")


def _limited(table: ResultTable, limit: int | None) -> ResultTable:
    """Reading the first row at once means that a bad filter fails before any output."""
    require(limit is None or 0 <= limit < 2**62, f"The limit must be zero or more, not {limit}.")
    rows = islice(table.rows, None if limit is None else whole(limit, "The limit"))
    return replace(table, rows=chain(list(islice(rows, 1)), rows))


def _moment(value: str | date | None, end: bool) -> datetime | None:
    """The start of a day or second, or with `end` the start of the next."""
    if value is None:
        return None
    text = value if isinstance(value, str) else value.isoformat()
    try:
        if len(text) <= len("2027-01-31"):
            return datetime.combine(date.fromisoformat(text), time(), UTC) + timedelta(days=end)
        moment = datetime.fromisoformat(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        return moment.replace(microsecond=0) + timedelta(seconds=1) if end else moment
    except (ValueError, OverflowError):
        raise ArenaError(
            f"{text!r} is not a date. Write it as 2027-01-31 or 2027-01-31T14:30."
        ) from None
