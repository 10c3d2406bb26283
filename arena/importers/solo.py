"""Tables for solo tasks, whose states are numbers."""

import math
from dataclasses import dataclass

import numpy as np

from arena.core.arrays import Floats, Ints
from arena.envs.base import Environment
from arena.envs.tabular import tabular
from arena.importers.boards import spread
from arena.importers.keys import Column, NotATableError
from arena.importers.records import Records


@dataclass(frozen=True)
class StateTable:
    """`values` [states, actions]"""

    states: Ints
    values: Floats
    records: Records


def state_table(records: Records, env: Environment) -> StateTable:
    if (tables := tabular(env)) is None:
        raise NotATableError(
            f"{env.spec} has no list of states, so a table cannot play it. Register a network."
        )
    states, actions, values = _keyed(records, env) if records.keys else _dense(records.values, env)
    if actions is None and values.shape[1] == 1 and np.isin(values, range(env.actions)).all():
        values = np.eye(env.actions)[values[:, 0].astype(int)]  # the move to make, not a value
    known = (
        (states >= 0) & (states < env.numbered_states)
        if env.numbered_states
        else tables.rows(states)[1]
    )
    if not known.all() or (actions is None and values.shape[1] != env.actions):
        found = (
            f"{values.shape[1]} values for each state"
            if known.all()
            else f"the state {states[~known][0]}"
        )
        raise NotATableError(
            f"it has {found}, which does not fit {_size(env)}. Check --env and its settings."
        )
    distinct, index = np.unique(states, return_inverse=True)
    return StateTable(distinct, spread(index, actions, values, env.actions), records)


def _size(env: Environment) -> str:
    return f"{env.spec} ({f'{env.numbered_states} states and ' * bool(env.numbered_states)}{env.actions} actions)"


def _dense(array: Floats, env: Environment) -> tuple[Ints, None, Floats]:
    """[states, actions], [rows, columns, actions], or one move for each state."""
    atlas = env.atlas()
    shapes = [(env.numbered_states,), *([tuple(atlas.shape)] if atlas else [])]
    fitting = [(*shape, *last) for shape in shapes for last in ((), (1,), (env.actions,))]
    fitting += (
        [(atlas.shape[0], atlas.shape[1] * env.actions)] if atlas else []
    )  # nested lists, flattened
    if array.shape not in fitting:
        raise NotATableError(
            f"it has shape {array.shape}, which does not fit {_size(env)}. Check --env and its settings."
        )
    return np.arange(env.numbered_states), None, array.reshape(env.numbered_states, -1)


def _keyed(records: Records, env: Environment) -> tuple[Ints, Ints | None, Floats]:
    """Keys are a state or a (row, column), then an action unless each row has all the values."""
    keys, atlas, actions = list(records.keys), env.atlas(), None
    if (
        records.values.shape[1] == 1
        and len(keys) > 1
        and not _names_cells(keys, records.values, env)
    ):
        actions = _actions(keys.pop(), env)
    numbers = [found for column in keys if (found := column.integers()) is not None]
    if len(numbers) == len(keys) == 1:
        return numbers[0], actions, records.values
    if len(numbers) == len(keys) == 2 and atlas:
        (rows, columns), (height, width) = numbers, atlas.shape
        if ((rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)).all():
            return rows * width + columns, actions, records.values
    raise NotATableError(
        f"its keys are not states of {_size(env)}. Key it by the state's number, or by (row, column)."
    )


def _names_cells(keys: list[Column], values: Floats, env: Environment) -> bool:
    """Whether pairs with one number each are (row, column) to a move, and not (state, action) to a value."""
    atlas = env.atlas()
    cells = (
        atlas is not None
        and len(keys) == 2
        and len(keys[0].symbols) <= atlas.shape[0] < math.prod(atlas.shape)
    )
    if cells and np.isin(values, (0, 1)).all() and len(keys[1].symbols) <= env.actions:
        raise NotATableError(
            "its keys may be (state, action) or (row, column). Save it as a states x actions array."
        )
    return cells and bool(np.isin(values, range(env.actions)).all())


def _actions(column: Column, env: Environment) -> Ints:
    if (numbers := column.integers()) is None:
        named = {label.upper(): action for action, label in enumerate(env.labels)}
        named |= {label[0]: action for label, action in named.items()}
        numbers = np.array([named.get(text, -1) for text in column.symbols])[column.codes]
    numbers = numbers - (numbers.max() == env.actions and numbers.min() > 0)
    if not 0 <= numbers.min() <= numbers.max() < env.actions:
        raise NotATableError(
            f"its actions ({', '.join(column.symbols[:8])}) do not fit {_size(env)}. Number them from 0."
        )
    return np.asarray(numbers)
