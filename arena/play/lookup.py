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
    """Policies repeat a few distributions (one sure move, or a tie among some), so each distinct one gets a number."""

    def __init__(self, env: TabularEnv, tables: Sequence[Floats]) -> None:
        """`tables` holds each policy's probabilities [positions, choices]."""
        self._choices = env.actions + 1
        numbers, bounds = zip(*(_distinct_rows(thresholds(table)) for table in tables), strict=True)
        merged, distinct = _distinct_rows(
            np.concatenate([thresholds(np.eye(self._choices)), *bounds])
        )
        firsts = np.cumsum([self._choices, *map(len, bounds)])
        self._spreads = np.full((len(tables), len(env.payoffs)), env.no_move, np.int32)
        for policy, own in enumerate(numbers):
            self._spreads[policy, : env.positions] = merged[firsts[policy] + own]
        self._distributions = GuideTable(distinct, self._choices)
        self._first_to_move = np.pad(env.movers, (0, len(env.payoffs) - env.positions)) == 0

    def seated(self, lineups: Ints) -> Chooser:
        """The chooser for `lineups` [lineups, seats] of policy numbers."""
        spreads = np.where(
            self._first_to_move, self._spreads[lineups[:, 0]], self._spreads[lineups[:, -1]]
        )

        def choose(states: States, which: Ints, luck: Luck) -> Ints:
            rows = states if len(spreads) == 1 else which * spreads.shape[1] + states
            return self._distributions.draw(spreads.take(rows, mode="clip"), luck)

        return choose


def _distinct_rows(bounds: Ints) -> tuple[Ints, Ints]:
    """Number the distinct rows in order of first appearance. Gives each row's number, and the rows."""
    hashes = bounds.view(np.uint64) @ splitmix64(np.zeros(1, np.uint64), np.arange(bounds.shape[1]))
    _, firsts, numbers = np.unique(hashes, return_index=True, return_inverse=True)
    order = firsts.argsort()
    return order.argsort()[numbers], bounds[firsts[order]]
