"""What a policy makes of one position, or of every cell of a map."""

import math

import numpy as np

from arena.core.arrays import Floats
from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS, Atlas, Environment, States
from arena.envs.tabular import tabular
from arena.exact.backward import perfect_moves, perfect_values
from arena.policy.base import Policy
from arena.store.policies import Version

_SAMPLED_CHOICES = 50  # for a policy, such as a search, whose probabilities can only be sampled
_MOVE = ("action", "label", "value", "probability", "perfect_value", "perfect")


def inspect(
    env: Environment, version: Version, policy: Policy, states: States | None
) -> ResultTable:
    """A row for each legal action in the one position of `states`. With none, a map is shown whole."""
    about = {"env": env.spec, "policy": str(version)}
    identity = {"policy": version.name, "version": version.version}
    if states is None and (atlas := env.atlas()):
        rows = [identity | cell for cell in _cells(env, atlas, policy)]
        return ResultTable.of((*identity, "row", "column", "tile", *_MOVE), rows, **about)
    states = env.position("") if states is None else states
    [moves], forfeit = _moves(env, policy, states), float(policy.probabilities(states)[0, -1])
    rows = [identity | move for move in moves]
    seat, drawn = (
        SEATS[env.seat(states)[0]],
        {"diagram": env.diagram(states), "picture": env.picture(states)},
    )
    return ResultTable.of((*identity, *_MOVE), rows, **about, seat=seat, forfeit=forfeit, **drawn)


def chances_of(policy: Policy, states: States) -> Floats:
    """Its probabilities, or the shares of some sampled moves."""
    tries = 1 if policy.positional else _SAMPLED_CHOICES
    chances: Floats = (
        policy.probabilities(states.repeat(tries, axis=0))
        .reshape(len(states), tries, -1)
        .mean(axis=1)
    )
    return chances


def _moves(env: Environment, policy: Policy, states: States) -> list[list[Record]]:
    probabilities = chances_of(policy, states)
    values = policy.values(states)
    tables, labels = tabular(env), env.labels
    moves: list[list[Record]] = [[] for _ in states]
    rows, listed = (
        tables.rows(states) if tables else (np.zeros(len(states), int), np.zeros(len(states), bool))
    )
    for place, action in np.argwhere(env.legal(states)).tolist():
        value = (
            float(values[place, action])
            if values is not None and math.isfinite(values[place, action])
            else None
        )
        move = dict.fromkeys(_MOVE)
        move.update(
            action=action,
            label=labels[action],
            value=value,
            probability=float(probabilities[place, action]),
        )
        if tables and listed[place]:
            cell = rows[place], action
            move.update(
                perfect_value=float(perfect_values(tables)[cell]),
                perfect=bool(perfect_moves(tables)[cell]),
            )
        moves[place].append(move)
    return moves


def _cells(env: Environment, atlas: Atlas, policy: Policy) -> list[Record]:
    """Each cell with its likeliest move, if a move can be due there."""
    cells = []
    for state, moves in enumerate(_moves(env, policy, np.arange(len(atlas.tiles)))):
        move = max(moves, key=lambda move: move["probability"])
        row, column = divmod(state, atlas.shape[1])
        shown = dict.fromkeys(_MOVE) if move["perfect"] is None else move
        cells.append({"row": row, "column": column, "tile": atlas.tiles[state], **shown})
    return cells


def tiles(table: ResultTable, env: Environment) -> list[tuple[int, int, str, float | None]]:
    """An `inspect` table laid out in the plane: a row, a column, a caption, and a figure to colour by."""
    rows = list(table.records())
    fallback = "perfect_value" if table.about["policy"] == "perfect" else "probability"
    figure = "value" if any(row["value"] is not None for row in rows) else fallback
    if "tile" in table.fields and (atlas := env.atlas()):
        arrows = [" " if row["action"] is None else atlas.arrows[row["action"]] for row in rows]
        return [
            (row["row"], row["column"], row["tile"].strip(".") + arrow.strip(), row[figure])
            for row, arrow in zip(rows, arrows, strict=True)
        ]
    moves = {row["action"]: row for row in rows}
    return [
        (y, x, cell, None)
        if isinstance(cell, str)
        else (
            y,
            x,
            moves[cell]["label"] + "*" * (moves[cell]["probability"] > 0),
            moves[cell][figure],
        )
        for y, line in enumerate(table.about["diagram"])
        for x, cell in enumerate(line)
        if cell != " "
    ]
