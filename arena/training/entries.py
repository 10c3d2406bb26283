"""Which moves share an entry of the table."""

import numpy as np

from arena.core.arrays import Ints
from arena.envs.board import BoardGame
from arena.envs.tabular import TabularEnv


def entries(env: TabularEnv, after_move: bool, symmetry: bool) -> Ints:
    """The entry [positions, actions] of each legal move, numbered from 0, and -1 for an illegal one.

    With `after_move`, moves that lead to the same board share an entry. With `symmetry`, so do mirror images.
    """
    rows, actions = np.nonzero(env.allowed)
    numbers = np.full(env.allowed.shape, -1)
    numbers[rows, actions] = np.arange(len(rows))
    if isinstance(board := env.rules, BoardGame) and (after_move or symmetry):
        before, after = (
            board.observe(env.states[rows]),
            board.observe(board.place(env.states[rows], actions)),
        )
        least = np.full(len(rows), np.iinfo(np.int64).max)
        for order in board.symmetries()[: None if symmetry else 1]:
            if after_move:
                code = board.key(board.from_cells(after[:, order]))
            else:
                cell = (after != before)[:, order].argmax(axis=1)
                code = env.rows(board.from_cells(before[:, order]))[0] * board.cells + cell
            least = np.minimum(least, code)
        numbers[rows, actions] = np.unique(least, return_inverse=True)[1]
    return numbers
