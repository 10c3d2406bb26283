"""The default key of a position: one int64 that tells it from every other."""

from typing import Any

import numpy as np

from arena.core.arrays import Array, Ints
from arena.core.luck import splitmix64

_WHOLE_LIMIT = 2**51


def is_numeric(dtype: np.dtype[Any]) -> bool:
    """Whether positions of this type hold nothing but numbers, and so have a default key."""
    if dtype.names:
        return all(is_numeric(dtype[name].base) for name in dtype.names)
    return dtype.kind in "biuf"


def numeric_keys(states: Array) -> Ints:
    """A key [batch] for each of the numeric `states`.

    A single number has a key of its own. Several numbers are hashed to 64 bits.
    """
    if states.ndim == 1 and not states.dtype.names:
        return _words(states)
    hashes: Ints = np.zeros(len(states), np.uint64)
    for column in _columns(states):
        hashes = splitmix64(hashes ^ column.view(np.uint64), np.zeros(len(states), int))
    return hashes.view(np.int64)


def _columns(states: Array) -> list[Ints]:
    """A word [batch] for each of the numbers that make up a position."""
    if states.dtype.names:
        return [column for name in states.dtype.names for column in _columns(states[name])]
    width = int(np.prod(states.shape[1:]))
    return list(_words(states).reshape(len(states), width).T)


def _words(numbers: Array) -> Ints:
    """An int64 for each number, equal only where the numbers are equal.

    A whole float gets its integer's word, so 0, 0.0 and -0.0 agree. Any other gets its bits,
    shifted so that only NaNs could land among those integers.
    """
    if numbers.dtype.kind != "f":
        return numbers.astype(np.int64)
    floats = numbers.astype(np.float64)
    floats[np.isnan(floats)] = np.nan  # of all NaNs, one that lands elsewhere
    words = floats.view(np.int64) + _WHOLE_LIMIT
    whole = (floats == np.trunc(floats)) & (np.abs(floats) < _WHOLE_LIMIT)
    words[whole] = floats[whole]
    return words
