"""From a sheet's rows, with or without a header, to records.

In a long sheet each row holds one value. In a wide one it holds a value for each action.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from arena.envs.base import Environment
from arena.importers.formats.text import Rows
from arena.importers.layout import Layout
from arena.importers.structure.tables.fields import is_value, parse_values
from arena.importers.structure.tables.headers import plain_name, role_of, split_header
from arena.importers.structure.tables.keys import Column, split_keys
from arena.importers.structure.tables.records import Records, from_tree
from arena.importers.structure.tables.refusals import NotATableError
from arena.importers.structure.tables.solo import action_words

# How `state,action,q_value` rows with 0, 'X' and 'O' are meant: the agent is X, whoever starts.
_CLASSIC_LAYOUT = Layout.of({"marks": "empty=0,own=X,other=O", "ties": "random"})
_CLASSIC_BOARD = re.compile(r"\s*\[\[[][0XO', ]+\s*")
_PRINTED_SEQUENCE = re.compile(r"[\[(].*\w.*[\s,].*\w.*[\])]", re.DOTALL)
_HIT_BEFORE_STICK = (["hit", "stick"], ["hit", "stand"])  # Blackjack numbers them the other way
# Every action of a solo task is legal, so an export's "mask" leaves the task's action mask unused.
_ILLEGAL_IN_SOLO_EXPORTS = {"mask": "allow", "action-mask": "mask"}


@dataclass(frozen=True)
class _SheetColumn:
    """One column of a sheet. Its `name` is empty if it has none."""

    name: str
    fields: list[str]

    @property
    def role(self) -> str | None:
        return role_of(self.name)


def from_objects(objects: Sequence[dict[str, Any]], cells: int) -> Records:
    """The records in `objects` such as {"state": ..., "action": ..., "value": ...}.

    `cells` is how many cells a board has.
    """
    names = objects[0].keys()

    def names_for(role: str) -> list[str]:
        return [name for name in names if role_of(str(name)) == role]

    key_names = names_for("state") + names_for("seat") + names_for("action")
    value_names = names_for("value")
    alike = all(isinstance(item, dict) and item.keys() == names for item in objects)
    if not key_names or len(value_names) != 1 or not alike:
        raise NotATableError(
            'its records do not all have the same "state", "action" and "value". Give them those.'
        )
    [value_name] = value_names
    entries = [(tuple(item[name] for name in key_names), item[value_name]) for item in objects]
    return from_tree(entries, cells)


def from_rows(rows: Rows, cells: int, env: Environment) -> Iterator[Records]:
    """Each way to read a sheet: one if its header names the columns, else wide and then long.

    Args:
        rows: The sheet's rows, split into fields.
        cells: How many cells a board has.
        env: The environment that the table is for.
    """
    header, body = split_header(rows, env.actions)
    columns = _columns(header, body, env.actions)
    line_numbers = [line_number for line_number, _ in body]
    stated = _stated_layout(columns)
    if len(_with_role(columns, "state")) == 1 and len(_with_role(columns, "value")) == 1:
        yield _by_name(columns, line_numbers, stated, cells)
    else:
        yield from _by_position(columns, line_numbers, stated, cells, env)


def _columns(header: list[str], body: Rows, actions: int) -> list[_SheetColumn]:
    """The columns that have a name or hold something, without any index that pandas added."""
    rows = [fields for _, fields in body]
    names = header or [""] * len(rows[0])
    every = [
        _SheetColumn(name, list(fields))
        for name, fields in zip(names, zip(*rows, strict=True), strict=True)
    ]
    columns = [column for column in every if column.name.strip() or any(column.fields)]
    if header and len(columns) > 2 and _is_row_index(every[0]):
        index_is_the_state = len(columns) == actions + 1 and all(map(is_value, rows[0]))
        if not index_is_the_state:
            return columns[1:]
    return columns


def _is_row_index(column: _SheetColumn) -> bool:
    if column.name.strip():
        return False
    return column.fields == [str(row) for row in range(len(column.fields))]


def _with_role(columns: list[_SheetColumn], role: str) -> list[_SheetColumn]:
    return [column for column in columns if column.role == role]


def _stated_layout(columns: list[_SheetColumn]) -> Layout:
    """The layout that `arena export` writes in the first row of a column of its own."""
    layout_columns = _with_role(columns, "layout")
    if not layout_columns:
        return Layout()
    try:
        options = json.loads(layout_columns[0].fields[0])
        if "marks" not in options and options.get("illegal") in _ILLEGAL_IN_SOLO_EXPORTS:
            options["illegal"] = _ILLEGAL_IN_SOLO_EXPORTS[options["illegal"]]
        return Layout.of(options)
    except (ValueError, AttributeError, TypeError):
        raise NotATableError(
            "its layout column is not as arena wrote it. Remove that column."
        ) from None


def _by_name(
    columns: list[_SheetColumn], line_numbers: list[int], stated: Layout, cells: int
) -> Records:
    """The records of a sheet whose header names one state and one value."""
    [state] = _with_role(columns, "state")
    [value] = _with_role(columns, "value")
    action_columns = _with_role(columns, "action")
    action_columns.sort(key=lambda column: "col" in column.name.lower())  # row, then column
    if not action_columns and _needs_action_column(columns, state):
        raise NotATableError(
            'no column is headed "action". Head the columns state, action and value.'
        )
    keys = []
    for column in [state, *_with_role(columns, "seat"), *action_columns]:
        keys += split_keys(column.fields, cells)
    customary = _CLASSIC_LAYOUT if _is_classic(columns, state, keys[-1]) else Layout()
    return Records(keys, parse_values(value.fields, line_numbers), stated, customary)


def _needs_action_column(columns: list[_SheetColumn], state: _SheetColumn) -> bool:
    """Whether there are signs of an action under a name that is not recognised."""
    if "action" in state.name.lower():
        return False
    has_unknown_column = any(column.name.strip() and not column.role for column in columns)
    states_repeat = len(set(state.fields)) < len(state.fields)
    return has_unknown_column or states_repeat


def _is_classic(columns: list[_SheetColumn], state: _SheetColumn, action: Column) -> bool:
    """Whether the sheet has every sign of the classic form.

    Those are its header, nested boards, actions from 1, and an X that both starts and follows.
    """
    names = {plain_name(column.name) for column in columns}
    if not {"state", "action", "qvalue"} <= names or "0" in action.symbols:
        return False
    boards = {board.upper() for board in state.fields}
    if not all(_CLASSIC_BOARD.fullmatch(board) for board in boards):
        return False
    leads_of_x = {board.count("X") - board.count("O") for board in boards}
    return {0, -1} <= leads_of_x


def _by_position(
    columns: list[_SheetColumn],
    line_numbers: list[int],
    stated: Layout,
    cells: int,
    env: Environment,
) -> Iterator[Records]:
    """The records if the last columns are the values: one for each action, and then just one."""
    actions = env.actions
    has_header = any(column.name for column in columns)
    states = _with_role(columns, "state")
    numbered = [column for column in columns if re.search(r"\d", column.name)]
    if states and len(numbered) == actions:  # any other column is a remark
        columns = [*states, *_with_role(columns, "seat"), *numbered]
    columns = sorted(columns, key=lambda column: column.role != "state")
    for width in (actions, 1):
        key_columns = columns[:-width]
        value_columns = columns[-width:]
        if len(value_columns) != width or not all(map(_may_hold_values, value_columns)):
            continue
        if width > 1 and any(map(_holds_sequences, value_columns)):
            continue
        if has_header:
            value_columns = [value_columns[index] for index in _action_order(value_columns, env)]
        values = np.hstack([parse_values(column.fields, line_numbers) for column in value_columns])
        yield Records(_split_key_columns(key_columns, cells), values, stated)


def _holds_sequences(column: _SheetColumn) -> bool:
    """Whether its fields are printed lists or tuples, and so are not one action's values."""
    return bool(_PRINTED_SEQUENCE.fullmatch(column.fields[0].strip()))


def _may_hold_values(column: _SheetColumn) -> bool:
    first = column.fields[0]
    return is_value(first) or " " in first.strip()  # a printed list has spaces


def _action_order(columns: list[_SheetColumn], env: Environment) -> list[int]:
    """The order of the actions that the columns name, or else of their numbers, or the sheet's."""
    names = [plain_name(column.name) for column in columns]
    if names in _HIT_BEFORE_STICK:
        return [1, 0]
    words = action_words(env)
    named = [re.sub("^(q|action|value)", "", name) for name in names]
    if sorted(named) == sorted(words):
        return [named.index(word) for word in words]

    numbers = [tuple(map(int, re.findall(r"\d+", column.name))) for column in columns]
    order = list(range(len(columns)))
    if len(set(numbers)) == len(columns):
        order.sort(key=lambda index: numbers[index])
    return order


def _split_key_columns(columns: list[_SheetColumn], cells: int) -> list[Column]:
    texts = [column.fields for column in columns]
    if texts and _has_open_bracket(texts[0][0]):
        # A printed tuple was not quoted, and so was split at its commas.
        texts = [[",".join(pieces) for pieces in zip(*texts, strict=True)]]
    keys = []
    for fields in texts:
        keys += split_keys(fields, cells)
    return keys


def _has_open_bracket(text: str) -> bool:
    return text.count("(") + text.count("[") > text.count(")") + text.count("]")
