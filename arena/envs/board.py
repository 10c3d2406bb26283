"""Games in which two players take turns to place a mark on a grid."""

import re
from abc import abstractmethod

import numpy as np

from arena.core.arrays import Floats, Ints, Mask
from arena.core.errors import require
from arena.envs.base import Listable, Outcomes, States
from arena.envs.probe import Traits

EMPTY = 0
FIRST = 1
SECOND = 2
_REWARDS = np.array([[0.0, 0.0], [1.0, -1.0], [-1.0, 1.0]])  # by winner: EMPTY, FIRST or SECOND


class BoardGame(Listable):
    """A game on a grid, which only the player who has just moved can win.

    The observation is the cells, by rows from the top: `EMPTY`, `FIRST` or `SECOND`.
    """

    seats = 2
    seat_labels = ("X", "O")
    shape: tuple[int, int]

    @property
    def cells(self) -> int:
        """How many cells the board has."""
        return self.shape[0] * self.shape[1]

    @property
    def labels(self) -> list[str]:
        return [str(action + 1) for action in range(self.actions)]

    def _known_traits(self) -> Traits:
        return Traits()

    def bottom_up(self) -> Ints:
        """The order of the cells when the bottom row comes first."""
        return np.arange(self.cells).reshape(self.shape)[::-1].ravel()

    @property
    def has_an_up(self) -> bool:
        """Whether turning the board upside down changes the rules, as it does with gravity."""
        return not (self.symmetries() == self.bottom_up()).all(axis=1).any()

    @abstractmethod
    def from_cells(self, cells: Ints) -> States:
        """The positions that show `cells` [batch, cells]."""

    @abstractmethod
    def place(self, states: States, actions: Ints) -> States:
        """The positions after the mover's legal `actions` [batch]."""

    @abstractmethod
    def won(self, states: States) -> Mask:
        """Whether the game has been won [batch]."""

    @abstractmethod
    def full(self, states: States) -> Mask:
        """Whether no cell is empty [batch]."""

    @abstractmethod
    def symmetries(self) -> Ints:
        """Cell orders [symmetries, cells] that leave the rules unchanged.

        `cells[order]` is the turned board. The identity is first, then rotations, then reflections.
        """

    def starts(self) -> tuple[States, Floats]:
        return self.from_cells(np.full((1, self.cells), EMPTY)), np.ones(1)

    def outcomes(self, states: States, actions: Ints) -> Outcomes:
        after = self.place(states, actions)
        won = self.won(after)
        winners = won.view(np.uint8) * (self.seat(states) + FIRST)
        rewards = _REWARDS.take(winners, axis=0)
        finished = won | self.full(after)
        return Outcomes(
            after[:, None],
            np.broadcast_to(1.0, (len(after), 1)),
            rewards[:, None],
            finished[:, None],
        )

    @property
    def _marks(self) -> tuple[str, ...]:
        """How `EMPTY`, `FIRST` and `SECOND` are written."""
        return (".", *self.seat_labels)

    def picture(self, states: States) -> list[str]:
        marks = np.array(self._marks)[self.observe(states)[0]]
        return [" ".join(row) for row in marks.reshape(self.shape)]

    def diagram(self, states: States) -> list[list[str | int]]:
        before = self.observe(states)[0]
        cells: list[str | int] = [self._marks[cell] for cell in before]
        for action in np.flatnonzero(self.legal(states)[0]).tolist():
            after = self.observe(self.place(states, np.array([action])))[0]
            cells[(after != before).argmax()] = action
        width = self.shape[1]
        return [cells[start : start + width] for start in range(0, self.cells, width)]

    def position(self, text: str) -> States:
        """The position after the moves in `text`, or with its cells by rows, as in X.O/.X./..."""
        marks = re.sub(r"[\s/|,]", "", text).upper().replace("-", ".").replace("_", ".")
        if not marks or not set(marks) <= set(self._marks):
            return super().position(text)
        require(
            len(marks) == self.cells,
            f"A board has {self.cells} cells, not {len(marks)}. Write an empty one as '.'.",
        )
        cells = np.array([[self._marks.index(mark) for mark in marks]])
        states = self.from_cells(cells)
        first, second = self.seat_labels
        took_turns = marks.count(first) - marks.count(second) in (0, 1)
        require(
            took_turns and np.array_equal(self.observe(states), cells),
            f"No game reaches that board. {first} moves first, and the players take turns.",
        )
        over = self.won(states) | self.full(states)
        require(not over[0], "That game is over. Give a position with a move to make.")
        return states
