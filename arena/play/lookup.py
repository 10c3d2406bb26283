"""Choosing moves by lookup, for policies that have been compiled to tables."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from arena.core.arrays import Floats, Ints, Mask
from arena.core.luck import DRAW_BITS, Luck, pick, splitmix64, thresholds
from arena.envs.base import States
from arena.envs.compiled import Compiled

_GUIDE_ENTRIES = 1 << 24
_UNSURE = -1
_MOST_LISTED = 12


class Spreads:
    """Numbered distributions over choices, of which the first `sure` are the single choices in order.

    `draw` gives what `pick` would, only faster. A guide has the choice for a distribution and the leading bits of a
    draw, and `pick` settles the few draws whose leading bits do not (Chen and Asau, 1974).
    """

    def __init__(self, bounds: Ints, sure: int) -> None:
        self._bounds, self._sure = bounds, sure
        self._bits = int(np.clip(np.log2(_GUIDE_ENTRIES / len(bounds)), 1, 9))
        self._guide = _guide(bounds, self._bits)

    def draw(self, spreads: Ints, luck: Luck) -> Ints:
        if spreads.max() < self._sure:
            return spreads
        draws = luck.for_choice()
        entries = (draws >> np.uint32(DRAW_BITS - self._bits)).view(np.int32)
        entries += spreads * (1 << self._bits)
        choices = self._guide.take(entries, mode="clip")
        unsure = np.flatnonzero(choices == _UNSURE)
        choices[unsure] = pick(self._bounds.take(spreads[unsure], axis=0), draws[unsure])
        return choices


def draw_evenly(support: Mask, luck: Luck) -> Ints:
    """One of the actions in each row of `support` [batch, actions]."""
    if support.shape[1] > _MOST_LISTED:
        return pick(thresholds(support.astype(float)), luck.for_choice())
    subsets = np.zeros(len(support), np.int16)
    for action, column in enumerate(support.T):
        subsets += column * np.int16(1 << action)
    return _subsets(support.shape[1]).draw(subsets.astype(np.int32) - 1, luck)


@cache
def _subsets(actions: int) -> Spreads:
    return Spreads(thresholds((np.arange(1, 1 << actions)[:, None] >> np.arange(actions) & 1).astype(float)), sure=0)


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


def _guide(bounds: Ints, bits: int) -> Ints:
    """The action [distributions, 2**bits] that all draws with those leading bits select, or `_UNSURE`."""
    shift = DRAW_BITS - bits
    choices = np.arange(bounds.shape[1], dtype=np.min_scalar_type(-bounds.shape[1]))
    widths = np.diff(bounds >> shift, axis=1, prepend=0)
    guide = np.tile(choices, len(bounds)).repeat(widths.ravel()).reshape(len(bounds), -1)
    rows, split = np.nonzero(bounds & ((1 << shift) - 1))
    guide[rows, bounds[rows, split] >> shift] = _UNSURE
    return guide
