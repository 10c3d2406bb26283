"""Positions as a user's own function or encoder sees them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from arena.core.arrays import Array, Ints
from arena.envs.base import Environment
from arena.envs.board import BoardGame
from arena.importers.layout import Layout
from arena.importers.marks import Marks

# Turns one observation into a network's input.
Encoder = Callable[[Any], Any]

_DEFAULT_MARKS = Marks("0", "1", "-1", relative=True)


def user_observations(observed: Ints, movers: Ints, told: Layout, env: Environment) -> Array:
    """Each board in the user's marks, or each numbered state's number.

    Args:
        observed: [positions, features], from `env.observe`.
        movers: [positions], the seat to move.
        told: The options that are stated.
        env: The environment.
    """
    if not isinstance(env, BoardGame):
        return observed[:, 0] if env.numbered_states else observed
    values_by_seat = _mark_values(told.marks or _DEFAULT_MARKS)
    boards: Array = values_by_seat[movers[:, None], observed]
    return boards


def _mark_values(marks: Marks) -> Array:
    """The Python value [seat to move, 3] for each content of a cell."""
    symbols_by_seat = [marks.seen_by(seat) for seat in (0, 1)]
    try:
        numbers = np.array(symbols_by_seat, float)
    except ValueError:
        return np.array([list(map(_python_value, symbols)) for symbols in symbols_by_seat], object)
    has_fractions = (numbers % 1).any()
    return numbers if has_fractions else numbers.astype(int)


def _python_value(symbol: str) -> int | str | None:
    if symbol == "None":
        return None
    return int(symbol) if symbol.lstrip("-").isdigit() else symbol
