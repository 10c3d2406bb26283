"""A compiled environment as plain lists, which Python indexes fastest when it plays one move at a time."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from arena.core.arrays import Floats, Ints
from arena.envs.compiled import Compiled


class Simulator:
    """`turns` has for each position its seat, a getter of its entries, those entries, and its moves."""

    def __init__(self, env: Compiled, entries: Ints, rewards: Floats, opponent: Floats | None) -> None:
        choices, self.width = env.targets.shape[1:]
        rows, actions = np.nonzero(env.allowed)
        flat, moves = entries[rows, actions].tolist(), (rows * choices + actions).tolist()
        ends = env.allowed.sum(axis=1).cumsum().tolist()
        self.turns: list[tuple[int, Callable[[list[Any]], Sequence[Any]], list[int], list[int]]] = []
        for row, (seat, start, end) in enumerate(zip(env.movers.tolist(), [0, *ends], ends, strict=False)):
            own = flat[start:end]
            getter = itemgetter(*own) if len(own) > 1 else itemgetter(slice(own[0], own[0] + 1))
            self.turns.append((seat, getter, own, [*moves[start:end], row * choices + env.no_move]))
        self.replies: list[list[float]] = []
        if opponent is not None:
            bounds = _bounds(opponent)[rows, actions].tolist()
            self.replies = [bounds[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        self.outcomes = _bounds(env.chances.reshape(-1, self.width)).tolist() if self.width > 1 else []
        self.targets = env.targets.ravel().tolist()
        starts, chances = env.starts()
        self.starts, self.start_bounds = starts.tolist(), _bounds(chances[None])[0].tolist()
        self._rewards = np.pad(rewards.reshape(-1, env.seats), [(0, 0), (0, 2 - env.seats)])
        self.midway = self._rewards.tolist() if env.midway is not None else []
        finals = np.zeros((len(env.payoffs), 2))
        finals[env.targets[: env.positions].ravel()] = self._rewards[: env.targets[: env.positions].size]
        self.finals = finals[env.positions :].tolist()
        payoffs = env.payoffs[env.positions :]
        self.results = (
            (np.sign(payoffs - payoffs[:, ::-1]) if env.seats == 2 else env.successes[env.positions :, None])
            .astype(int)
            .tolist()
        )

    def gains(self, edge: int) -> Sequence[float]:
        end = self.targets[edge] - len(self.turns)
        return self.finals[end] if end >= 0 else self.midway[edge] if self.midway else (0.0, 0.0)  # type: ignore[no-any-return]


def _bounds(probabilities: Floats) -> Floats:
    running = probabilities.cumsum(axis=1)
    bounds: Floats = running / running[:, -1:]
    return bounds
