"""Clear a rack of cups in as few shots as possible.

A position has a bit for each place where a cup can stand, and the number of re-racks used above those. The places are:

             1
          2  3  4
       5  6  7  8  9
   10 11 12 13 14 15 16
"""

from statistics import NormalDist

import numpy as np

from arena.core.arrays import Array, Floats, Ints, Mask
from arena.core.errors import require
from arena.envs.base import Listable, Outcomes, States, split_moves
from arena.envs.probe import Traits

_PLACES = [(row, column) for row in range(4) for column in range(3 - row, 4 + row)]
_BITS = np.arange(len(_PLACES))
_RERACK = len(_PLACES)  # the action, and the bit at which the count of re-racks starts
_CUPS = (1 << _RERACK) - 1


def _rack(*places: tuple[int, int]) -> int:
    return sum(1 << _PLACES.index(place) for place in places)


_FULL = _rack((0, 3), (1, 2), (1, 4), (2, 1), (2, 3), (2, 5), (3, 0), (3, 2), (3, 4), (3, 6))
_PAIR = _rack((2, 3), (3, 3))
_RERACKED = np.zeros(len(_PLACES) + 1, np.int64)
_RERACKED[6] = _rack((1, 3), (2, 2), (2, 4), (3, 1), (3, 3), (3, 5))
_RERACKED[4] = _rack((2, 2), (2, 3), (3, 2), (3, 3))
_RERACKED[3] = _rack((1, 3), (2, 3), (3, 3))


class CupPong(Listable):
    name = "cup-pong"
    usage = "radius=1"
    version = 1
    seats = 1
    actions = _RERACK + 1
    step_limit = 1000
    positions = 4 << _RERACK
    action_noun = "cup"
    round_cells = True
    variants = tuple(f"cup-pong:radius={half / 2:g}" for half in range(6))

    def __init__(self, radius: float = 1) -> None:
        require(
            0 <= radius <= 100,
            f"The radius is the shooter's inaccuracy, from 0 to 100, not {radius:g}.",
        )
        self.settings = {"radius": int(radius) if radius % 1 == 0 else radius}

        def off_by(cells: int) -> float:
            return (
                NormalDist(0, radius).cdf(cells + 0.5) - NormalDist(0, radius).cdf(cells - 0.5)
                if radius
                else cells == 0
            )

        self._landing = np.array(
            [[off_by(r - row) * off_by(c - column) for r, c in _PLACES] for row, column in _PLACES],
            float,
        )

    def _known_traits(self) -> Traits:
        can_miss = bool((self._landing.diagonal() < 1).any())
        return Traits(has_chance=can_miss, pays_midway=True)

    @property
    def space(self) -> str:
        return self.name

    @property
    def labels(self) -> list[str]:
        return [*(str(place + 1) for place in _BITS), "rerack"]

    def starts(self) -> tuple[States, Floats]:
        return np.array([_FULL]), np.ones(1)

    def observe(self, states: States) -> Array:
        return np.column_stack([states[:, None] >> _BITS & 1, states >> _RERACK])

    def legal(self, states: States) -> Mask:
        rerack = (_RERACKED[np.bitwise_count(states & _CUPS)] > 0) & (states >> _RERACK < 3)
        return np.column_stack([states[:, None] >> _BITS & 1 == 1, rerack])

    def naive(self, states: States) -> Array:
        """Any cup, and no re-racks."""
        return np.where(np.arange(self.actions) == _RERACK, False, self.legal(states))

    def outcomes(self, states: States, actions: Ints) -> Outcomes:
        """First a miss or the re-rack, then each standing cup."""
        shoots, standing = (actions != _RERACK)[:, None], states[:, None] >> _BITS & 1
        cups = np.argsort(-standing, axis=1, kind="stable")[:, : _FULL.bit_count()]
        hits = (
            np.take_along_axis(self._landing[actions % _RERACK] * standing, cups, axis=1) * shoots
        )
        used = states & ~_CUPS
        reracked = _RERACKED[np.bitwise_count(states & _CUPS)] + used + (1 << _RERACK)
        after = np.column_stack(
            [np.where(shoots[:, 0], states, reracked), states[:, None] & ~(1 << cups)]
        )
        left = np.bitwise_count(after & _CUPS)
        after = np.where(left == 2, _PAIR + used[:, None], after)
        chances = np.column_stack([(1 - hits.sum(axis=1)).clip(0), hits])
        return Outcomes(
            after, chances, np.broadcast_to(0.0 - shoots[..., None], (*after.shape, 1)), left == 1
        )

    def diagram(self, states: States) -> list[list[str | int]]:
        grid: list[list[str | int]] = [[" "] * 7 for _ in range(4)]
        for place in np.flatnonzero(self.legal(states)[0, :_RERACK]).tolist():
            grid[_PLACES[place][0]][_PLACES[place][1]] = place
        return [*grid, [_RERACK]] if self.legal(states)[0, _RERACK] else grid

    def picture(self, states: States) -> list[str]:
        return [
            "".join("." if cell == " " else "O" for cell in row) for row in self.diagram(states)[:4]
        ]

    def position(self, text: str) -> States:
        """The cups that stand, by number, with no re-rack used."""
        if not text.strip():
            return self.starts()[0]
        cups = sum({1 << self.action(label) for label in split_moves(text)})
        racks = [_FULL, *_RERACKED.tolist()]
        possible = cups == _PAIR or (
            cups.bit_count() > 2 and any(cups & ~rack == 0 for rack in racks)
        )
        require(
            possible,
            "No game leaves those cups standing. Name three or more of one rack, such as 1,2,4,7.",
        )
        return np.array([cups if cups & ~_FULL == 0 or cups == _PAIR else cups + (1 << _RERACK)])
