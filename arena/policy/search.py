"""Opponents that look ahead, compiled with numba. Results and values are for the player who has just moved."""

import math
from typing import Any

import numpy as np
from numba import njit

from arena.core.arrays import Array, Floats, Ints, Mask, normalised, representatives
from arena.core.luck import Luck
from arena.envs.base import Environment, States
from arena.envs.jitted import GOING_ON, moved, permits, positions_of, rules_of
from arena.policy.base import Policy

_EXPLORATION = 1.4
_WIN = 1000


class Minimax(Policy):
    """Any move that is best `depth` moves ahead, counting an unfinished game as a draw and a sooner win as better."""

    batch_games = 1000

    def __init__(self, env: Environment, depth: int) -> None:
        self._env, self._rules, self._depth = env, rules_of(env), depth

    def values(self, states: States) -> Floats:
        firsts, index = representatives(self._env.key(states))
        values: Floats = (
            _minimax(*self._rules, positions_of(self._env, states[firsts]), self._depth)[index]
            / _WIN
        )
        return values

    def support(self, states: States, luck: Luck | None = None) -> Mask:
        values = self.values(states)
        best: Mask = values == np.nanmax(values, axis=1, keepdims=True)
        return best

    def probabilities(self, states: States, luck: Luck | None = None) -> Floats:
        return np.pad(normalised(self.support(states)), [(0, 0), (0, 1)])


class MonteCarlo(Policy):
    """UCT with one random playout for each simulation, and proven wins and losses backed up (Winands et al., 2008)."""

    positional = False
    batch_games = 1000

    def __init__(self, env: Environment, simulations: int) -> None:
        self._env, self._rules, self._simulations = env, rules_of(env), simulations

    def probabilities(self, states: States, luck: Luck | None = None) -> Floats:
        positions, seeds = (
            positions_of(self._env, states),
            (luck or Luck.plain(len(states))).step_seeds(),
        )
        moves = _search_all(*self._rules, positions, seeds, self._simulations, self._env.step_limit)
        return np.asarray(np.eye(self._env.actions + 1)[moves])


@njit(nogil=True)  # numba cannot cache a recursive function
def _negamax(
    actions: int,
    masks: Array,
    table: Array,
    one: Any,
    two: Any,
    action: int,
    depth: int,
    low: int,
    high: int,
) -> int:
    """The value of `action`, if it lies between `low` and `high`. Each move until the end takes one off a win."""
    one, two, result = moved(masks, table, one, two, action)
    if result != GOING_ON or depth == 1:
        return 0 if result == GOING_ON else result * (_WIN + depth)
    worst, replies = high, 0
    for turn in range(actions):
        reply = actions // 2 + (turn + 1) // 2 * (1 - turn % 2 * 2)  # from the centre outwards
        if worst > low and permits(masks, table, one, two, reply):
            worst, replies = (
                min(
                    worst,
                    -_negamax(actions, masks, table, one, two, reply, depth - 1, -worst, -low),
                ),
                1,
            )
    return worst if replies else 0


@njit(nogil=True)
def _minimax(actions: int, masks: Array, table: Array, positions: Array, depth: int) -> Floats:
    values = np.full((len(positions), actions), np.nan)
    bound = _WIN + depth + 1
    for row in range(len(positions)):
        one, two = positions[row, 0], positions[row, 1]
        for action in range(actions):
            if permits(masks, table, one, two, action):
                value = _negamax(actions, masks, table, one, two, action, depth, -bound, bound)
                values[row, action] = value - np.sign(value) * (depth - 1)
    return values


@njit(nogil=True, cache=True, forceinline=True)
def _below(stream: Array, bound: int) -> int:
    """The next number of a 64-bit linear congruential generator, scaled from its high bits."""
    stream[0] = stream[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int((stream[0] >> np.uint64(32)) * np.uint64(bound) >> np.uint64(32))


@njit(nogil=True, cache=True)
def _playout(
    actions: int,
    masks: Array,
    table: Array,
    one: Any,
    two: Any,
    stream: Array,
    options: Array,
    limit: int,
) -> int:
    sign = -1
    for _ in range(limit):
        count = 0
        for action in range(actions):
            options[count] = action
            count += permits(masks, table, one, two, action)
        if count == 0:
            break
        one, two, result = moved(masks, table, one, two, options[_below(stream, count)])
        if result != GOING_ON:
            return int(sign * result)
        sign = -sign
    return 0


@njit(nogil=True, cache=True)
def _search_all(
    actions: int,
    masks: Array,
    table: Array,
    positions: Array,
    seeds: Array,
    simulations: int,
    limit: int,
) -> Ints:
    """A node's children are stored together, from `first` up to `last`, in random order."""
    size = simulations * actions + 1
    first, last, move = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size, np.int64)
    proven, visits, total = np.zeros(size, np.int64), np.zeros(size), np.zeros(size)
    path, options = np.zeros(simulations + 1, np.int64), np.zeros(actions, np.int64)
    chosen = np.zeros(len(positions), np.int64)
    for row in range(len(positions)):
        stream, used = seeds[row : row + 1] * np.uint64(0x9E3779B97F4A7C15), 1
        first[0], proven[0], visits[0] = 0, GOING_ON, 0
        for _ in range(simulations):
            one, two, node, depth = positions[row, 0], positions[row, 1], 0, 0
            while proven[node] == GOING_ON and (node == 0 or visits[node] > 0):
                if first[node] == 0:
                    first[node] = used
                    for action in range(actions):
                        if permits(masks, table, one, two, action):
                            other = first[node] + _below(stream, used - first[node] + 1)
                            move[used], proven[used] = move[other], proven[other]
                            move[other], proven[other] = (
                                action,
                                moved(masks, table, one, two, action)[2],
                            )
                            first[used], visits[used], total[used] = 0, 0, 0
                            used += 1
                    last[node] = used
                child, best, scale = (
                    -1,
                    -np.inf,
                    _EXPLORATION * math.sqrt(math.log(visits[node] + 1)),
                )
                for other in range(first[node], last[node]):
                    if proven[other] != GOING_ON:
                        score = 1e9 * proven[other]
                    elif visits[other] == 0:
                        score = 1e6
                    else:
                        score = total[other] / visits[other] + scale / math.sqrt(visits[other])
                    if score > best:
                        child, best = other, score
                if child < 0:
                    proven[node] = 0
                    break
                one, two, _ = moved(masks, table, one, two, move[child])
                node, depth = child, depth + 1
                path[depth] = node
            value = proven[node]
            if value == GOING_ON:
                value = _playout(actions, masks, table, one, two, stream, options, limit)
            for back in range(depth, -1, -1):
                node = path[back]
                visits[node] += 1
                total[node] += value
                value = -value
                if back < depth and proven[path[back + 1]] != GOING_ON:
                    if proven[path[back + 1]] == 1:
                        proven[node] = -1
                    else:
                        reply = proven[first[node] : last[node]].max()
                        proven[node] = GOING_ON if reply == GOING_ON else -reply
            if proven[0] != GOING_ON:
                break
        best = -np.inf
        for other in range(first[0], last[0]):
            score = visits[other] + total[other] / (2 * visits[other] + 1)
            if proven[other] != GOING_ON:
                score += 1e9 * proven[other]
            if score > best:
                chosen[row], best = move[other], score
    return chosen
