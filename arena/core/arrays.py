"""Names for the arrays that pass between layers. Shapes stand in each docstring."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def normalised(weights: Array) -> Floats:
    """Scale each row of `weights` to sum to one."""
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares


def sums(bins: Ints, weights: Array, size: int = 0) -> Floats:
    """The total of the `weights` in each of at least `size` bins."""
    return np.bincount(bins, weights, size).astype(np.float64, copy=False)


def distinct(values: Array) -> Array:
    """The sorted distinct values. Several times faster than `np.unique`, which hashes integers."""
    ordered = np.sort(values)
    if not len(ordered):
        return ordered
    is_new = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    kept: Array = ordered[is_new]
    return kept


def representatives(keys: Array) -> tuple[Ints, Ints]:
    """One row for each distinct key, and each row's place among those.

    Asking `np.unique` for both would use a slower sort.
    """
    values, index = np.unique(keys, return_inverse=True)
    rows = np.empty(len(values), np.intp)
    rows[index] = np.arange(len(keys))
    return rows, index


def distinct_rows(keys: Ints) -> tuple[Ints, Ints]:
    """What `representatives` gives, in no particular order. It hashes, which is faster."""
    bits = len(keys).bit_length() + 1
    slots = keys.astype(np.uint64)
    slots *= np.uint64(0x9E3779B97F4A7C15)
    slots >>= np.uint64(64 - bits)
    every_row = np.arange(len(keys))
    table = np.empty(1 << bits, np.int32)
    table[slots.view(np.int64)] = every_row
    stand_ins = table.take(slots.view(np.int64)).astype(np.intp)
    collided = np.flatnonzero(keys.take(stand_ins) != keys)
    firsts, among_collided = representatives(keys[collided])
    stand_ins[collided] = collided[firsts][among_collided]
    rows = np.flatnonzero(stand_ins == every_row)
    places = np.empty(len(keys), np.intp)
    places[rows] = every_row[: len(rows)]
    return rows, places.take(stand_ins)


def sorted_by(keys: Array, rows: Array) -> tuple[Array, Array]:
    """`keys` and their `rows`, in the order of the keys. Nothing is copied if they are in order."""
    if (keys[:-1] <= keys[1:]).all():
        return keys, rows
    order = keys.argsort(kind="stable")
    return keys[order], rows[order]


def find(ordered: Array, wanted: Array) -> tuple[Ints, Mask]:
    """The place of each of `wanted` in `ordered`, and whether it is there at all.

    `ordered` must be sorted and not empty.
    """
    places = np.searchsorted(ordered, wanted).clip(max=len(ordered) - 1)
    return places, ordered[places] == wanted
