"""The symbols that stand for a board's cells, in a table's keys or a network's input."""

import re
from typing import NamedTuple

from arena.envs.base import SEATS

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_LONGEST_NUMBER = 29


def symbol(value: object) -> str:
    """The one spelling of a value.

    1, 1.0, True and "1" are all "1", letters are capitals, and any blank is a space.
    """
    if isinstance(value, bool):
        value = int(value)
    text = str(value).strip().lower()
    if NUMBER.fullmatch(text) and len(text) <= _LONGEST_NUMBER:
        if text.lstrip("+-").isdigit():
            return str(int(text))
        return f"{float(text) + 0.0:.15g}"  # adding zero turns -0.0 into 0.0
    if text in ("none", "null"):
        return "None"
    return text.upper() or " "


class Marks(NamedTuple):
    """The symbols for an empty cell and for each player's pieces.

    If `relative`, `one` is the mover's and `two` is the other player's. Otherwise they are the
    first seat's and the second's.
    """

    empty: str
    one: str
    two: str
    relative: bool

    def __str__(self) -> str:
        one, two = ("own", "other") if self.relative else SEATS
        return f"empty={self.empty},{one}={self.one},{two}={self.two}"

    def seen_by(self, seat: int) -> tuple[str, str, str]:
        """The symbols for empty, the first seat and the second seat, when `seat` is to move."""
        if self.relative and seat == 1:
            return self.empty, self.two, self.one
        return self.empty, self.one, self.two
