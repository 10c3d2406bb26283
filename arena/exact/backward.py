"""Best play, by backing values up through the transition table."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from arena.core.arrays import Floats, Ints, Mask, sums
from arena.envs.tabular import TabularEnv

TOLERANCE = 1e-9
_UNLIMITED = 50_000  # sweeps, which stop as soon as the values settle


class _Edges(NamedTuple):
    """Transitions that can happen. Their `moves` index [choices, positions]: numpy reduces a long last axis fastest."""

    moves: Ints
    edges: Ints
    targets: Ints
    chances: Floats


@lru_cache(maxsize=64)
def _edges(env: TabularEnv) -> _Edges:
    rows, choices, edges = env.transitions(np.arange(env.positions))
    moves = choices * env.positions + rows
    return _Edges(moves, edges, env.targets.take(edges).astype(np.intp), env.chances.take(edges))


def value_iteration(
    env: TabularEnv,
    rewards: Floats,
    seat: int,
    opponent: Floats | None = None,
    allowed: Mask | None = None,
    steps: int | None = None,
) -> tuple[Floats, Floats]:
    """What each row [rows] and each choice [positions, choices] is worth to `seat` if it plays its best.

    `rewards` [rows, choices, outcomes] are what it seeks within `steps`, by default the step limit, using the
    `allowed` actions. The other seat plays by the probabilities `opponent`, or else does all it can to deny them.
    """
    moves, edges, targets, chances = _edges(env)
    shape, size = (env.actions + 1, env.positions), (env.actions + 1) * env.positions
    immediate = sums(moves, chances * rewards.reshape(-1).take(edges), size).reshape(shape)
    permitted = np.vstack(
        [(env.allowed if allowed is None else allowed).T, np.zeros(env.positions, bool)]
    )
    barred = np.where(permitted, 0, np.inf)
    mine, replies = env.movers == seat, None if opponent is None else opponent.T.copy()
    values = np.zeros(len(env.payoffs))
    for _ in range(steps or env.step_limit):
        worth = immediate + sums(moves, chances * values.take(targets), size).reshape(shape)
        update = (worth - barred).max(axis=0)
        if env.seats > 1:
            if replies is not None:
                update = np.where(mine, update, (worth * replies).sum(axis=0))
            elif not env.cooperative:
                update = np.where(mine, update, (worth + barred).min(axis=0))
        settled = np.abs(update - values[: env.positions]).max() < 1e-13
        values[: env.positions] = update
        if settled:
            break
    return values, worth.T


def objective(env: TabularEnv, seat: int) -> Floats:
    """What `seat` plays for under best play [rows, choices, outcomes].

    Alone, that is its reward, and in a cooperative game the seats' mean reward. Otherwise it is
    half its lead over the other seat, which in a zero-sum game is again its reward.
    """
    own = env.rewards[..., seat]
    if env.seats == 1:
        return own
    other = env.rewards[..., 1 - seat]
    return (own + other) / 2 if env.cooperative else (own - other) / 2


def from_start(env: TabularEnv, values: Floats) -> float:
    rows, chances = env.starts()
    return round(float(chances @ values[rows]), 12)


@lru_cache(maxsize=64)
def optimal_return(env: TabularEnv) -> float:
    """The most that the first seat can expect within the step limit, if it may go by the steps that are left."""
    return from_start(env, value_iteration(env, env.rewards[..., 0], seat=0)[0])


@lru_cache(maxsize=64)
def perfect_values(env: TabularEnv) -> Floats:
    """What each action [positions, actions] is worth to the mover under best play with no step limit.

    An illegal one is worth minus infinity.
    """
    worth = value_iteration(env, objective(env, 0), seat=0, steps=_UNLIMITED)[1][:, :-1]
    if not env.cooperative:
        worth = worth * (1 - 2 * env.movers[:, None])
    return np.where(env.allowed, worth + 0.0, -np.inf)


@lru_cache(maxsize=64)
def perfect_moves(env: TabularEnv) -> Mask:
    """The moves that keep the value. Alone, only the quickest of those, since the others may go round for ever."""
    keeping = best(perfect_values(env))
    if env.seats > 1 and not env.cooperative:
        return keeping
    delays = np.zeros(env.chances.shape)
    delays[: env.positions] = -1
    worth = value_iteration(env, delays, seat=0, allowed=keeping, steps=_UNLIMITED)[1][:, :-1]
    return best(np.where(keeping, worth, -np.inf))


def best(values: Floats) -> Mask:
    """The entries that equal their row's highest, apart from rounding."""
    top: Mask = values >= values.max(axis=1, keepdims=True) - TOLERANCE
    return top
