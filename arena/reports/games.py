"""Tables of single games, and one game move by move."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from arena.core.arrays import Ints
from arena.core.errors import NotFoundError
from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS, Ending, Environment, States
from arena.envs.registry import make
from arena.play.games import WINNERS, Games, winners
from arena.play.replay import positions
from arena.play.sampler import BLOCK, Span, luck_of
from arena.reports.matches import LINEUP, winners_meant
from arena.store import blocks, history
from arena.store.database import Database
from arena.store.history import Filter

_SHARED = ("match_id", "env", *LINEUP)
FIELDS = (
    *_SHARED,
    "number",
    "actions",
    "winner",
    "first_return",
    "second_return",
    "ending",
    "cause",
)
_MOVES = ("step", "seat", "policy", "version", "action", "label", "position")
_ENDINGS = np.array([ending.name.lower() for ending in Ending], object)


@dataclass(frozen=True)
class GameFilter:
    """`opening` holds the labels of the first moves."""

    matches: Filter
    result: str | None = None
    opening: Sequence[str] = ()
    number: int | None = None
    offset: int = 0


def games(db: Database, wanted: GameFilter) -> ResultTable:
    """Each game once, however many tournaments include it."""
    return ResultTable(
        FIELDS,
        (
            row
            for match, found, numbers in _find(db, wanted)
            for row in _rows(match, found, numbers)
        ),
    )


def replay(db: Database, wanted: GameFilter) -> ResultTable:
    """The first game that passes, a row for each move. `about` holds the game's row, and its `start`."""
    env, game, states = first_game(db, wanted)
    rows = []
    for step, action in enumerate(game["actions"]):
        seat, picture = SEATS[env.seat(states[step])[0]], "\n".join(env.picture(states[step + 1]))
        rows.append(
            [
                step + 1,
                seat,
                game[seat],
                game[f"{seat}_version"],
                action,
                env.labels[action],
                picture,
            ]
        )
    return ResultTable(_MOVES, rows, {**game, "start": "\n".join(env.picture(states[0]))})


def first_game(db: Database, wanted: GameFilter) -> tuple[Environment, Record, list[States]]:
    """Its row, and its position before the first move and after each."""
    for match, found, numbers in _find(db, wanted):
        env, game = (
            make(match["env"]),
            dict(zip(FIELDS, next(_rows(match, found, numbers)), strict=True)),
        )
        luck = luck_of([Span(match["series"], (), game["number"], game["number"] + 1)])
        return env, game, positions(env, game["actions"], luck)
    raise NotFoundError("No stored game passes those filters. `arena history` lists the matches.")


def _find(db: Database, wanted: GameFilter) -> Iterator[tuple[Record, Games, Ints]]:
    skip = wanted.offset
    for match in history.find(db, wanted.matches, once=True):
        env = make(match["env"])
        start, stop = (
            (0, match["games"]) if wanted.number is None else (wanted.number, wanted.number + 1)
        )
        stop = min(stop, match["games"])
        if start < stop and not (
            wanted.result or wanted.opening
        ):  # all pass, so the offset needs no reading
            start, skip = start + skip, max(0, start + skip - stop)
        try:
            for span, page in blocks.read(db, match["series"], start, stop, env.no_move):
                kept = _passing(page, env, wanted, wanted.matches.seats(match))
                for first in range(skip, len(kept), BLOCK):
                    yield (
                        match,
                        page[kept[first : first + BLOCK]],
                        span.start + kept[first : first + BLOCK],
                    )
                skip = max(0, skip - len(kept))
        except blocks.DamagedBlockError:
            if next(history.find(db, Filter(match=match["match_id"])), None):
                raise
            raise NotFoundError(
                f"Tournament {match['tournament']} was deleted while its games were being read."
            ) from None


def _passing(page: Games, env: Environment, wanted: GameFilter, seats: Sequence[int]) -> Ints:
    passing = page.steps >= len(wanted.opening)
    for moves, action in zip(
        page.moves, [env.action(label) for label in wanted.opening], strict=False
    ):
        passing &= moves == action
    if wanted.result is not None:
        if env.seats > 1:
            winner = winners(page.returns)
        else:  # alone, success is a win
            winner = 2 * ~env.succeeded(page.endings == Ending.FINISHED, page.returns[:, 0])
        passing &= np.isin(WINNERS, list(winners_meant(wanted.result, seats)))[winner]
    return np.flatnonzero(passing)


def _rows(match: Record, found: Games, numbers: Ints) -> Iterator[Sequence[Any]]:
    first, second = (
        found.returns[:, 0].tolist(),
        found.returns[:, 1].tolist() if match["second"] else repeat(None),
    )
    winner = np.array(WINNERS, object)[winners(found.returns)] if match["second"] else repeat(None)
    shared = (repeat(match[name]) for name in _SHARED)
    causes = repeat(None) if found.causes is None else [cause or None for cause in found.causes]
    own = numbers.tolist(), found.actions(), winner, first, second, _ENDINGS[found.endings], causes
    return zip(*shared, *own, strict=False)
