"""Recognising a table that keeps only one board of each symmetric family."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from arena.core.arrays import Array, Ints
from arena.envs.board import BoardGame

# How many boards, none an image of another, it takes for that to be no accident.
_ENOUGH_IF_CANONICAL = 20
_ENOUGH_TO_ASK = 60
_ENOUGH_TO_BE_SURE = 150


def cell_orders(env: BoardGame, symmetry: str | None) -> Ints:
    """The orders [images, cells] that turn a board of `env` into its images under `symmetry`."""
    orders = env.symmetries()
    if symmetry == "all":
        return orders
    if symmetry == "rotations":
        return orders[: len(orders) // 2]
    return orders[:1]


def possible_symmetries(boards_by_seat: Sequence[Ints], env: BoardGame) -> list[str]:
    """The values of --symmetry that a table allows.

    It keeps one board of each family if no two are images of each other, and that is no accident:
    because there are many, or because each is its family's canonical one.

    Args:
        boards_by_seat: For each seat, the trained boards [boards, cells] that it plays from.
        env: The game.
    """
    count = sum(map(len, boards_by_seat))
    if count < _ENOUGH_IF_CANONICAL:
        return ["none"]
    for symmetry in ("all", "rotations"):
        orders = cell_orders(env, symmetry)
        if len(orders) == 1:
            continue
        families = sum(_count_families(boards[:, orders]) for boards in boards_by_seat)
        if families < 0.99 * count:
            continue
        # In a large game most boards are met once, so their images are absent from any table.
        if not env.is_tabular and families < count:
            continue
        images = np.concatenate(boards_by_seat)[:, orders]
        too_many_for_chance = env.is_tabular and count >= _ENOUGH_TO_BE_SURE
        if too_many_for_chance or _are_canonical(images):
            return [symmetry]
        if count >= _ENOUGH_TO_ASK:
            return ["none", symmetry]
    return ["none"]


def _as_text(images: Ints) -> Array:
    """One string [boards, images] for each of `images` [boards, images, cells], in their order."""
    digits = np.ascontiguousarray(images + ord("0"), np.uint8)
    return digits.view(f"S{images.shape[-1]}")[..., 0]


def _count_families(images: Ints) -> int:
    smallest_images = np.sort(_as_text(images), axis=1)[:, 0]
    return len(set(smallest_images.tolist()))


def _are_canonical(images: Ints) -> bool:
    """Whether, in some order of the three symbols, each board is the least of its images."""
    for ranks in permutations(range(3)):
        texts = _as_text(np.array(ranks, np.uint8)[images])
        if (texts.argmin(axis=1) == 0).all():
            return True
    return False
