"""How a policy can be beaten. `table` holds its probabilities [positions, choices]."""

import math

import numpy as np

from arena.core.arrays import Floats, Ints, Mask
from arena.envs.tabular import TabularEnv
from arena.exact.backward import from_start, objective, value_iteration


def losses(env: TabularEnv, seat: int) -> Mask:
    """The rows that end a game which `seat` lost."""
    lost: Mask = env.results[:, seat] < 0
    return lost


def worst_case_loss(env: TabularEnv, table: Floats, seat: int) -> float:
    """The highest chance that any opponent has of beating the policy in `seat`.

    It is NaN where rewards come before the last move, since the winner then depends on the path.
    """
    if env.midway is not None:
        return math.nan
    return _value(env, losses(env, seat)[env.targets].astype(float), 1 - seat, table)


def best_response(env: TabularEnv, table: Floats, seat: int) -> float:
    """The highest return that any opponent can expect against the policy in `seat`.

    It is NaN if the policy can forfeit in a game with rewards before the last move.
    """
    if _can_wipe_rewards(env, table, seat):
        return math.nan
    return _value(env, env.rewards[..., 1 - seat], 1 - seat, table)


def exploitability(env: TabularEnv, table: Floats, seat: int) -> float:
    """How much worse than perfect play the policy in `seat` does, when the other seat knows it.

    The other seat plays for its lead. In a cooperative game it helps all it can, and the
    shortfall is in the policy's return. It is NaN where `best_response` is.
    """
    if _can_wipe_rewards(env, table, seat):
        return math.nan
    other = 1 - seat
    if env.cooperative:
        rewards = env.rewards[..., seat]
        shortfall = _value(env, rewards, other, None) - _value(env, rewards, other, table)
    else:
        lead = objective(env, other)
        shortfall = _value(env, lead, other, table) - _value(env, lead, other, None)
    return max(0.0, shortfall)


def _can_wipe_rewards(env: TabularEnv, table: Floats, seat: int) -> bool:
    """Whether the policy can be led to a forfeit that replaces rewards earned on the way."""
    if env.midway is None:
        return False
    forfeits = env.targets == env.positions + seat
    return _value(env, forfeits.astype(float), 1 - seat, table) > 0


def _value(env: TabularEnv, rewards: Floats, seat: int, opponent: Floats | None) -> float:
    return from_start(env, value_iteration(env, rewards, seat, opponent)[0])


def shortest_loss(
    env: TabularEnv, table: Floats, seat: int
) -> tuple[list[int], list[int], float] | None:
    """The shortest game that the policy in `seat` can lose, and the likeliest of those, if there is any.

    Gives the row before each choice, the choices, and the chance that the game goes that way if the opponent tries.
    """
    if env.midway is not None:
        return None
    moves = np.where((env.movers == seat)[:, None], table, np.pad(env.allowed, [(0, 0), (0, 1)]))
    rows, chances = env.distinct_starts
    lost, seen = losses(env, seat), np.zeros(len(env.payoffs), bool)
    layers: list[tuple[Ints, Ints, Ints]] = []
    while len(rows) and len(layers) < env.step_limit:
        seen[rows] = True
        onward = chances[:, None, None] * moves[rows, :, None] * env.chances[rows]
        sources, choices, outcomes = np.nonzero(onward * ~seen[env.targets[rows]])
        targets, chances = (
            env.targets[rows[sources], choices, outcomes],
            onward[sources, choices, outcomes],
        )
        order = np.argsort(-chances, kind="stable")
        kept = order[
            np.sort(np.unique(targets[order], return_index=True)[1])
        ]  # the likeliest way to each
        kept = (
            kept[lost[targets[kept]]][:1]
            if (found := lost[targets].any())
            else kept[targets[kept] < env.positions]
        )
        layers.append((sources[kept], rows[sources[kept]], choices[kept]))
        rows, chances = targets[kept], chances[kept]
        if found:
            return *_traced(layers), float(chances[0])
    return None


def _traced(layers: list[tuple[Ints, Ints, Ints]]) -> tuple[list[int], list[int]]:
    place, rows, choices = 0, [], []
    for sources, before, chosen in reversed(layers):
        rows.append(int(before[place]))
        choices.append(int(chosen[place]))
        place = int(sources[place])
    return rows[::-1], choices[::-1]
