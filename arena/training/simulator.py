"""A compiled environment as plain lists, which Python indexes fastest when it plays one move at a time."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from arena.core.arrays import Floats, Ints
from arena.envs.tabular import TabularEnv

Option = tuple[int, int, int]
"""An entry of the table, a move (a flat index into [rows, choices]), and the row that its first outcome leads to."""


class Simulator:
    """`turns` has for each position its seat, a getter of its entries, its options, and how many of those are legal
    moves. A forfeit follows them. `ends` has each seat's reward and result for each way that a game can end."""

    def __init__(
        self, env: TabularEnv, entries: Ints, rewards: Floats, opponent: Floats | None
    ) -> None:
        choices, self.width = env.targets.shape[1:]
        rows, actions = np.nonzero(env.allowed)
        flat = entries[rows, actions].tolist()
        moves, targets = rows * choices + actions, env.targets[rows, actions, 0]
        options = list(zip(flat, moves.tolist(), targets.tolist(), strict=True))
        spans = list(pairwise([0, *env.allowed.sum(axis=1).cumsum().tolist()]))
        self.turns: list[tuple[int, Callable[[list[Any]], Sequence[Any]], list[Option], int]] = []
        for row, (seat, (start, end)) in enumerate(zip(env.movers.tolist(), spans, strict=True)):
            own = flat[start:end]
            getter = itemgetter(*own) if len(own) > 1 else itemgetter(slice(own[0], own[0] + 1))
            forfeit = (-1, row * choices + choices - 1, env.positions + seat)
            self.turns.append((seat, getter, [*options[start:end], forfeit], len(own)))
        self.replies: list[list[float]] = []
        if opponent is not None:
            bounds = _bounds(opponent)[rows, actions].tolist()
            self.replies = [bounds[start:end] for start, end in spans]
        self.outcomes = (
            _bounds(env.chances.reshape(-1, self.width)).tolist() if self.width > 1 else []
        )
        self.targets = env.targets.ravel().tolist() if self.outcomes else []
        starts, chances = env.starts()
        self.starts, self.start_bounds = starts.tolist(), _bounds(chances[None])[0, :-1].tolist()
        self._rewards = np.pad(rewards.reshape(-1, env.seats), [(0, 0), (0, 2 - env.seats)])
        self.midway = self._rewards.tolist() if env.midway is not None else []
        finals = np.zeros((len(env.payoffs), 2))
        finals[env.targets[: env.positions].ravel()] = self._rewards[
            : env.targets[: env.positions].size
        ]
        results = env.results if env.seats == 2 else env.successes[:, None]
        self.ends: list[tuple[Sequence[float], Sequence[int]]] = list(
            zip(
                finals[env.positions :].tolist(),
                results[env.positions :].astype(int).tolist(),
                strict=True,
            )
        )

    def gains(self, edge: int) -> Sequence[float]:
        gains: list[float] = self._rewards[edge].tolist()
        return gains


def _bounds(probabilities: Floats) -> Floats:
    running = probabilities.cumsum(axis=1)
    bounds: Floats = running / running[:, -1:]
    return bounds
