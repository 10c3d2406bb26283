"""A compiled environment as plain lists, which Python indexes fastest when it plays one move at a time."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from arena.core.arrays import Floats, Ints
from arena.envs.compiled import Compiled

Option = tuple[int, int, int]
"""An entry of the table, a move (a flat index into [rows, choices]), and the row that its first outcome leads to."""


class Simulator:
    """`turns` has for each position its seat, a getter of its entries, its options, and how many of those are legal
    moves. A forfeit follows them. `ends` has each seat's reward and result for each way that a game can end."""

    def __init__(self, env: Compiled, entries: Ints, rewards: Floats, opponent: Floats | None) -> None:
        choices, self.width = env.targets.shape[1:]
        rows, actions = np.nonzero(env.allowed)
        flat = entries[rows, actions].tolist()
        options = list(
            zip(flat, (rows * choices + actions).tolist(), env.targets[rows, actions, 0].tolist(), strict=True)
        )
        ends = env.allowed.sum(axis=1).cumsum().tolist()
        self.turns: list[tuple[int, Callable[[list[Any]], Sequence[Any]], list[Option], int]] = []
        for row, (seat, start, end) in enumerate(zip(env.movers.tolist(), [0, *ends], ends, strict=False)):
            getter = (
                itemgetter(*flat[start:end]) if end - start > 1 else itemgetter(slice(flat[start], flat[start] + 1))
            )
            self.turns.append(
                (
                    seat,
                    getter,
                    [*options[start:end], (-1, row * choices + choices - 1, env.positions + seat)],
                    end - start,
                )
            )
        self.replies: list[list[float]] = []
        if opponent is not None:
            bounds = _bounds(opponent)[rows, actions].tolist()
            self.replies = [bounds[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        self.outcomes = _bounds(env.chances.reshape(-1, self.width)).tolist() if self.width > 1 else []
        self.targets = env.targets.ravel().tolist() if self.outcomes else []
        starts, chances = env.starts()
        self.starts, self.start_bounds = starts.tolist(), _bounds(chances[None])[0, :-1].tolist()
        self._rewards = np.pad(rewards.reshape(-1, env.seats), [(0, 0), (0, 2 - env.seats)])
        self.midway = self._rewards.tolist() if env.midway is not None else []
        finals = np.zeros((len(env.payoffs), 2))
        finals[env.targets[: env.positions].ravel()] = self._rewards[: env.targets[: env.positions].size]
        results = np.sign(env.payoffs - env.payoffs[:, ::-1]) if env.seats == 2 else env.successes[:, None]
        self.ends: list[tuple[Sequence[float], Sequence[int]]] = list(
            zip(finals[env.positions :].tolist(), results[env.positions :].astype(int).tolist(), strict=True)
        )

    def gains(self, edge: int) -> Sequence[float]:
        gains: list[float] = self._rewards[edge].tolist()
        return gains


def _bounds(probabilities: Floats) -> Floats:
    running = probabilities.cumsum(axis=1)
    bounds: Floats = running / running[:, -1:]
    return bounds
