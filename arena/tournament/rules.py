"""Whether a stored tournament was played under the rules that this process has."""

from arena.core.errors import ArenaError
from arena.envs.base import Environment
from arena.envs.registry import is_available, make
from arena.store.tournaments import Tournament

ANY_NO_MOVE = 2**16 - 1
"""Pads the moves of games whose environment is not at hand. No action has this id."""


def played_under(env: Environment, tournament: Tournament) -> bool:
    """Whether the tournament's games are known to be those of `env` as it is now."""
    stored = (tournament.env, tournament.rules_version, tournament.rules_id)
    return stored == (env.spec, env.version, env.rules_id)


def why_not_current(tournament: Tournament) -> str | None:
    """Why the tournament's rules are not at hand, or None if they are."""
    if not is_available(tournament.env):
        return f"{tournament.env} is not installed or registered here"
    env = make(tournament.env)
    if played_under(env, tournament):
        return None
    if tournament.rules_version == env.version and tournament.rules_id is None:
        return f"arena 0.1.0 did not record the rules of {tournament.env}"
    return f"the rules of {tournament.env} have changed"


def no_move_of(tournament: Tournament) -> int:
    """What to pad the tournament's moves with, whether or not its rules are at hand."""
    return ANY_NO_MOVE if why_not_current(tournament) else make(tournament.env).no_move


def require_current(tournament: Tournament) -> None:
    """Refuse to add games to a tournament whose rules are not at hand."""
    make(tournament.env)  # if it is missing, this says how to get it
    reason = why_not_current(tournament)
    if reason:
        raise ArenaError(
            f"Tournament {tournament} cannot be played on, since {reason}. Start a new one."
        )
