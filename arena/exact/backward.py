"""Best play, by backing values up through the transition table."""

from functools import cache

import numpy as np

from arena.core.arrays import Floats, Mask
from arena.envs.compiled import Compiled

TOLERANCE = 1e-9


def backed_up(env: Compiled, rewards: Floats, seat: int, opponent: Floats | None = None) -> tuple[Floats, Floats]:
    """What each row [rows] and each choice [positions, choices] is worth to `seat` if it plays its best.

    `rewards` [rows, choices, outcomes] are what it seeks. The other seat plays by the probabilities `opponent`
    [positions, choices], or else does all it can to deny them.
    """
    live = slice(env.positions)
    # Choices come first in these arrays: numpy reduces a long last axis far faster than a short one.
    targets, chances = env.targets[live].T.astype(np.intp, order="C"), env.chances[live].T.copy()
    immediate = (chances * rewards[live].T).sum(axis=0)
    barred = np.where(np.vstack([env.allowed.T, np.zeros(env.positions, bool)]), 0, np.inf)
    mine, replies = env.movers == seat, None if opponent is None else opponent.T.copy()
    values = np.zeros(len(env.payoffs))
    for _ in range(env.step_limit):
        worth: Floats = immediate + (chances * values.take(targets)).sum(axis=0)
        theirs = (worth + barred).min(axis=0) if replies is None else (worth * replies).sum(axis=0)
        update = np.where(mine, (worth - barred).max(axis=0), theirs)
        if np.array_equal(update, values[live]):
            break
        values[live] = update
    return values, worth.T


@cache
def perfect_values(env: Compiled) -> Floats:
    """What each action [positions, actions] is worth to the mover under best play; minus infinity if illegal."""
    worth = backed_up(env, env.rewards[..., 0], seat=0)[1][:, :-1]
    return np.where(env.allowed, worth * (1 - 2 * env.movers[:, None]) + 0.0, -np.inf)


def best(values: Floats) -> Mask:
    """The entries that equal their row's highest, apart from rounding."""
    top: Mask = values >= values.max(axis=1, keepdims=True) - TOLERANCE
    return top
