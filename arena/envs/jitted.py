"""Rules in a form that numba can run: Connect Four's own functions, or any compiled game's tables.

A position is two uint64s. For tables those are its row and nothing.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from arena.core.arrays import Array
from arena.core.errors import ArenaError
from arena.envs.base import Environment, States
from arena.envs.connect_four import ConnectFour, dropped, has_four, is_open
from arena.envs.tabular import tabular

GOING_ON = 2
for _rule in (dropped, has_four, is_open):
    register_jitable(_rule)


class Rules(NamedTuple):
    """`masks` [3, ...] holds the tops, bottoms and shifts of a bitboard. `table` [positions, actions, 2] holds each
    move's target and result, with a target of -1 if it is illegal. One of the two is empty."""

    actions: int
    masks: Array
    table: Array


def rules_of(env: Environment) -> Rules:
    if isinstance(env, ConnectFour):
        masks = np.zeros((3, max(4, env.actions)), np.uint64)
        masks[0, : env.actions], masks[1, : env.actions], masks[2, :4] = (
            env.tops,
            env.bottoms,
            env.shifts,
        )
        return Rules(env.actions, masks, np.zeros((0, 0, 2), np.int64))
    if (
        (tables := tabular(env))
        and env.seats == 2
        and tables.chances.shape[2] == 1
        and tables.midway is None
    ):
        targets = tables.targets[: tables.positions, :-1, 0]
        going, movers = targets < tables.positions, tables.movers[:, None]
        if (tables.movers[targets * going] != movers)[going].all():
            results = np.where(going, GOING_ON, tables.results[targets, movers])
            table = np.stack([np.where(tables.allowed, targets, -1), results], axis=2).astype(
                np.int64
            )
            return Rules(env.actions, np.zeros((0, 0), np.uint64), table)
    raise ArenaError(
        f"Search needs Connect Four or a small game of alternate turns with no chance, not {env.spec}. "
        "Choose another opponent."
    )


def positions_of(env: Environment, states: States) -> Array:
    if isinstance(env, ConnectFour) or (tables := tabular(env)) is None:
        return np.ascontiguousarray(states)
    return np.column_stack([tables.rows(states)[0], np.zeros(len(states), int)]).astype(np.uint64)


@register_jitable(forceinline=True)
def permits(masks: Array, table: Array, one: Any, two: Any, action: int) -> Any:
    return table[one, action, 0] >= 0 if len(table) else is_open(two, masks[0, action])


@register_jitable(forceinline=True)
def moved(masks: Array, table: Array, one: Any, two: Any, action: int) -> tuple[Any, Any, int]:
    """The next position, and the mover's result or `GOING_ON`. A full board goes on, and has no legal move."""
    if len(table):
        return np.uint64(table[one, action, 0]), two, table[one, action, 1]
    one, two = dropped(one, two, masks[1, action])
    return (
        one,
        two,
        1
        if has_four(one ^ two, (masks[2, 0], masks[2, 1], masks[2, 2], masks[2, 3]))
        else GOING_ON,
    )
