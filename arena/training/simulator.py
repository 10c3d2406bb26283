"""An environment's tables as plain lists, which Python indexes fastest, one move at a time.

A move is a flat index into [rows, choices], and an edge is one into [rows, choices, outcomes].
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from arena.core.arrays import Floats, Ints
from arena.envs.tabular import TabularEnv

# These are plain tuples, which unpack faster than named ones.
Option = tuple[int, int, int]
"""An entry of the table, its move, and the row that the move's first outcome leads to."""

Getter = Callable[[list[Any]], Sequence[Any]]
"""Takes the items of a position's legal moves from a list that has one for each entry."""

Turn = tuple[int, Getter, list[Option], int]
"""A position's mover, getter, options and number of legal moves. The last option is a forfeit."""

End = tuple[Sequence[float], Sequence[int]]
"""Each seat's last reward, and each seat's result."""


class Simulator:
    """What the tabular trainers look up as they play.

    A list of bounds holds cumulative probabilities, so that `bisect` draws from it.

    Args:
        env: The environment's tables.
        entries: The entry [positions, actions] of each move.
        rewards: The rewards [rows, choices, outcomes, seats] to learn from.
        opponent: The opponent's probabilities [positions, choices], if there is one.

    Attributes:
        turns: A `Turn` for each position.
        ends: An `End` for each way in which a game can end.
        starts: The rows in which a game can start.
        start_bounds: Their bounds. Empty if there is one start.
        reply_bounds: For each position, the bounds of the opponent's options.
        outcomes: The number of outcomes that each move has.
        outcome_bounds: For each move, the bounds of its outcomes. Empty if there is no chance.
        targets: The row that each edge leads to. Empty if there is no chance.
        midway_rewards: Each edge's two rewards. Empty if only a game's end is rewarded.
    """

    def __init__(
        self, env: TabularEnv, entries: Ints, rewards: Floats, opponent: Floats | None
    ) -> None:
        # Each position's legal moves are a span of the list of all of them.
        spans = list(pairwise([0, *env.allowed.sum(axis=1).cumsum().tolist()]))
        self.turns = _turns(env, entries, spans)

        starts, start_chances = env.starts()
        self.starts = starts.tolist()
        self.start_bounds = _bounds(start_chances[None])[0, :-1].tolist()

        self.reply_bounds: list[list[float]] = []
        if opponent is not None:
            bounds = _bounds(opponent)[np.nonzero(env.allowed)].tolist()
            self.reply_bounds = [bounds[start:end] for start, end in spans]

        self.outcomes = env.targets.shape[2]
        self.outcome_bounds: list[list[float]] = []
        self.targets: list[int] = []
        if self.outcomes > 1:
            self.outcome_bounds = _bounds(env.chances.reshape(-1, self.outcomes)).tolist()
            self.targets = env.targets.ravel().tolist()

        # A solo task gets a second seat that earns nothing.
        self._rewards = np.pad(rewards.reshape(-1, env.seats), [(0, 0), (0, 2 - env.seats)])
        self.midway_rewards = self._rewards.tolist() if env.midway is not None else []
        self.ends = _ends(env, self._rewards)

    def rewards(self, edge: int) -> Sequence[float]:
        """What each seat earns on an edge."""
        rewards: list[float] = self._rewards[edge].tolist()
        return rewards


def _turns(env: TabularEnv, entries: Ints, spans: Sequence[tuple[int, int]]) -> list[Turn]:
    choices = env.actions + 1
    rows, actions = np.nonzero(env.allowed)
    legal_entries = entries[rows, actions].tolist()
    moves = (rows * choices + actions).tolist()
    targets = env.targets[rows, actions, 0].tolist()
    options = list(zip(legal_entries, moves, targets, strict=True))
    turns = []
    for row, seat in enumerate(env.movers.tolist()):
        start, end = spans[row]
        forfeit = (-1, row * choices + choices - 1, env.positions + seat)
        getter = _getter(legal_entries[start:end])
        turns.append((seat, getter, [*options[start:end], forfeit], end - start))
    return turns


def _getter(entries: Sequence[int]) -> Getter:
    if len(entries) > 1:
        return itemgetter(*entries)
    return itemgetter(slice(entries[0], entries[0] + 1))  # one index would not give a sequence


def _ends(env: TabularEnv, edge_rewards: Floats) -> list[End]:
    targets = env.targets[: env.positions].ravel()
    rewards_on_arrival = np.zeros((len(env.payoffs), 2))
    rewards_on_arrival[targets] = edge_rewards[: len(targets)]
    results = env.results if env.seats == 2 else env.successes[:, None]
    final_rewards = rewards_on_arrival[env.positions :].tolist()
    final_results = results[env.positions :].astype(int).tolist()
    return list(zip(final_rewards, final_results, strict=True))


def _bounds(probabilities: Floats) -> Floats:
    running = probabilities.cumsum(axis=1)
    bounds: Floats = running / running[:, -1:]
    return bounds
