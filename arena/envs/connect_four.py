"""Connect Four on bitboards. A position is two uint64s: the mover's stones, and all the stones.

Each column takes `height + 1` bits from the bottom up. The spare one keeps lines from running into
the next column. The three functions below work on arrays and on single numbers, so compiled search
uses these same rules.
"""

from typing import Any

import numpy as np

from arena.core.arrays import Array, Ints, Mask
from arena.core.errors import require
from arena.envs.base import States
from arena.envs.board import BoardGame


def is_open(taken: Any, top: Any) -> Any:
    """Whether the column whose highest cell is the bit `top` has room."""
    return (taken & top) == 0


def dropped(mine: Any, taken: Any, bottom: Any) -> tuple[Any, Any]:
    """The position after a stone falls into the column whose lowest bit is `bottom`."""
    return mine ^ taken, taken | (taken + bottom)


def has_four(stones: Any, shifts: Any) -> Any:
    """Whether `stones` has four in a line. Each of `shifts` is a step along one direction."""
    found = stones ^ stones  # zero, as an array or a number
    for shift in shifts:
        pairs = stones >> shift
        pairs &= stones
        fours = pairs >> (shift + shift)
        fours &= pairs
        found |= fours
    return found != 0


def _unpacked(words: Ints) -> Ints:
    """The 64 bits of each word in turn, the lowest first."""
    return np.unpackbits(np.ascontiguousarray(words, "<u8").view(np.uint8), bitorder="little")


class ConnectFour(BoardGame):
    """Four in a row, with stones that fall down their columns. An action is a column."""

    name = "connect-four"
    usage = "width=7, height=6"
    version = 1
    action_noun = "column"
    batch_games = 128_000  # the more games, the more positions they share

    def __init__(self, width: int = 7, height: int = 6) -> None:
        fits = width >= 2 and 2 <= height <= 28 and width * (height + 1) <= 64
        require(
            fits,
            f"A board of {width} by {height} does not fit. "
            "Keep width x (height + 1) to 64, and each from 2.",
        )
        self.settings = {} if (width, height) == (7, 6) else {"width": width, "height": height}
        self.shape = (height, width)
        self.actions = width
        self.step_limit = width * height
        self.positions = (2 ** (height + 1) - 1) ** width
        rows_from_top = np.arange(height)[::-1, None]
        self._bits = (np.arange(width) * (height + 1) + rows_from_top).ravel()  # of each cell
        self._weights = np.uint64(1) << self._bits.astype(np.uint64)
        self.tops = self._weights[:width]
        self.bottoms = self._weights[-width:]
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
        taken = states[:, 1]
        second_seats = states[:, 0] ^ (taken * (1 - self.seat(states)))
        marks = _unpacked(taken) + _unpacked(second_seats)
        cells: Array = marks.reshape(-1, 64).take(self._bits, axis=1)
        return cells

    def from_cells(self, cells: Ints) -> States:
        """The positions that show `cells`. If a stone floats, the position shows another board."""
        heights = (cells > 0).reshape(-1, *self.shape).sum(axis=1).astype(np.uint64)
        taken = ((self.bottoms << heights) - self.bottoms).sum(axis=1)
        movers = 1 + (np.bitwise_count(taken) & 1)
        mine = (cells == movers[:, None]) @ self._weights
        return np.column_stack([mine & taken, taken])

    def place(self, states: States, actions: Ints) -> States:
        after = np.empty_like(states)
        bottoms = self.bottoms.take(actions, mode="clip")
        after[:, 0], after[:, 1] = dropped(states[:, 0], states[:, 1], bottoms)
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
        mine = states[:, 0].copy()
        taken = states[:, 1].copy()
        legal = self.legal(states).T
        _, taken_after = dropped(mine, taken, self.bottoms[:, None])
        stone = taken_after ^ taken  # [actions, batch]
        theirs = mine ^ taken
        wins = has_four(mine | stone, self.shifts) & legal
        blocks = has_four(theirs | stone, self.shifts) & legal
        otherwise = np.where(blocks.any(axis=0), blocks, legal)
        return np.where(wins.any(axis=0), wins, otherwise).T
