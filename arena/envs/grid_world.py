"""Walk from the start to the finish without stepping in a hole."""

import re
from collections import deque
from collections.abc import Container

import numpy as np

from arena.core.arrays import Array, Floats, Ints, Mask
from arena.core.errors import ArenaError, require
from arena.core.luck import check_seed, splitmix64
from arena.envs.base import Atlas, Listable, Outcomes, States
from arena.envs.probe import Traits

MAX_SIDE = 64
_REWARDS = {"S": -10.0, "G": 1000.0, "H": -1000.0, ".": 0.0}
_STEPS = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])


class GridWorld(Listable):
    """A map that is generated from a seed, or given. A position is its cell's number, by rows."""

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
                size is None and holes is None and seed is None,
                "A map has its own size and holes. Give only the map.",
            )
            rows = _parsed(map)
            self.settings = {"map": "/".join(rows)}
        self.shape = (len(rows), len(rows[0]))
        self._tiles = "".join(rows)
        self.positions = len(self._tiles)
        self.numbered_states = self.positions
        self.step_limit = 4 * self.positions
        self.episodes = max(500, 2 * self.positions)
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
    """The rows of a map, which end at line breaks or slashes. As in FrozenLake, F is plain."""
    cleaned = re.sub(r"[^\S\n]|[,;]", "", text).upper().replace("F", ".")
    rows = [row for row in re.split(r"[/\n]", cleaned) if row]
    tiles = "".join(rows)
    how = "Write S for the start, G for the finish, H for a hole and . for the rest."
    strange = set(tiles) - set(_REWARDS)
    if strange:
        raise ArenaError(f"The map has {min(strange)!r} in it. {how}")
    require(tiles.count("S") == tiles.count("G") == 1, f"A map has one start and one finish. {how}")
    require(len(set(map(len, rows))) == 1, "The map's rows differ in length. Make them the same.")
    shape = (len(rows), len(rows[0]))
    require(max(shape) <= MAX_SIDE, f"A map takes up to {MAX_SIDE} cells a side. Make it smaller.")
    holes = {cell for cell, tile in enumerate(tiles) if tile == "H"}
    path = _safe_path(shape, tiles.index("S"), tiles.index("G"), holes)
    require(path, "The map has no path from S to G that avoids the holes. Remove a hole.")
    return rows


def _generated(size: int, holes: int, seed: int) -> list[str]:
    """The rows of a square map. Holes are dug in a seeded order, unless they block every path."""
    require(2 <= size <= MAX_SIDE, f"The size is from 2 to {MAX_SIDE}, not {size}.")
    check_seed(seed)
    finish = size * size - 1
    inner_cells = np.arange(1, finish)
    order = splitmix64(np.array([seed], np.uint64), inner_cells - 1).argsort()
    dug: set[int] = set()
    path = _safe_path((size, size), 0, finish, dug)
    for cell in inner_cells[order].tolist():
        if len(dug) >= holes:
            break
        if cell in path:
            detour = _safe_path((size, size), 0, finish, dug | {cell})
            if not detour:
                continue
            path = detour
        dug.add(cell)
    require(
        len(dug) == holes,
        f"A grid of size {size} cannot have {holes} holes and a safe path. "
        "Change the number of holes.",
    )
    tiles = "S" + "".join("H" if cell in dug else "." for cell in range(1, finish)) + "G"
    return [tiles[start : start + size] for start in range(0, len(tiles), size)]


def _safe_path(shape: tuple[int, int], start: int, finish: int, holes: Container[int]) -> set[int]:
    """The cells of a shortest path that avoids the holes. It is empty if there is no such path."""
    height, width = shape
    steps = _STEPS.tolist()
    came_from = {start: start}
    queue = deque([start])
    while queue and finish not in came_from:
        cell = queue.popleft()
        row, column = divmod(cell, width)
        for down, across in steps:
            after = cell + down * width + across
            inside = 0 <= row + down < height and 0 <= column + across < width
            if inside and after not in came_from and after not in holes:
                came_from[after] = cell
                queue.append(after)
    path: set[int] = set()
    cell = finish
    while cell in came_from and cell not in path:
        path.add(cell)
        cell = came_from[cell]
    return path
