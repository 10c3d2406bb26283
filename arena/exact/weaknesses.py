"""How a policy can be beaten. `table` holds its probabilities [positions, choices]."""

import math
from typing import NamedTuple

import numpy as np

from arena.core.arrays import Floats, Ints, Mask
from arena.envs.tabular import TabularEnv
from arena.exact.backward import from_start, objective, value_iteration


class LosingLine(NamedTuple):
    """A game that a policy loses.

    Attributes:
        rows: The row before each choice.
        choices: The choices of both seats, in order.
        chance: The chance that the game goes this way if the opponent tries.
    """

    rows: list[int]
    choices: list[int]
    chance: float


class _Layer(NamedTuple):
    """The moves that reach new rows at one depth: from which `rows`, by which `choices`.

    `sources` has the place of each of those rows among the targets of the layer before.
    """

    sources: Ints
    rows: Ints
    choices: Ints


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
    values, _ = value_iteration(env, rewards, seat, opponent)
    return from_start(env, values)


def shortest_loss(env: TabularEnv, table: Floats, seat: int) -> LosingLine | None:
    """The likeliest of the shortest games that the policy in `seat` can lose.

    It is `None` if the policy cannot lose, and also where `worst_case_loss` is NaN.
    """
    if env.midway is not None:
        return None
    any_legal = np.pad(env.allowed, [(0, 0), (0, 1)])
    moves = np.where((env.movers == seat)[:, None], table, any_legal)
    lost = losses(env, seat)
    seen = np.zeros(len(env.payoffs), bool)
    rows, chances = env.distinct_starts
    layers: list[_Layer] = []
    while len(rows) and len(layers) < env.step_limit:
        seen[rows] = True
        onward = chances[:, None, None] * moves[rows, :, None] * env.chances[rows]
        sources, choices, outcomes = np.nonzero(onward * ~seen[env.targets[rows]])
        targets = env.targets[rows[sources], choices, outcomes]
        chances = onward[sources, choices, outcomes]
        ways = _likeliest_ways(targets, chances)
        losing = ways[lost[targets[ways]]]
        kept = losing if len(losing) else ways[targets[ways] < env.positions]
        layers.append(_Layer(sources[kept], rows[sources[kept]], choices[kept]))
        rows = targets[kept]
        chances = chances[kept]
        if len(losing):
            return _traced(layers, float(chances[0]))
    return None


def _likeliest_ways(targets: Ints, chances: Floats) -> Ints:
    """The index of the likeliest way to each distinct target, the likeliest of all first."""
    order = np.argsort(-chances, kind="stable")
    _, firsts = np.unique(targets[order], return_index=True)
    return order[np.sort(firsts)]


def _traced(layers: list[_Layer], chance: float) -> LosingLine:
    """The line that ends with the first move of the last layer."""
    rows = []
    choices = []
    place = 0
    for layer in reversed(layers):
        rows.append(int(layer.rows[place]))
        choices.append(int(layer.choices[place]))
        place = int(layer.sources[place])
    return LosingLine(rows[::-1], choices[::-1], chance)
