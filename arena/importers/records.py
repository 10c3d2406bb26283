"""From nested dicts, lists and arrays to records: columns of keys, and the values that each row holds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from arena.core.arrays import Floats
from arena.importers.keys import Column, NotATableError, brief, columns
from arena.importers.layout import Layout
from arena.importers.limits import MAX_DEPTH, MAX_ENTRIES, within


@dataclass(frozen=True)
class Records:
    """`values` is [rows, any width], NaN where absent. With no `keys`, a row's number is its key.

    `stated` is a layout that the file gives, and `customary` one that its format implies.
    """

    keys: list[Column]
    values: Floats
    stated: Layout = field(default_factory=Layout)
    customary: Layout = field(default_factory=Layout)


def from_tree(node: Any, cells: int) -> Records:
    """Each level of dicts, or of lists of (key, value) pairs, adds its keys."""
    if isinstance(node, np.ndarray) and node.dtype != object:
        return Records([], numbers(node))
    if isinstance(node, list | np.ndarray) and len(node) and not _is_pairs(node[0]):
        return Records([], _leaves(list(node)))
    keys: list[Column] = []
    level = [node]
    for _ in range(MAX_DEPTH):
        if not all(isinstance(one, dict) or _is_pairs_list(one) for one in level):
            break
        sizes = list(map(len, level))
        within(sum(sizes), MAX_ENTRIES, "entries")
        items = [item for one in level for item in (one.items() if isinstance(one, dict) else map(_pair, one))]
        if not items:
            raise NotATableError("it holds no entries. Save the table after training.")
        parents = np.arange(len(level)).repeat(sizes)
        keys = [*(column.take(parents) for column in keys), *columns([key for key, _ in items], cells)]
        level = [value for _, value in items]
    if not keys:
        raise NotATableError(f"it holds {brief.repr(node)}, not a table or a network. Save the policy itself.")
    return Records(keys, _leaves(level))


def _is_pairs(item: Any) -> bool:
    """Whether `item` is a key and its value, or a state, an action and their value."""
    return isinstance(item, list | tuple) and len(item) in (2, 3) and not all(_is_number(part) for part in item)


def _is_pairs_list(node: Any) -> bool:
    if not isinstance(node, list | tuple):
        return False
    if not node or not isinstance(node[0], list | tuple):
        return not node
    return len(node[0]) == 2 or (_is_pairs(node[0]) and _is_number(node[0][-1]))


def _pair(item: Any) -> tuple[Any, Any]:
    if not isinstance(item, list | tuple) or len(item) < 2:
        raise NotATableError(f"{brief.repr(item)} is not a key with a value, as its neighbours are. Mend or remove it.")
    return tuple(item[:-1]), item[-1]


def _is_number(value: object) -> bool:
    return value is None or isinstance(value, int | float)


def _leaves(leaves: Sequence[Any]) -> Floats:
    """[rows, the width of a leaf]"""
    size, probe = len(leaves), leaves[0]
    for _ in range(MAX_DEPTH):  # shared lists can make a tiny pickle stand for a vast array
        if not isinstance(probe, list | tuple) or not probe:
            break
        within(size := size * len(probe), MAX_ENTRIES, "entries")
        probe = probe[0]
    try:
        return np.array(leaves, np.float64).reshape(len(leaves), -1)
    except (ValueError, TypeError, OverflowError):
        rows = [numbers(leaf).ravel() for leaf in leaves]
    for leaf, row in zip(leaves, rows, strict=True):
        if len(row) != len(rows[0]):
            raise NotATableError(
                f"some entries have {len(rows[0])} values, but {brief.repr(leaf)} has {len(row)}. "
                "Save one for every action."
            )
    return np.stack(rows)


def numbers(value: Any) -> Floats:
    within(math.prod(getattr(value, "shape", ())), MAX_ENTRIES, "entries")
    try:
        return np.array(value, np.float64)
    except (ValueError, TypeError, OverflowError):
        raise NotATableError(
            f"it has {brief.repr(value)} where numbers should be. Save a dict of state to values."
        ) from None
