"""From records to a table for a solo task, whose states are numbers or tuples of them."""

import math
from dataclasses import dataclass

import numpy as np

from arena.core.arrays import Floats, Ints
from arena.core.errors import LoaderNeededError
from arena.envs.base import Environment
from arena.envs.tabular import tabular
from arena.importers.structure.tables import observations
from arena.importers.structure.tables.keys import Column
from arena.importers.structure.tables.records import Records, spread
from arena.importers.structure.tables.refusals import NotATableError

_DIRECTIONS = {"↑": "up", "↓": "down", "←": "left", "→": "right"}


@dataclass(frozen=True)
class StateTable:
    """The `values` [states, actions] of distinct `states`, and the `records` that held them."""

    states: Ints
    values: Floats
    records: Records


def state_table(records: Records, env: Environment) -> StateTable:
    """The table that `records` hold for the solo task `env`."""
    if env.observation_sizes:
        states, action_column, values = observations.entries(records, env)
        actions = _actions(action_column, env) if action_column else None
    else:
        states, actions, values = _listed_entries(records, env)
    if actions is None and values.shape[1] == 1:
        from_moves = _moves_as_values(states, values[:, 0], env)
        if from_moves is not None:
            values = from_moves
    if actions is None and values.shape[1] != env.actions:
        raise _misfit(f"{values.shape[1]} values for each state", env)
    distinct_states, rows = np.unique(states, return_inverse=True)
    return StateTable(distinct_states, spread(rows, actions, values, env.actions), records)


def _listed_entries(records: Records, env: Environment) -> tuple[Ints, Ints | None, Floats]:
    """Each record's state, its action if it has one, and its values, in a task that is listed."""
    tabular_env = tabular(env)
    if tabular_env is None:
        raise LoaderNeededError(
            f"{env.spec} has no list of states, so a table needs its author's way of making keys."
        )
    if not records.keys:
        return np.arange(env.numbered_states), None, _dense_rows(records.values, env)
    states, actions = _states_and_actions(records, env)
    if env.numbered_states:
        known = (states >= 0) & (states < env.numbered_states)
    else:
        _, known = tabular_env.rows(states)
    if not known.all():
        raise _misfit(f"the state {states[~known][0]}", env)
    return states, actions, records.values


def _with_size(env: Environment) -> str:
    if env.numbered_states:
        return f"{env.spec} ({env.numbered_states} states and {env.actions} actions)"
    return f"{env.spec} ({env.actions} actions)"


def _misfit(what: str, env: Environment) -> NotATableError:
    return NotATableError(
        f"it has {what}, which does not fit {_with_size(env)}. Check --env and its settings."
    )


def _are_actions(values: Floats, env: Environment) -> bool:
    return bool(np.isin(values, range(env.actions)).all())


def _moves_as_values(states: Ints, moves: Floats, env: Environment) -> Floats | None:
    """A value of 1 for each of `moves` [states] and 0 for the other actions, if they are moves.

    Where no move is ever due, as in a hole, the table may hold anything.
    """
    is_move = np.isin(moves, range(env.actions))
    tabular_env = tabular(env)
    if tabular_env:
        _, is_due = tabular_env.rows(states)
    else:
        is_due = np.isin(states, observations.usual_states(env))
    if not is_move.any() or not is_move[is_due].all():
        return None
    values = np.full((len(moves), env.actions), np.nan)
    values[is_move] = np.eye(env.actions)[moves[is_move].astype(int)]
    return values


def _dense_rows(array: Floats, env: Environment) -> Floats:
    """A row for each state, from [states, actions], [rows, columns, actions] or one move each."""
    state_shapes: list[tuple[int, ...]] = [(env.numbered_states,)]
    fitting: list[tuple[int, ...]] = []
    atlas = env.atlas()
    if atlas:
        height, width = atlas.shape
        state_shapes.append((height, width))
        fitting.append((height, width * env.actions))  # nested lists, flattened
    for shape in state_shapes:
        fitting += [shape, (*shape, 1), (*shape, env.actions)]
    if array.shape not in fitting:
        raise _misfit(f"shape {array.shape}", env)
    return array.reshape(env.numbered_states, -1)


def _states_and_actions(records: Records, env: Environment) -> tuple[Ints, Ints | None]:
    """Each record's state, and its action unless it holds a whole row of values or a move."""
    columns = records.keys
    one_value_each = records.values.shape[1] == 1
    if one_value_each and len(columns) > 1 and not _maps_cells_to_moves(records, env):
        actions = _actions(columns[-1], env)
        return _states(columns[:-1], env), actions
    return _states(columns, env), None


def _maps_cells_to_moves(records: Records, env: Environment) -> bool:
    """Whether the table is {(row, column): move}, and not {(state, action): value}."""
    atlas = env.atlas()
    if atlas is None or len(records.keys) != 2:
        return False
    first, second = records.keys
    height = atlas.shape[0]
    if len(first.symbols) > height or height >= math.prod(atlas.shape):
        return False
    if np.isin(records.values, (0, 1)).all() and len(second.symbols) <= env.actions:
        raise NotATableError(
            "its keys may be (state, action) or (row, column). Save it as a states x actions array."
        )
    is_gap = (records.values == -1) | np.isnan(records.values)
    return _are_actions(records.values[~is_gap], env)


def _states(columns: list[Column], env: Environment) -> Ints:
    """The states in one column of numbers, or in a column of rows and one of columns."""
    integers = [column.integers() for column in columns]
    atlas = env.atlas()
    match integers:
        case [np.ndarray() as states]:
            return states
        case [np.ndarray() as y, np.ndarray() as x] if atlas:
            height, width = atlas.shape
            if ((y >= 0) & (y < height) & (x >= 0) & (x < width)).all():
                return np.asarray(y * width + x)
    raise NotATableError(
        f"its keys are not states of {_with_size(env)}. "
        "Key it by the state's number, or by (row, column)."
    )


def action_words(env: Environment) -> list[str]:
    """What people call each action: its direction on a map, or else its label."""
    atlas = env.atlas()
    if atlas:
        return [_DIRECTIONS.get(arrow, arrow) for arrow in atlas.arrows]
    return [label.lower() for label in env.labels]


def _actions(column: Column, env: Environment) -> Ints:
    """The actions in a column of numbers from 0 or from 1, or of labels or their initials."""
    actions = column.integers()
    if actions is None:
        by_label = {label.upper(): action for action, label in enumerate(action_words(env))}
        by_initial = {label[0]: action for label, action in by_label.items()}
        by_name = by_label | by_initial
        actions = np.array([by_name.get(text, -1) for text in column.symbols])[column.codes]
    if actions.min() > 0 and actions.max() == env.actions:
        actions = actions - 1
    if actions.min() < 0 or actions.max() >= env.actions:
        raise NotATableError(
            f"its actions ({', '.join(column.symbols[:8])}) do not fit {_with_size(env)}. "
            "Number them from 0."
        )
    return actions
