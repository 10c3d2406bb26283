"""From nested dicts, lists and arrays to records: columns of keys, and each row's values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from arena.core.arrays import Floats, Ints
from arena.importers.layout import Layout
from arena.importers.limits import MAX_DEPTH, MAX_ENTRIES, check_limit
from arena.importers.structure.tables.keys import Column, split_keys
from arena.importers.structure.tables.refusals import NotATableError, short_repr

# The usual names of a list of states, and of the list of their values beside it.
STATE_LIST_NAMES = ("states", "keys", "index")
_VALUE_LIST_NAMES = ("q_values", "values", "q", "data")

_Item = tuple[Any, Any]


@dataclass(frozen=True)
class Records:
    """A table in one form, whatever its file's format.

    Attributes:
        keys: The columns of the keys. If there are none, a row's number is its key.
        values: [rows, any width], with NaN for an absent entry.
        stated: A layout that the file itself states.
        customary: A layout that is the custom in files of this form.
    """

    keys: list[Column]
    values: Floats
    stated: Layout = field(default_factory=Layout)
    customary: Layout = field(default_factory=Layout)


def from_tree(tree: Any, cells: int) -> Records:
    """The records in `tree`, for boards with that many `cells`.

    Each level of dicts, or of lists of (key, value) pairs, adds its keys as more columns.
    """
    if isinstance(tree, np.ndarray) and tree.dtype != object:
        return Records([], _as_floats(tree))
    if isinstance(tree, list | np.ndarray) and len(tree) and not _is_entry(tree[0]):
        return Records([], _leaf_values(list(tree)))
    if isinstance(tree, dict):
        tree = _zip_parallel_lists(tree) or tree

    columns: list[Column] = []
    level = [tree]
    for _ in range(MAX_DEPTH):
        level = _zeros_as_empty_dicts(level)
        if not all(isinstance(node, dict) or _is_entry_list(node) for node in level):
            break
        items, parents = _items_below(level)
        columns = [column.take(parents) for column in columns]
        columns += split_keys([key for key, _ in items], cells)
        level = [value for _, value in items]
    if not columns:
        raise NotATableError(
            f"it holds {short_repr(tree)}, not a table or a network. Save the policy itself."
        )
    return Records(columns, _leaf_values(level))


def spread(rows: Ints, actions: Ints | None, values: Floats, action_count: int) -> Floats:
    """Gather records into one row of values for each state, with NaN where there is no record.

    Args:
        rows: [records], the row of each record's state.
        actions: [records], each record's action, or None if a record holds a whole row.
        values: [records, 1] with `actions`, and else [records, any width].
        action_count: The width of the result, when there are `actions`.
    """
    places: Ints | tuple[Ints, Ints]
    if actions is None:
        width = values.shape[1]
        places = rows
    else:
        width = action_count
        places = (rows[:, None], actions[:, None])
    table = np.full((rows.max() + 1, width), np.nan)
    table[places] = values
    if not np.array_equal(table[places], values, equal_nan=True):
        overwritten = (table[places] != values) & ~np.isnan(values)
        first = int(overwritten.any(axis=1).argmax())
        raise NotATableError(
            f"entry {first + 1} appears again with another value. "
            "Keep one value for each state and action."
        )
    return table


def _zip_parallel_lists(node: dict[Any, Any]) -> list[_Item]:
    """The pairs in a dict such as {"states": [...], "values": [...]}, or none in any other."""
    state_lists = [node[name] for name in STATE_LIST_NAMES if name in node]
    value_lists = [node[name] for name in _VALUE_LIST_NAMES if name in node]
    if len(state_lists) != 1 or len(value_lists) != 1:
        return []
    [states] = state_lists
    [values] = value_lists
    both_lists = isinstance(states, list | np.ndarray) and isinstance(values, list | np.ndarray)
    if not both_lists or len(states) != len(values):
        return []
    return list(zip(states, values, strict=True))


def _zeros_as_empty_dicts(level: list[Any]) -> list[Any]:
    """A bare 0 among dicts marks the end of a game, and so holds no entries."""
    if not any(isinstance(node, dict) for node in level[:50]):
        return level
    return [{} if _is_number(node) and not node else node for node in level]


def _items_below(level: list[Any]) -> tuple[list[_Item], Ints]:
    """The items of all the nodes in `level`, and the index of the node that each came from."""
    sizes = list(map(len, level))
    check_limit(sum(sizes), MAX_ENTRIES, "entries")
    items: list[_Item] = []
    for node in level:
        items.extend(node.items() if isinstance(node, dict) else map(_as_item, node))
    if not items:
        raise NotATableError("it holds no entries. Save the table after training.")
    parents = np.arange(len(level)).repeat(sizes)
    kept = [index for index, (key, _) in enumerate(items) if not _is_terminal_key(key)]
    if not kept:
        return items, parents
    return [items[index] for index in kept], parents[kept]


def _is_terminal_key(key: Any) -> bool:
    """Whether `key` is for what follows the last move: no state, or a state with no action."""
    if type(key) is tuple and len(key) == 2:
        state, action = key
        return _is_terminal_key(state) or action is None
    return key is None or (type(key) is str and key.lower() == "terminal")


def _is_number(value: object) -> bool:
    """None counts, as an absent number."""
    return value is None or isinstance(value, int | float)


def _is_entry(item: Any) -> bool:
    """Whether `item` is a key and its value, or a state, an action and their value."""
    if not isinstance(item, list | tuple) or len(item) not in (2, 3):
        return False
    return not all(map(_is_number, item))


def _is_entry_list(node: Any) -> bool:
    """Whether `node` is a list that stands for a dict, to judge by its first item."""
    if not isinstance(node, list | tuple):
        return False
    if not node:
        return True
    first = node[0]
    if not isinstance(first, list | tuple):
        return False
    return len(first) == 2 or (_is_entry(first) and _is_number(first[-1]))


def _as_item(entry: Any) -> _Item:
    if not isinstance(entry, list | tuple) or len(entry) < 2:
        raise NotATableError(
            f"{short_repr(entry)} is not a key with a value, as its neighbours are. "
            "Mend or remove it."
        )
    return tuple(entry[:-1]), entry[-1]


def _leaf_values(leaves: Sequence[Any]) -> Floats:
    """[leaves, numbers in a leaf]"""
    _check_nested_size(leaves)
    try:
        return np.array(leaves, np.float64).reshape(len(leaves), -1)
    except (ValueError, TypeError, OverflowError):
        rows = [_as_floats(leaf).ravel() for leaf in leaves]
    width = len(rows[0])
    for leaf, row in zip(leaves, rows, strict=True):
        if len(row) != width:
            raise NotATableError(
                f"some entries have {width} values, but {short_repr(leaf)} has {len(row)}. "
                "Save one for every action."
            )
    return np.stack(rows)


def _check_nested_size(leaves: Sequence[Any]) -> None:
    """Shared lists can make a tiny pickle stand for a vast array."""
    size = len(leaves)
    node = leaves[0]
    for _ in range(MAX_DEPTH):
        if not isinstance(node, list | tuple) or not node:
            return
        size *= len(node)
        check_limit(size, MAX_ENTRIES, "entries")
        node = node[0]


def _as_floats(value: Any) -> Floats:
    check_limit(math.prod(getattr(value, "shape", ())), MAX_ENTRIES, "entries")
    try:
        return np.array(value, np.float64)
    except (ValueError, TypeError, OverflowError):
        raise NotATableError(
            f"it has {short_repr(value)} where numbers should be. Save a dict of state to values."
        ) from None
