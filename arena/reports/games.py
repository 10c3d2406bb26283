"""Tables of single games, and one game move by move."""

from collections.abc import Iterable

from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS
from arena.evaluation.search import FoundGame, FoundGames
from arena.reports.columns import GAMES, game_rows
from arena.reports.scenes import film

_MOVES = ("step", "seat", "policy", "version", "action", "label", "position")


def games(found: Iterable[FoundGames]) -> ResultTable:
    return ResultTable(GAMES, (row for some in found for row in game_rows(some)))


def replay(game: FoundGame) -> ResultTable:
    """A row for each move. `about` holds the game's own row, and its `start`."""
    env, found, positions = game
    about = _row(game)
    rows = []
    for step, action in enumerate(about["actions"]):
        seat = int(env.seat(positions[step])[0])
        mover = found.match.lineup[seat]
        picture = "\n".join(env.picture(positions[step + 1]))
        move = [action, env.labels[action], picture]
        rows.append([step + 1, SEATS[seat], mover.name, mover.version, *move])
    return ResultTable(_MOVES, rows, {**about, "start": "\n".join(env.picture(positions[0]))})


def filmed(game: FoundGame) -> Record:
    """The game's row, with the `film` that a page draws."""
    row = _row(game)
    return {**row, "film": film(game.env, row["actions"], game.positions)}


def _row(game: FoundGame) -> Record:
    return dict(zip(GAMES, next(game_rows(game.found)), strict=True))
