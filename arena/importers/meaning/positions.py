"""From a table's boards to a game's positions, once the layout says what the symbols mean."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from arena.core.arrays import Floats, Ints, find
from arena.core.errors import PolicyFileError
from arena.envs.base import States
from arena.envs.board import FIRST, SECOND, BoardGame
from arena.envs.tabular import tabular
from arena.importers.layout import Layout
from arena.importers.meaning.symmetry import cell_orders
from arena.importers.structure.tables.boards import BoardTable
from arena.policy.artifact import Artifact
from arena.policy.network import after_move_values
from arena.policy.q_policy import table_artifact


def to_cells(table: BoardTable, boards: Ints, marks: Sequence[str], digits: str | None) -> Ints:
    """Boards [boards, cells] in the game's own codes for empty, first and second.

    Args:
        table: The table that `boards` come from.
        boards: [boards, cells], as indices into the table's symbols.
        marks: The symbols for empty, the first seat and the second seat.
        digits: The value of --digits.
    """
    if digits == "little":
        boards = boards[:, ::-1]
    codes = np.array([marks.index(text) for text in table.symbols], np.int8)
    return codes.take(boards)


def rows_for_seat(table: BoardTable, cells: Ints, seat: int, env: BoardGame) -> Ints:
    """The rows of `cells` [boards, cells] that `seat` could look up in `table`, in `env`."""
    first_seat_lead = (cells == FIRST).sum(axis=1) - (cells == SECOND).sum(axis=1)
    # The first seat is a piece ahead just when the second is to move.
    next_seat = 1 - seat if table.of_afterstates else seat
    rows = np.flatnonzero(first_seat_lead == next_seat)
    states = env.from_cells(cells[rows])
    if table.of_afterstates:
        _, possible = find(_afterstate_keys(env), env.key(states))
    else:
        well_formed = (env.observe(states) == cells[rows]).all(axis=1)
        possible = well_formed & ~env.won(states) & ~env.full(states)
    return rows[possible]


@cache
def _afterstate_keys(env: BoardGame) -> Ints:
    """The sorted keys of the boards that a move can make."""
    tabular_env = tabular(env)
    if tabular_env is None:
        raise PolicyFileError(
            f"it values boards, and {env.spec} has too many to list. Save a value for each action."
        )
    rows, actions = np.nonzero(tabular_env.allowed)
    return np.sort(env.key(env.place(tabular_env.states[rows], actions)))


def to_artifact(tables: Sequence[BoardTable], layout: Layout, env: BoardGame) -> Artifact:
    """The policy for `env` that plays each seat from its own of `tables`, read with `layout`."""
    seats = layout.seat_numbers(env.seats)
    all_states = []
    all_q_values = []
    for seat in seats:
        states, values = _entries(tables[seat], layout, seat, env)
        if tables[seat].of_afterstates:
            states, values = _afterstates_to_q_values(states, values, seat, env)
        all_states.append(states)
        all_q_values.append(values)
    return table_artifact(
        env, np.concatenate(all_states), np.concatenate(all_q_values), layout.selection(), seats
    )


def _entries(table: BoardTable, layout: Layout, seat: int, env: BoardGame) -> tuple[States, Floats]:
    """The positions that the table has for `seat`, sorted by key, and their values."""
    assert layout.marks
    cells = to_cells(table, table.boards, layout.marks.seen_by(seat), layout.digits)
    rows = rows_for_seat(table, cells, seat, env)
    cells = cells[rows]
    values = table.values[layout.actions][rows]

    # A position is looked up under the first of its images that the table has, and the action is
    # turned back.
    image_states = []
    image_values = []
    for order in cell_orders(env, layout.symmetry):
        inverse = order.argsort()
        image_states.append(env.from_cells(cells[:, inverse]))
        image_values.append(values if table.of_afterstates else values[:, inverse[: env.actions]])
    states = np.concatenate(image_states)
    _, first_images = np.unique(env.key(states), return_index=True)
    return states[first_images], np.concatenate(image_values)[first_images]


def _afterstates_to_q_values(
    afterstates: States, values: Floats, seat: int, env: BoardGame
) -> tuple[States, Floats]:
    """Every position in which `seat` moves, and the value of the board after each action."""
    tabular_env = tabular(env)
    if tabular_env is None or len(afterstates) == 0:
        return afterstates, np.empty((0, env.actions))
    keys = env.key(afterstates)

    def value_of(cells: Ints, _movers: Ints) -> Floats:
        rows, known = find(keys, env.key(env.from_cells(cells)))
        return np.where(known, values[rows, 0], np.nan)

    states = tabular_env.states[tabular_env.movers == seat]
    return states, after_move_values(env, states, value_of)
