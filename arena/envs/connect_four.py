"""Connect Four on bitboards. A position is two uint64s: the mover's stones, and all the stones.

Each column takes `height + 1` bits from the bottom up. The spare one keeps lines from running into the next column.
The three functions below work on arrays and on single numbers, so compiled search uses these same rules.
"""

from typing import Any

import numpy as np

from arena.core.arrays import Array, Ints, Mask
from arena.core.errors import require
from arena.envs.base import States
from arena.envs.board import BoardGame


def is_open(taken: Any, top: Any) -> Any:
    return taken & top == 0


def dropped(mine: Any, taken: Any, bottom: Any) -> tuple[Any, Any]:
    """The position after a stone falls into the column whose lowest bit is `bottom`."""
    return mine ^ taken, taken | (taken + bottom)


def has_four(stones: Any, shifts: Any) -> Any:
    found = stones ^ stones
    for shift in shifts:
        pairs = stones >> shift
        pairs &= stones
        fours = pairs >> (shift + shift)
        fours &= pairs
        found |= fours
    return found != 0


class ConnectFour(BoardGame):
    name = "connect-four"
    usage = "width=7, height=6"
    version = 1
    action_noun = "column"
    batch_games = 128_000  # the more games, the more positions they share

    def __init__(self, width: int = 7, height: int = 6) -> None:
        fits = width >= 2 and 2 <= height <= 28 and width * (height + 1) <= 64
        require(
            fits,
            f"A board of {width} by {height} does not fit. Keep width x (height + 1) to 64, and each from 2.",
        )
        self.settings = {} if (width, height) == (7, 6) else {"width": width, "height": height}
        self.shape, self.actions, self.step_limit = (height, width), width, width * height
        self.positions = (2 ** (height + 1) - 1) ** width
        self._bits = (
            np.arange(width) * (height + 1) + np.arange(height)[::-1, None]
        ).ravel()  # of each cell
        self._weights = np.uint64(1) << self._bits.astype(np.uint64)
        self.tops, self.bottoms = self._weights[:width], self._weights[-width:]
        self.shifts = np.array([1, height, height + 1, height + 2], np.uint64)

    def seat(self, states: States) -> Ints:
        seats: Ints = np.bitwise_count(states[:, 1]) & 1
        return seats

    def legal(self, states: States) -> Mask:
        taken = states[:, 1].copy()
        return np.stack([is_open(taken, top) for top in self.tops]).T

    def key(self, states: States) -> Ints:
        keys: Ints = (states[:, 0] + states[:, 1]).view(np.int64)
        return keys

    def observe(self, states: States) -> Array:
        seconds = states[:, 0] ^ (states[:, 1] * (1 - self.seat(states)))
        taken, second = (
            np.unpackbits(np.ascontiguousarray(part, "<u8").view(np.uint8), bitorder="little")
            for part in (states[:, 1], seconds)
        )
        cells: Array = (taken + second).reshape(-1, 64).take(self._bits, axis=1)
        return cells

    def from_cells(self, cells: Ints) -> States:
        """A floating stone gives a board that does not show `cells`."""
        heights = (cells > 0).reshape(-1, *self.shape).sum(axis=1).astype(np.uint64)
        taken = ((self.bottoms << heights) - self.bottoms).sum(axis=1)
        movers = 1 + (np.bitwise_count(taken) & 1)
        return np.column_stack([(cells == movers[:, None]) @ self._weights & taken, taken])

    def place(self, states: States, actions: Ints) -> States:
        after = np.empty_like(states)
        after[:, 0], after[:, 1] = dropped(
            states[:, 0], states[:, 1], self.bottoms.take(actions, mode="clip")
        )
        return after

    def won(self, states: States) -> Mask:
        won: Mask = has_four(states[:, 0] ^ states[:, 1], self.shifts)
        return won

    def full(self, states: States) -> Mask:
        full: Mask = states[:, 1] == self._weights.sum()
        return full

    def symmetries(self) -> Ints:
        grid = np.arange(self.cells).reshape(self.shape)
        return np.array([grid.ravel(), np.fliplr(grid).ravel()])

    def naive(self, states: States) -> Array:
        """Take a win, else block one, else play anywhere."""
        mine, taken, legal = states[:, 0].copy(), states[:, 1].copy(), self.legal(states).T
        stone = dropped(mine, taken, self.bottoms[:, None])[1] ^ taken
        wins, blocks = (
            has_four(stones | stone, self.shifts) & legal for stones in (mine, mine ^ taken)
        )
        return np.where(wins.any(axis=0), wins, np.where(blocks.any(axis=0), blocks, legal)).T
