"""Listing every position of a small environment."""

from typing import TYPE_CHECKING

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import require

if TYPE_CHECKING:
    from arena.envs.base import Listable

MAX_POSITIONS = 1_000_000


def reachable(env: "Listable", limit: int = MAX_POSITIONS) -> Array:
    """Every position in which a move can be due, nearest to the start first.

    Raises an `ArenaError` on finding more than `limit`.
    """
    layers = []
    seen = np.empty(0, np.int64)
    candidates, chances = env.starts()
    candidates = candidates[chances > 0]
    while len(candidates):
        keys, firsts = np.unique(env.key(candidates), return_index=True)
        new = ~np.isin(keys, seen, assume_unique=True, kind="sort")
        if not new.any():
            break
        layer = candidates[firsts[new]]
        layers.append(layer)
        seen = np.concatenate([seen, keys[new]])
        require(
            len(seen) <= limit,
            f"{type(env).__name__} breaks the contract: `positions` must be at least the number "
            f"of positions, which is over {limit:,}.",
        )
        rows, actions = np.nonzero(env.legal(layer))
        after = env.outcomes(layer[rows], actions)
        candidates = after.states[(after.chances > 0) & ~after.finished]
    return np.concatenate(layers)
