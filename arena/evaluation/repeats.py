"""How much evidence a match holds, when some of its games are the same game again."""

from arena.envs.base import Environment
from arena.play.tally import DISTINCT_CAP
from arena.store import blocks
from arena.store.database import Database
from arena.store.matches import Match

_FEW_GAMES = 100
_COMPARED = 32


def mostly_repeats(match: Match) -> bool:
    """Whether a match played a few games over and over."""
    games = match.result.games
    distinct = match.result.distinct_games
    return games > 1 and distinct <= max(1, min(_FEW_GAMES, games // 4))


def independent_games(db: Database, env: Environment, match: Match) -> int:
    """How many games a match counts as.

    A pair that plays each opening one way adds nothing by going round the openings again. In a
    large game, a few games repeated say little about strength, so each counts once. In a small game
    or one with chance, a game recurs simply because it is likely, and counts each time.
    """
    openings = match.tournament.opening_count
    if openings and _goes_round(db, env, match, openings):
        return openings
    if mostly_repeats(match) and env.is_large:
        return match.result.distinct_games
    return match.result.games


def _goes_round(db: Database, env: Environment, match: Match, openings: int) -> bool:
    result = match.result
    if not result.distinct_games <= openings < result.games:
        return False
    if result.distinct_games < DISTINCT_CAP:
        return True
    count = min(_COMPARED, result.games - openings)
    first_round, second_round = (
        [
            actions
            for _, games in blocks.read(db, match.series, start, start + count, env.no_move)
            for actions in games.actions()
        ]
        for start in (0, openings)
    )
    return first_round == second_round
