"""Finding out what kind of game a set of rules makes, so that its author need not say.

The answers depend on the rules alone, so every process finds the same ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from arena.core.arrays import Array, Floats, Ints, Mask, find
from arena.core.luck import Luck, pick, thresholds
from arena.envs.listing import reachable

if TYPE_CHECKING:
    from arena.envs.base import Environment, Listable, Outcomes

_GAMES = 200
_SLOW_GAMES = 50  # of an environment that steps its games one by one
_TOLERANCE = 1e-6  # relative to the largest reward; float32 rewards round that much


@dataclass(frozen=True)
class Traits:
    """What was found out. The defaults are those of a board game.

    Attributes:
        has_chance: Whether the same moves can lead to different games.
        pays_midway: Whether a reward can come before the last move.
        constant_sum: Whether the seats' returns add up to the same in every game.
        equal_returns: Whether the seats have the same return as each other in every game.
        lowest_reward: The lowest reward of one move.
        largest_reward: The largest size of one move's reward, whatever its sign.
    """

    has_chance: bool = False
    pays_midway: bool = False
    constant_sum: bool = True
    equal_returns: bool = False
    lowest_reward: float = -1.0
    largest_reward: float = 1.0


class _Turn(NamedTuple):
    """One move in each of the random `games` that are still on, and what came of it."""

    games: Ints
    states: Array
    actions: Ints
    rewards: Floats
    ended: Mask


def probe(env: "Environment") -> Traits:
    """The traits that random games show. What is very rare in them may be missed."""
    returns = np.zeros((_game_count(env), env.seats))
    lowest = 0.0
    largest = 0.0
    pays_midway = False
    for turn in _random_games(env):
        returns[turn.games] += turn.rewards
        lowest = min(lowest, float(turn.rewards.min()))
        largest = max(largest, float(np.abs(turn.rewards).max()))
        pays_midway |= bool(turn.rewards[~turn.ended].any())
    tolerance = _TOLERANCE * largest
    return Traits(
        has_chance=_varies_with_luck(env),
        pays_midway=pays_midway,
        constant_sum=bool(np.ptp(returns.sum(axis=1)) <= tolerance),
        equal_returns=bool(np.ptp(returns, axis=1).max() <= tolerance),
        lowest_reward=lowest,
        largest_reward=largest,
    )


def lists_chance(env: "Listable") -> bool:
    """Whether the start, or any move of the random games, lists more than one outcome."""
    if _several(env.starts()[1]):
        return True
    turns = _random_games(env)
    return any(_several(env.outcomes(turn.states, turn.actions).chances) for turn in turns)


def distinct_share(env: "Environment") -> float:
    """How many different sequences of moves the random games have, as a share of their number."""
    lines: list[list[int]] = [[] for _ in range(_game_count(env))]
    for turn in _random_games(env):
        for game, action in zip(turn.games.tolist(), turn.actions.tolist(), strict=True):
            lines[game].append(action)
    return len(set(map(tuple, lines))) / len(lines)


def survey(env: "Listable") -> Traits:
    """The exact traits of a small environment, from every move in every position."""
    states = reachable(env)
    states = states[env.key(states).argsort()]
    rows, actions = np.nonzero(env.legal(states))
    after = env.outcomes(states[rows], actions)
    possible = after.chances > 0
    rewards = after.rewards[possible].astype(float)
    largest = float(np.abs(rewards).max())
    constant_sum = False
    equal_returns = False
    if env.seats == 2:
        paths = _Paths(env, states, rows, after)
        totals = paths.extremes(rewards[:, 0] + rewards[:, 1])
        leads = paths.extremes(rewards[:, 0] - rewards[:, 1])
        tolerance = _TOLERANCE * largest
        constant_sum = bool(np.ptp(totals) <= tolerance)
        equal_returns = bool(np.abs(leads).max() <= tolerance)
    return Traits(
        has_chance=_several(env.starts()[1]) or _several(after.chances),
        pays_midway=bool(after.rewards[possible & ~after.finished].any()),
        constant_sum=constant_sum,
        equal_returns=equal_returns,
        lowest_reward=float(rewards.min()),
        largest_reward=largest,
    )


class _Paths:
    """All the games of a small environment, as paths along the outcomes that can happen."""

    def __init__(self, env: "Listable", states: Array, rows: Ints, after: "Outcomes") -> None:
        """`states` are in order of key, and `after` has each legal move, made in its `rows`."""
        keys = env.key(states)
        possible = after.chances > 0
        going_on = ~after.finished[possible]
        self._sources = rows[np.nonzero(possible)[0]]
        self._targets = np.full(len(self._sources), len(states))  # one more row, for the end
        if going_on.any():
            self._targets[going_on] = find(keys, env.key(after.states[possible][going_on]))[0]
        starts, chances = env.starts()
        self._starts = find(keys, env.key(starts[chances > 0]))[0]
        self._positions = len(states)
        self._step_limit = env.step_limit

    def extremes(self, amounts: Floats) -> Floats:
        """The lowest and highest total that a game can collect, given each outcome's amount."""
        return np.array([-self._highest(-amounts), self._highest(amounts)])

    def _highest(self, amounts: Floats) -> float:
        totals = np.zeros(self._positions + 1)
        for _ in range(self._step_limit):
            longer = np.append(np.full(self._positions, -np.inf), 0)
            np.maximum.at(longer, self._sources, amounts + totals[self._targets])
            if np.array_equal(longer, totals):
                break
            totals = longer
        return float(totals[self._starts].max())


def _several(chances: Floats) -> bool:
    """Whether any row of `chances` [..., outcomes] allows more than one outcome."""
    return bool(((chances > 0).sum(axis=-1) > 1).any())


def _varies_with_luck(env: "Environment") -> bool:
    """Whether the same choices, under other luck, give games that look different."""
    for one, other in zip(_random_games(env), _random_games(env, luck_seed=2), strict=True):
        same = (
            np.array_equal(one.actions, other.actions)
            and np.array_equal(one.rewards, other.rewards)
            and np.array_equal(one.ended, other.ended)
            and np.array_equal(env.observe(one.states), env.observe(other.states))
        )
        if not same:
            return True
    return False


def _game_count(env: "Environment") -> int:
    return _GAMES if env.vectorised else _SLOW_GAMES


def _random_games(env: "Environment", luck_seed: int = 1) -> Iterator[_Turn]:
    """Play random games in step. The draws that choose moves are the same for any `luck_seed`."""
    games = np.arange(_game_count(env))
    choosing = Luck.plain(len(games))
    luck = Luck.plain(len(games), luck_seed)
    states = env.start(luck)
    for step in range(env.step_limit):
        bounds = thresholds(env.legal(states).astype(float))
        actions = pick(bounds, choosing.take(games).at(step).for_choice())
        after, rewards, endings = env.step(states, actions, luck.take(games).at(step))
        if rewards is None:
            rewards = np.zeros((len(games), env.seats))
        ended = endings != 0
        yield _Turn(games, states, actions, rewards, ended)
        if ended.all():
            return
        games = games[~ended]
        states = after[~ended]
