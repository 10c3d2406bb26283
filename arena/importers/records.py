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
    if isinstance(node, dict) and (parallel := _side_by_side(node)):
        node = parallel
    keys: list[Column] = []
    level = [node]
    for _ in range(MAX_DEPTH):
        if any(
            isinstance(one, dict) for one in level[:50]
        ):  # a bare 0 among dicts marks the end of a game
            level = [{} if _is_number(one) and not one else one for one in level]
        if not all(isinstance(one, dict) or _is_pairs_list(one) for one in level):
            break
        sizes = list(map(len, level))
        within(sum(sizes), MAX_ENTRIES, "entries")
        items = [
            item
            for one in level
            for item in (one.items() if isinstance(one, dict) else map(_pair, one))
        ]
        if not items:
            raise NotATableError("it holds no entries. Save the table after training.")
        kept = [place for place, (key, _) in enumerate(items) if not _marks_the_end(key)] or list(
            range(len(items))
        )
        items, parents = [items[place] for place in kept], np.arange(len(level)).repeat(sizes)[kept]
        keys = [
            *(column.take(parents) for column in keys),
            *columns([key for key, _ in items], cells),
        ]
        level = [value for _, value in items]
    if not keys:
        raise NotATableError(
            f"it holds {brief.repr(node)}, not a table or a network. Save the policy itself."
        )
    return Records(keys, _leaves(level))


def _side_by_side(node: dict[Any, Any]) -> list[tuple[Any, Any]]:
    """Pairs from a list of states and a list of their values."""
    states = [node[name] for name in ("states", "keys", "index") if name in node]
    values = [node[name] for name in ("q_values", "values", "q", "data") if name in node]
    if len(states) == len(values) == 1 and all(
        isinstance(part, list | np.ndarray) for part in (*states, *values)
    ):
        return (
            list(zip(states[0], values[0], strict=True)) if len(states[0]) == len(values[0]) else []
        )
    return []


def _marks_the_end(key: Any) -> bool:
    """Some programs keep an entry for what follows the last move: no state, or a state with no action."""
    if type(key) is tuple and len(key) == 2:
        return _marks_the_end(key[0]) or key[1] is None
    return key is None or (type(key) is str and key.lower() == "terminal")


def _is_pairs(item: Any) -> bool:
    """Whether `item` is a key and its value, or a state, an action and their value."""
    return (
        isinstance(item, list | tuple)
        and len(item) in (2, 3)
        and not all(_is_number(part) for part in item)
    )


def _is_pairs_list(node: Any) -> bool:
    if not isinstance(node, list | tuple):
        return False
    if not node or not isinstance(node[0], list | tuple):
        return not node
    return len(node[0]) == 2 or (_is_pairs(node[0]) and _is_number(node[0][-1]))


def _pair(item: Any) -> tuple[Any, Any]:
    if not isinstance(item, list | tuple) or len(item) < 2:
        raise NotATableError(
            f"{brief.repr(item)} is not a key with a value, as its neighbours are. Mend or remove it."
        )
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
