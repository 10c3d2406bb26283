"""Walk from the start to the finish without stepping in a hole. A position is its cell's number, by rows."""

import re
from collections import deque
from collections.abc import Container

import numpy as np

from arena.core.arrays import Array, Floats, Ints, Mask
from arena.core.errors import require
from arena.core.luck import check_seed, splitmix64
from arena.envs.base import Atlas, Listable, Outcomes, States
from arena.envs.probe import Traits

MAX_SIDE = 64
_REWARDS = {"S": -10.0, "G": 1000.0, "H": -1000.0, ".": 0.0}
_STEPS = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])


class GridWorld(Listable):
    name = "grid-world"
    usage = "size=4, holes=size/2+1, seed=0; or map=FILE, or map=S.H/.../H.G"
    version = 1
    seats = 1
    actions = 4
    discount = 0.99
    worst_reward = _REWARDS["H"]
    action_noun = "move"

    def __init__(
        self,
        size: int | None = None,
        holes: int | None = None,
        seed: int | None = None,
        map: str | None = None,
    ) -> None:
        if map is None:
            size = 4 if size is None else size
            self.settings = {
                "size": size,
                "holes": size // 2 + 1 if holes is None else holes,
                "seed": seed or 0,
            }
            rows = _generated(**self.settings)
        else:
            require(
                size is holes is seed is None,
                "A map has its own size and holes. Give only the map.",
            )
            rows = _parsed(map)
            self.settings = {"map": "/".join(rows)}
        self.shape, self._tiles = (len(rows), len(rows[0])), "".join(rows)
        self.positions = self.numbered_states = len(self._tiles)
        self.step_limit, self.episodes = 4 * self.positions, max(500, 2 * self.positions)
        self._rewards = np.array([_REWARDS[tile] for tile in self._tiles])

    def _known_traits(self) -> Traits:
        return Traits(
            pays_midway=True,
            constant_sum=False,
            lowest_reward=_REWARDS["H"],
            largest_reward=_REWARDS["G"],
        )

    @property
    def space(self) -> str:
        return f"{self.name} {self.shape}"

    @property
    def labels(self) -> list[str]:
        return ["up", "down", "left", "right"]

    def starts(self) -> tuple[States, Floats]:
        return np.array([self._tiles.index("S")]), np.ones(1)

    def legal(self, states: States) -> Mask:
        after = np.column_stack(np.divmod(states, self.shape[1]))[:, None] + _STEPS
        return np.asarray(((after >= 0) & (after < self.shape)).all(axis=2))

    def observe(self, states: States) -> Array:
        return states[:, None]

    def outcomes(self, states: States, actions: Ints) -> Outcomes:
        after = (states + _STEPS[actions] @ [self.shape[1], 1])[:, None]
        return Outcomes(
            after,
            np.ones(after.shape),
            self._rewards[after][..., None],
            after == self._tiles.index("G"),
        )

    def atlas(self) -> Atlas:
        return Atlas(self.shape, self._tiles, "↑↓←→")


def _parsed(text: str) -> list[str]:
    """Rows end at a line break or a slash. F is also a plain cell, as in FrozenLake."""
    rows = [
        re.sub(r"[\s,;]", "", row).upper().replace("F", ".") for row in re.split(r"[/\n]", text)
    ]
    rows = [row for row in rows if row]
    how = "Write S for the start, G for the finish, H for a hole and . for the rest."
    tiles = "".join(rows)
    require(
        set(tiles) <= set(_REWARDS),
        f"The map has {min(set(tiles) - set(_REWARDS), default='')!r} in it. {how}",
    )
    require(tiles.count("S") == tiles.count("G") == 1, f"A map has one start and one finish. {how}")
    require(len(set(map(len, rows))) == 1, "The map's rows differ in length. Make them the same.")
    require(
        max(len(rows), len(rows[0])) <= MAX_SIDE,
        f"A map takes up to {MAX_SIDE} cells a side. Make it smaller.",
    )
    holes = {cell for cell, tile in enumerate(tiles) if tile == "H"}
    safe = _safe_path((len(rows), len(rows[0])), tiles.index("S"), tiles.index("G"), holes)
    require(safe, "The map has no path from S to G that avoids the holes. Remove a hole.")
    return rows


def _generated(size: int, holes: int, seed: int) -> list[str]:
    """Holes fall in a seeded order, passing over any that would cut the start off from the finish."""
    require(2 <= size <= MAX_SIDE, f"The size is from 2 to {MAX_SIDE}, not {size}.")
    check_seed(seed)
    finish, dug = size * size - 1, set[int]()
    path = _safe_path((size, size), 0, finish, dug)
    for cell in (
        splitmix64(np.array([seed], np.uint64), np.arange(finish - 1)).argsort() + 1
    ).tolist():
        if len(dug) >= holes:
            break
        if around := _safe_path((size, size), 0, finish, dug | {cell}) if cell in path else path:
            path = around
            dug.add(cell)
    advice = "Change the number of holes."
    require(
        len(dug) == holes,
        f"A grid of size {size} cannot have {holes} holes and a safe path. {advice}",
    )
    tiles = "".join(["S", *("H" if cell in dug else "." for cell in range(1, finish)), "G"])
    return [tiles[start : start + size] for start in range(0, len(tiles), size)]


def _safe_path(shape: tuple[int, int], start: int, finish: int, holes: Container[int]) -> set[int]:
    """The cells of a shortest one, or none."""
    came_from, queue, steps = {start: start}, deque([start]), _STEPS.tolist()
    while queue and finish not in came_from:
        row, column = divmod(cell := queue.popleft(), shape[1])
        for down, across in steps:
            after = cell + down * shape[1] + across
            inside = 0 <= row + down < shape[0] and 0 <= column + across < shape[1]
            if inside and after not in came_from and after not in holes:
                came_from[after] = cell
                queue.append(after)
    path: set[int] = set()
    while finish in came_from and finish not in path:
        path.add(finish)
        finish = came_from[finish]
    return path
