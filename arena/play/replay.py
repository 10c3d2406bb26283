"""Replaying games: putting their recorded moves through the rules again."""

import numpy as np

from arena.core.arrays import Ints, Mask
from arena.core.luck import Luck
from arena.envs.base import Environment, States
from arena.envs.tabular import tabular
from arena.play.engine import play
from arena.play.games import Games


def breaks_rules(env: Environment, games: Games, luck: Luck) -> Mask:
    """Which games have an illegal move, the wrong length, or a result that their moves do not give.

    Args:
        env: The rules.
        games: The records to check.
        luck: The random stream that each was played with.
    """
    engine = tabular(env) or env
    recorded = _padded(games, max(env.step_limit, len(games.moves)))

    def choose(states: States, rows: Ints, luck: Luck) -> Ints:
        moves = recorded[luck.step, rows]
        is_action = moves < env.actions
        is_legal = engine.legal(states)[np.arange(len(rows)), moves % env.actions]
        return np.where(is_action & is_legal, moves, env.no_move)

    replayed = play(engine, choose, np.arange(len(games)), luck)
    differ: Mask = (
        (_padded(replayed, len(recorded)) != recorded).any(axis=0)
        | ~np.isclose(replayed.returns, games.returns).all(axis=1)
        | (replayed.endings != games.endings)
    )
    return differ


def positions(env: Environment, actions: list[int], luck: Luck) -> list[States]:
    """One game's first position and the one after each of its `actions`, as batches of one."""
    states = [env.start(luck)]
    for step, action in enumerate(actions):
        states.append(env.step(states[-1], np.array([action]), luck.at(step)).states)
    return states


def _padded(games: Games, steps: int) -> Ints:
    missing = steps - len(games.moves)
    return np.pad(games.moves, [(0, missing), (0, 0)], constant_values=games.no_move)
