"""Choosing moves by lookup, for policies that have been compiled to tables."""

from collections.abc import Sequence

import numpy as np

from arena.core.arrays import Floats, Ints
from arena.core.draws import Spreads
from arena.core.luck import Luck, splitmix64, thresholds
from arena.envs.base import States
from arena.envs.compiled import Compiled


class Lookup:
    """Policies repeat a few distributions (one sure move, or a tie among some), so each distinct one gets a number."""

    def __init__(self, env: Compiled, tables: Sequence[Floats]) -> None:
        """`tables` holds each policy's probabilities [positions, choices]."""
        self._choices = env.actions + 1
        numbers, bounds = zip(*(_distinct_rows(thresholds(table)) for table in tables), strict=True)
        merged, distinct = _distinct_rows(np.concatenate([thresholds(np.eye(self._choices)), *bounds]))
        firsts = np.cumsum([self._choices, *map(len, bounds)])
        self._spreads = np.full((len(tables), len(env.payoffs)), env.no_move, np.int32)
        for policy, own in enumerate(numbers):
            self._spreads[policy, : env.positions] = merged[firsts[policy] + own]
        self._distributions = Spreads(distinct, self._choices)
        self._first_to_move = np.pad(env.movers, (0, len(env.payoffs) - env.positions)) == 0

    def seated(self, lineups: Ints) -> "Seated":
        """The chooser for `lineups` [lineups, seats] of policy numbers."""
        spreads = np.where(self._first_to_move, self._spreads[lineups[:, 0]], self._spreads[lineups[:, -1]])
        return Seated(self._distributions, spreads)


class Seated:
    def __init__(self, distributions: Spreads, spreads: Ints) -> None:
        self._distributions, self._spreads = distributions, spreads

    def __call__(self, states: States, lineups: Ints, luck: Luck) -> Ints:
        rows = states if len(self._spreads) == 1 else lineups * self._spreads.shape[1] + states
        return self._distributions.draw(self._spreads.take(rows, mode="clip"), luck)


def _distinct_rows(bounds: Ints) -> tuple[Ints, Ints]:
    """Number the distinct rows in order of first appearance. Gives each row's number, and the rows."""
    hashes = bounds.view(np.uint64) @ splitmix64(np.zeros(1, np.uint64), np.arange(bounds.shape[1]))
    _, firsts, numbers = np.unique(hashes, return_index=True, return_inverse=True)
    order = firsts.argsort()
    return order.argsort()[numbers], bounds[firsts[order]]
