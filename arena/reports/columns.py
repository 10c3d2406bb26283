"""Matches and games as rows. Only here do seats become `first_*` and `second_*` columns."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import repeat
from typing import Any

import numpy as np

from arena.core.table import Record
from arena.envs.base import SEATS, Ending
from arena.evaluation.search import FoundGames
from arena.play.games import WINNERS, winners
from arena.play.results import ExactResult
from arena.stats.estimates import Estimate, Moments
from arena.stats.intervals import margin
from arena.store.matches import Match

OUTCOMES = ("win", "draw", "loss")
_LINEUP = ("first", "first_version", "second", "second_version")
_COUNTS = ("first_wins", "draws", "second_wins")
_EXACT_CHANCES = ("exact_first_wins", "exact_draws", "exact_second_wins")
_MEANS = ("first_mean_return", "second_mean_return")
_SOLO = (
    *("mean_return", "return_low", "return_high", "mean_steps", "steps_low", "steps_high"),
    *("success_rate", "truncation_rate", "exact_return", "exact_steps", "exact_success"),
    *("optimal_return", "regret", "perfect_steps"),
)
_TWO_SEATS = (
    *(*_LINEUP, "games", *_COUNTS, "forfeits", "distinct_games"),
    *("sampling_error", *_MEANS, "return_error", *_EXACT_CHANCES),
)
MATRIX = (*_TWO_SEATS, "match_id")
LEADERBOARD = ("policy", "version", "games", "distinct_games", *_SOLO, "match_id")
HISTORY = (
    *("match_id", "tournament", "tournament_id", "env", "seed", "played_at"),
    *(*_TWO_SEATS, "policy", "version", *_SOLO),
)
GAMES = (
    *("match_id", "env", *_LINEUP, "number", "actions", "winner"),
    *("first_return", "second_return", "ending", "cause"),
)

_SURELY_REPEATS = 10
_ENDINGS = np.array([ending.name.lower() for ending in Ending], object)
_BLANK = dict.fromkeys(HISTORY)


def seat_column(seat: int, name: str) -> str:
    """The column of one seat's figure, such as `first_win`."""
    return f"{SEATS[seat]}_{name}"


def iso(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="seconds") if moment else None


def match_row(match: Match) -> Record:
    """The fields of `HISTORY`, which include those of `MATRIX` and `LEADERBOARD`."""
    tournament = match.tournament
    result = match.result
    row = _BLANK | {
        "match_id": match.id,
        "tournament": tournament.name or str(tournament.id),
        "tournament_id": tournament.id,
        "env": tournament.env,
        "seed": tournament.seed,
        "played_at": iso(match.played_at),
        "games": result.games,
        "forfeits": result.forfeits,
        "distinct_games": result.distinct_games,
        "exact_return": match.exact.seats[0].mean_return if match.exact else None,
    }
    row.update(zip(_LINEUP, _lineup(match), strict=True))
    row.update(_solo_columns(match) if len(match.lineup) == 1 else _two_seat_columns(match))
    return row


def outcome_shares(row: Record, exact: bool) -> list[float]:
    """The first seat's shares of wins, draws and losses in a row of `MATRIX`."""
    if exact:
        return [row[name] for name in _EXACT_CHANCES]
    return [row[name] / row["games"] for name in _COUNTS]


def mean_returns(row: Record) -> list[float | None]:
    """Each seat's, in a row of `MATRIX`."""
    return [row[name] for name in _MEANS]


def is_one_game(row: Record) -> bool:
    """Whether a row of `MATRIX` is one game over and over, with no luck in its result."""
    return bool(row["games"]) and row["sampling_error"] is None


def game_rows(found: FoundGames) -> Iterator[Sequence[Any]]:
    """Rows of `GAMES`."""
    match, games, numbers = found
    shared = map(repeat, (match.id, match.tournament.env, *_lineup(match)))
    nothing = repeat(None)
    two_seats = len(match.lineup) == 2
    own = (
        numbers.tolist(),
        games.actions(),
        np.array(WINNERS, object)[winners(games.returns)] if two_seats else nothing,
        games.returns[:, 0].tolist(),
        games.returns[:, 1].tolist() if two_seats else nothing,
        _ENDINGS[games.endings],
        nothing if games.causes is None else [cause or None for cause in games.causes],
    )
    return zip(*shared, *own, strict=False)


def game_return(row: Record) -> float:
    """The first seat's, in a row of `GAMES`."""
    return float(row["first_return"])


def _lineup(match: Match) -> list[str | int | None]:
    seated = [part for entrant in match.lineup for part in (entrant.name, entrant.version)]
    return [*seated, None, None][: len(_LINEUP)]


def _two_seat_columns(match: Match) -> Record:
    result = match.result
    first, second = result.seats
    counts = first.wins, result.draws, second.wins
    chances = match.exact.shares(0) if match.exact else None
    columns: Record = dict(zip(_COUNTS, counts, strict=True))
    columns.update(zip(_EXACT_CHANCES, chances or (), strict=False))
    if not result.games:
        return columns
    columns.update(zip(_MEANS, (first.returns.mean, second.returns.mean), strict=True))
    certain = 1 in chances if chances else result.games >= _SURELY_REPEATS
    if result.distinct_games == 1 and certain:
        return columns
    trials = result.games
    openings = match.tournament.opening_count or 0
    if result.distinct_games <= openings < trials:  # it goes round the openings again
        trials = openings
    errors = [margin(count * trials / result.games, trials) for count in counts]
    columns["sampling_error"] = max(errors)
    columns["return_error"] = Estimate.of(first.returns.counted_as(trials)).margin
    return columns


def _solo_columns(match: Match) -> Record:
    result = match.result
    columns: Record = {"policy": match.lineup[0].name, "version": match.lineup[0].version}
    if not result.games:
        return columns
    exact = match.exact or ExactResult(())
    exact_return = exact.seats[0].mean_return if match.exact else None
    return {
        **columns,
        **_mean_columns("return", result.seats[0].returns, exact_return),
        **_mean_columns("steps", result.steps, exact.steps),
        "success_rate": result.successes / result.games,
        "truncation_rate": result.truncated / result.games,
        "exact_steps": exact.steps,
        "exact_success": exact.success,
        "optimal_return": exact.optimal_return,
        "regret": exact.regret if match.exact else None,
        "perfect_steps": exact.perfect_steps,
    }


def _mean_columns(name: str, moments: Moments, expected: float | None) -> Record:
    """A mean with its interval. There is none if every game gave just what the rules promise."""
    columns: Record = {f"mean_{name}": moments.mean}
    extremes = moments.lowest, moments.highest
    if expected is None or not all(math.isclose(end, expected, abs_tol=1e-9) for end in extremes):
        estimate = Estimate.of(moments)
        columns |= {f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return columns
