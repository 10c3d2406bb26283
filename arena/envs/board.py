"""Games in which two players take turns to place a mark on a grid."""

import re
from abc import abstractmethod

import numpy as np

from arena.core.arrays import Floats, Ints, Mask
from arena.core.errors import require
from arena.envs.base import Listable, Outcomes, States
from arena.envs.probe import Traits

EMPTY, FIRST, SECOND = 0, 1, 2
_REWARDS = np.array(
    [[0.0, 0.0], [1.0, -1.0], [-1.0, 1.0]]
)  # if nobody has won, if the first seat has, if the second


class BoardGame(Listable):
    """The observation is the cells, by rows from the top: `EMPTY`, `FIRST` or `SECOND`."""

    seats = 2
    seat_labels = ("X", "O")
    shape: tuple[int, int]

    @property
    def cells(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def labels(self) -> list[str]:
        return [str(action + 1) for action in range(self.actions)]

    def _known_traits(self) -> Traits:
        return Traits()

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
        """Cell orders [symmetries, cells] that leave the rules unchanged: `cells[order]` is the turned board.

        The identity is first, and rotations come before reflections.
        """

    def starts(self) -> tuple[States, Floats]:
        return self.from_cells(np.full((1, self.cells), EMPTY)), np.ones(1)

    def outcomes(self, states: States, actions: Ints) -> Outcomes:
        after = self.place(states, actions)
        won = self.won(after)
        rewards = _REWARDS.take(won.view(np.uint8) * (self.seat(states) + 1), axis=0)
        finished = won | self.full(after)
        return Outcomes(
            after[:, None],
            np.broadcast_to(1.0, (len(after), 1)),
            rewards[:, None],
            finished[:, None],
        )

    def picture(self, states: States) -> list[str]:
        marks = np.array([".", *self.seat_labels])[self.observe(states)[0]]
        return [" ".join(row) for row in marks.reshape(self.shape)]

    def diagram(self, states: States) -> list[list[str | int]]:
        before = self.observe(states)[0]
        cells: list[str | int] = [(".", *self.seat_labels)[cell] for cell in before]
        for action in np.flatnonzero(self.legal(states)[0]).tolist():
            cells[(self.observe(self.place(states, np.array([action])))[0] != before).argmax()] = (
                action
            )
        return [
            cells[start : start + self.shape[1]] for start in range(0, self.cells, self.shape[1])
        ]

    def position(self, text: str) -> States:
        """Also takes the cells by rows, such as "X.O/.X./..."."""
        marks = re.sub(r"[\s/|,]", "", text).upper().replace("-", ".").replace("_", ".")
        if not marks or not set(marks) <= {".", *self.seat_labels}:
            return super().position(text)
        require(
            len(marks) == self.cells,
            f"A board has {self.cells} cells, not {len(marks)}. Write an empty one as '.'.",
        )
        cells = np.array([[(".", *self.seat_labels).index(mark) for mark in marks]])
        states, (first, second) = self.from_cells(cells), self.seat_labels
        possible = marks.count(first) - marks.count(second) in (0, 1) and np.array_equal(
            self.observe(states), cells
        )
        require(
            possible,
            f"No game reaches that board. {first} moves first, and the players take turns.",
        )
        require(
            not (self.won(states) | self.full(states))[0],
            "That game is over. Give a position with a move to make.",
        )
        return states
