"""Positions as plain data for a page to draw: games step by step, and a policy's view of any position."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from arena.core.arrays import Floats
from arena.core.errors import require
from arena.core.luck import Luck
from arena.core.table import Record
from arena.envs.base import Environment, Listable, States
from arena.envs.tabular import tabular
from arena.exact.backward import perfect_values
from arena.policy.base import Policy
from arena.policy.baselines import baseline_policy
from arena.reports.position import chances_of

MAX_CHARTED = 10_000
_MOST_CELLS = 400_000  # in all the frames of one game


def scene(env: Environment, states: States) -> Record:
    """A `grid` in which a number stands for an action, or else `text`."""
    if env.atlas():
        return {"grid": [line.split() for line in env.picture(states)]}
    return (
        {"grid": grid}
        if len(grid := env.diagram(states)) > 1
        else {"text": "\n".join(env.picture(states))}
    )


def film(env: Environment, actions: Sequence[int], positions: Sequence[States]) -> Record:
    """A frame for each of `positions`, which are those before the first of `actions` and after each."""
    frames = [{"caption": "Start", **scene(env, positions[0])}]
    room = _MOST_CELLS // max(100, len(str(frames[0])) // 5)
    for step, action in enumerate(actions):
        if step < room or step + 1 == len(actions):
            who = f"{env.seat_labels[env.seat(positions[step])[0]]} plays " if env.seats > 1 else ""
            frames.append(
                {
                    "caption": f"{step + 1}. {who}{env.labels[action]}",
                    **scene(env, positions[step + 1]),
                }
            )
    return {**_style(env), "frames": frames}


def chart(
    players: Mapping[Environment, Mapping[str, Policy]], key: str | None, whole: bool = False
) -> Record:
    """What policies make of the position `key` (by default the start), or of all, in environments that share them.

    `places` has each position's scene and where each move leads. `views` has, by environment and policy, an index into
    `sheets`, which have the values and probabilities of each position's moves. Equal sheets are given once.
    """
    env, sheets = next(iter(players)), list[Record]()
    atlas, keys, states = env.atlas(), *_positions(env, key, whole)
    legal, views = env.legal(states), dict[str, dict[str, int]]()
    for rules, named in players.items():
        views[rules.spec] = {}
        solved = (
            {"perfect": baseline_policy("perfect", rules)} if (tables := tabular(rules)) else {}
        )
        for name, policy in {**named, **solved}.items():
            values = (
                perfect_values(tables)[tables.rows(states)[0]]
                if tables and name in solved
                else None
            )
            values = policy.values(states) if values is None else values
            columns = _listed(values, legal), _listed(chances_of(policy, states)[:, :-1], legal)
            if (sheet := dict(zip(keys, zip(*columns, strict=True), strict=True))) not in sheets:
                sheets.append(sheet)
            views[rules.spec][name] = sheets.index(sheet)
    seats, places = env.seat(states).tolist(), {}
    for row, (name, moves) in enumerate(zip(keys, _following(env, keys, states), strict=True)):
        places[name] = {
            "seat": seats[row],
            "moves": moves,
            **({} if atlas else scene(env, states[[row]])),
        }
    return {
        **_style(env),
        "start": keys[0],
        "atlas": atlas,
        "places": places,
        "views": views,
        "sheets": sheets,
    }


def _style(env: Environment) -> Record:
    return {
        "labels": env.labels,
        "round": env.round_cells,
        "marks": env.seat_labels[: env.seats],
        "map": bool(env.atlas()),
    }


def _positions(env: Environment, key: str | None, whole: bool) -> tuple[list[str], States]:
    """Where positions can be listed a key is the environment's own number for one. Elsewhere it is the moves so far."""
    if (tables := tabular(env)) is None:
        return [key or ""], env.position(key or "")
    keys, states = list(map(str, env.key(tables.states).tolist())), tables.states
    if whole or env.atlas():
        return keys, states
    require(not key or key in keys, "There is no such position. Start again.")
    row = keys.index(key) if key else 0
    return [keys[row]], states[[row]]


def _following(
    env: Environment, keys: Sequence[str], states: States
) -> list[list[tuple[int, str | None]]]:
    """Each legal action, with the likeliest new position that it leads to, unless that ends the game."""
    rows, actions = np.nonzero(env.legal(states))
    names: list[str | None] = [
        f"{keys[row]} {env.labels[move]}".strip()
        for row, move in zip(rows.tolist(), actions.tolist(), strict=True)
    ]
    if isinstance(env, Listable):
        after, each = env.outcomes(states[rows], actions), np.arange(len(rows))
        moved = (
            np.stack([env.key(column) for column in after.states.swapaxes(0, 1)], 1)
            != env.key(states)[rows, None]
        )
        likeliest = each, (after.chances * (moved + 1e-6)).argmax(axis=1)
        names = list(map(str, env.key(after.states[likeliest]).tolist())) if tabular(env) else names
        names = [
            None if over else name
            for name, over in zip(names, after.finished[likeliest], strict=True)
        ]
    elif env.keyed:  # so a step leaves its position as it was
        over = env.step(states[rows], actions, Luck.plain(len(rows)).at(0)).endings
        names = [None if ended else name for name, ended in zip(names, over, strict=True)]
    following: list[list[tuple[int, str | None]]] = [[] for _ in keys]
    for row, action, name in zip(rows.tolist(), actions.tolist(), names, strict=True):
        following[row].append((action, name))
    return following


def _listed(figures: Floats | None, legal: Any) -> list[list[float | None]]:
    """Those of the legal moves, to four digits."""
    flat = np.full(legal.sum(), np.nan) if figures is None else figures[legal]
    shown = {
        figure: float(f"{figure:.4g}") for figure in np.unique(flat[np.isfinite(flat)]).tolist()
    }
    items, ends = list(map(shown.get, flat.tolist())), legal.sum(axis=1).cumsum().tolist()
    return [items[start:end] for start, end in zip([0, *ends], ends, strict=False)]
