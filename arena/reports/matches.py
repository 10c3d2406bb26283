"""Tables with a row for each match, made from the stored counts alone."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from arena.core.errors import require
from arena.core.table import Record, ResultTable
from arena.stats.intervals import margin, mean_interval
from arena.store import history
from arena.store.database import Database
from arena.store.history import Filter
from arena.store.tournaments import Tournament

OUTCOMES = ("first_wins", "draws", "second_wins")
LINEUP = ("first", "first_version", "second", "second_version")
_DERIVED = ("sampling_error", "first_mean_return", "second_mean_return", "return_error")
_EXACT = tuple(f"exact_{outcome}" for outcome in OUTCOMES)
MATRIX = (*LINEUP, "games", *OUTCOMES, "forfeits", "distinct_games", *_DERIVED, *_EXACT)
_SOLO = (
    *("mean_return", "return_low", "return_high", "mean_steps", "steps_low", "steps_high"),
    *("success_rate", "truncation_rate", "exact_return", "exact_steps", "exact_success"),
    *("optimal_return", "regret", "perfect_steps"),
)
LEADERBOARD = ("policy", "version", "games", "distinct_games", *_SOLO)
HISTORY = (
    "match_id",
    "tournament",
    "tournament_id",
    "env",
    "seed",
    "played_at",
    *MATRIX,
    "policy",
    "version",
    *_SOLO,
)
_SURELY_REPEATS = 10
RESULTS = ("win", "loss", "draw", "first", "second")


def matrix(db: Database, tournament: Tournament, exact: bool = False) -> ResultTable:
    matches = [described(match) for match in history.find(db, Filter(tournament=tournament.id))]
    about = {
        "tournament": tournament.id,
        "name": tournament.name,
        "env": tournament.env,
        "seed": tournament.seed,
    }
    unfinished = sum(match["games"] < tournament.games for match in matches)
    known = all(match["exact_return"] is not None for match in matches if match["games"])
    require(known or not exact, f"Tournament {tournament} has no exact figures. Leave out --exact.")
    return ResultTable.of(
        (*(MATRIX if matches[0]["second"] else LEADERBOARD), "match_id"),
        matches,
        **about,
        exact=exact,
        openings=tournament.opening_count,
        games=tournament.games,
        unfinished=unfinished,
    )


def past(db: Database, wanted: Filter, result: str | None, newest_first: bool) -> ResultTable:
    """`result` is that of the whole match: who won more of its games."""

    def rows() -> Iterator[Sequence[object]]:
        for match in history.find(db, wanted, newest_first=newest_first):
            if match["games"] and (
                result is None or _winner(match) in winners_meant(result, wanted.seats(match))
            ):
                described(match)
                yield [match[name] for name in HISTORY]

    return ResultTable(HISTORY, rows())


def _winner(match: Record) -> str:
    """Alone, succeeding in most games is a win."""
    if not match["second"]:
        return "first" if 2 * match["successes"] > match["games"] else "second"
    lead = match["first_wins"] - match["second_wins"]
    return "first" if lead > 0 else "second" if lead < 0 else "draw"


def winners_meant(result: str, seats: Iterable[int]) -> set[str]:
    """The winners that count as `result` for a policy in `seats`."""
    if result not in ("win", "loss"):
        return {result}
    return {("first", "second")[seat ^ (result == "loss")] for seat in seats}


def outcome_shares(match: Record, exact: bool) -> list[float]:
    return [match[f"exact_{name}"] if exact else match[name] / match["games"] for name in OUTCOMES]


def repeats(match: Record) -> bool:
    """Whether a match is one game over and over, with no luck in its result."""
    exact = [match[name] for name in _EXACT]
    certain = 1 in exact or (None in exact and match["games"] >= _SURELY_REPEATS)
    return bool(match["distinct_games"] == 1 and certain)


def independent_games(match: Record) -> int:
    """A pair that plays each opening one way only adds no evidence by going round them again."""
    games, openings = match["games"], match.get("opening_count") or repeats(match)
    return int(min(games, openings) if openings and match["distinct_games"] <= openings else games)


def described(match: Record) -> Record:
    """Add the figures that are derived from a match's counts."""
    for name in ("policy", "version", *_DERIVED, *_SOLO):
        match.setdefault(name, None)
    if not match["second"]:
        match.update(
            _solo(match) if match["games"] else {},
            policy=match["first"],
            version=match["first_version"],
        )
        match.update(dict.fromkeys(OUTCOMES))
    elif games := match["games"]:
        match.update(
            first_mean_return=match["first_return"] / games,
            second_mean_return=match["second_return"] / games,
        )
        if not repeats(match):
            trials = independent_games(match)
            low, high = mean_interval(match["first_return"], match["first_return_squared"], games)
            match["return_error"] = (high - low) / 2 * math.sqrt(games / trials) or None
            match["sampling_error"] = max(
                margin(match[name] * trials / games, trials) for name in OUTCOMES
            )
    match["played_at"] = iso(match["played_at"])
    return match


def _solo(match: Record) -> Record:
    games, exact = match["games"], match["exact_return"]
    figures = {
        "success_rate": match["successes"] / games,
        "truncation_rate": match["truncated"] / games,
    }
    figures["regret"] = (
        None if exact is None else max(0.0, round(match["optimal_return"] - exact, 10))
    )
    for name, column in (("return", "first_return"), ("steps", "steps")):
        mean, known = match[column] / games, match[f"exact_{name}"]
        figures[f"mean_{name}"] = mean
        low, high = mean_interval(match[column], match[f"{column}_squared"], games)
        if high - low > 1e-6 * max(1, abs(mean)):
            figures |= {f"{name}_low": low, f"{name}_high": high}
        elif games > 1 and (known is None or not math.isclose(known, mean, abs_tol=1e-9)):
            # Equal results need not be certain ones. Allow for a share of games that differ by the figure's own size.
            half = margin(0, games) * max(1, abs(mean))
            figures |= {f"{name}_low": mean - half, f"{name}_high": mean + half}
    return figures


def iso(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="seconds") if moment else None
