"""Choosing moves by lookup, for policies that have been compiled to tables."""

from collections.abc import Sequence

import numpy as np

from arena.core.arrays import Floats, Ints
from arena.core.draws import GuideTable
from arena.core.luck import Luck, splitmix64, thresholds
from arena.envs.base import States
from arena.envs.tabular import TabularEnv
from arena.play.engine import Chooser


class Lookup:
    """Draws the moves of several policies from their tables.

    Policies repeat a few distributions (one sure move, or a tie among some), so each distinct one
    is kept once, and a policy is the number of its distribution in each row.

    Args:
        env: The environment's tables.
        tables: Each policy's probabilities [positions, choices].
    """

    def __init__(self, env: TabularEnv, tables: Sequence[Floats]) -> None:
        choices = env.actions + 1
        sure_moves = thresholds(np.eye(choices))  # first, so that their numbers are their choices
        by_policy = [_distinct_rows(thresholds(table)) for table in tables]
        all_bounds = np.concatenate([sure_moves, *(bounds for _, bounds in by_policy)])
        shared_numbers, shared_bounds = _distinct_rows(all_bounds)
        self._distributions = GuideTable(shared_bounds, choices)
        self._numbers = np.full((len(tables), len(env.payoffs)), env.no_move, np.int32)
        offset = choices
        for policy, (numbers, bounds) in enumerate(by_policy):
            self._numbers[policy, : env.positions] = shared_numbers[offset + numbers]
            offset += len(bounds)
        self._first_to_move = np.pad(env.movers, (0, len(env.payoffs) - env.positions)) == 0

    def seated(self, lineups: Ints) -> Chooser:
        """The chooser for `lineups` [lineups, seats] of policy numbers."""
        firsts = self._numbers[lineups[:, 0]]
        seconds = self._numbers[lineups[:, -1]]
        numbers = np.where(self._first_to_move, firsts, seconds)  # [lineups, rows]

        def choose(states: States, which: Ints, luck: Luck) -> Ints:
            cells = states if len(numbers) == 1 else which * numbers.shape[1] + states
            return self._distributions.draw(numbers.take(cells, mode="clip"), luck)

        return choose


def _distinct_rows(bounds: Ints) -> tuple[Ints, Ints]:
    """Each row's number among the distinct rows, and those rows, in order of first appearance."""
    multipliers = splitmix64(np.zeros(1, np.uint64), np.arange(bounds.shape[1]))
    hashes = bounds.view(np.uint64) @ multipliers
    _, firsts, numbers = np.unique(hashes, return_index=True, return_inverse=True)
    order = firsts.argsort()
    return order.argsort()[numbers], bounds[firsts[order]]
