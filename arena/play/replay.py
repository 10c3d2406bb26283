"""Putting recorded moves through the engine again."""

import numpy as np

from arena.core.arrays import Ints, Mask
from arena.core.luck import Luck
from arena.envs.base import Environment, States
from arena.envs.tabular import tabular
from arena.play.engine import play
from arena.play.games import Games


def breaks_rules(env: Environment, games: Games, luck: Luck) -> Mask:
    """Which games have an illegal move, stop too early or too late, or claim a result that their moves do not give."""
    engine = tabular(env) or env
    recorded = _padded(games, max(env.step_limit, len(games.moves)))

    def choose(states: States, rows: Ints, luck: Luck) -> Ints:
        moves = recorded[luck.step, rows]
        legal = engine.legal(states)[np.arange(len(rows)), moves % env.actions] & (
            moves < env.actions
        )
        return np.where(legal, moves, env.no_move)

    again = play(engine, choose, np.arange(len(games)), luck)
    differ: Mask = (
        (_padded(again, len(recorded)) != recorded).any(axis=0)
        | ~np.isclose(again.returns, games.returns).all(axis=1)
        | (again.endings != games.endings)
    )
    return differ


def positions(env: Environment, actions: list[int], luck: Luck) -> list[States]:
    """The position before the first of one game's `actions` and after each, as batches of one."""
    states = [env.start(luck)]
    for step, action in enumerate(actions):
        states.append(env.step(states[-1], np.array([action]), luck.at(step)).states)
    return states


def _padded(games: Games, steps: int) -> Ints:
    return np.pad(
        games.moves, [(0, steps - len(games.moves)), (0, 0)], constant_values=games.no_move
    )
