"""How a position becomes a network's input."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from arena.core.arrays import Array, Floats, Ints
from arena.envs.base import Environment
from arena.envs.board import BoardGame


@dataclass(frozen=True)
class Encoding:
    """How an observation is fed to a network. By default it goes in as it is.

    Attributes:
        numbers: For a board, what each cell feeds [mover's seat, cell's content, planes].
        channels: Whether a board goes in plane by plane ("first") or cell by cell ("last").
        states: If an observation is a state's number, how many there are. It is made one-hot.
        cell_order: The order in which a board's cells go in, unless it is by rows from the top.
    """

    numbers: Sequence[Sequence[Sequence[float]]] = ()
    channels: Literal["first", "last"] = "first"
    states: int = 0
    cell_order: Sequence[int] = ()

    def settings(self) -> dict[str, Any]:
        """What an artifact keeps of it. The usual order is left out, as in older artifacts."""
        settings = asdict(self)
        if not self.cell_order:
            del settings["cell_order"]
        return settings

    def encode(self, observations: Array, movers: Ints) -> Floats:
        """[batch, inputs] from `observations` [batch, features]."""
        if not self.numbers:
            if self.states:
                observations = observations == np.arange(self.states)
            return observations.astype(np.float32)
        if self.cell_order:
            observations = observations.take(self.cell_order, axis=1)
        kinds = observations.astype(np.uint8)  # by mover and content
        kinds += (3 * movers).astype(np.uint8)[:, None]
        planes = [_numbers_for(kinds, numbers) for numbers in self._planes]
        stacked = np.stack(planes, axis=2 if self.channels == "last" else 1)
        return stacked.reshape(len(kinds), len(planes) * kinds.shape[1]).astype(np.float32)

    @cached_property
    def _planes(self) -> Array:
        """`numbers` as [planes, kinds], in bytes if they fit."""
        numbers = np.array(self.numbers, np.float32).reshape(6, -1).T
        as_bytes = numbers.clip(-128, 127).astype(np.int8)
        return as_bytes if np.array_equal(as_bytes, numbers) else numbers


def _numbers_for(kinds: Array, numbers: Array) -> Array:
    """`numbers[kinds]`, by comparisons, which numpy vectorises as it does not a lookup."""
    plane = np.zeros(kinds.shape, numbers.dtype)
    for kind in np.flatnonzero(numbers).tolist():
        plane += (kinds == kind).view(np.int8) * numbers[kind]
    return plane


# A plane of the mover's pieces, and a plane of the other seat's.
OWN_OTHER = Encoding([[[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]], [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0]]])


def usual_encoding(env: Environment) -> Encoding:
    """The encoding of the networks that arena trains."""
    return OWN_OTHER if isinstance(env, BoardGame) else Encoding(states=env.numbered_states)
