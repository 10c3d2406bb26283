"""Drawing quickly from a few distributions that recur."""

from functools import cache

import numpy as np

from arena.core.arrays import Ints, Mask
from arena.core.luck import DRAW_BITS, Luck, pick, thresholds

_GUIDE_ENTRIES = 1 << 24
_UNSURE = -1
_MOST_LISTED = 12


class GuideTable:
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
def _subsets(actions: int) -> GuideTable:
    return GuideTable(
        thresholds((np.arange(1, 1 << actions)[:, None] >> np.arange(actions) & 1).astype(float)),
        sure=0,
    )


def _guide(bounds: Ints, bits: int) -> Ints:
    """The action [distributions, 2**bits] that all draws with those leading bits select, or `_UNSURE`."""
    shift = DRAW_BITS - bits
    choices = np.arange(bounds.shape[1], dtype=np.min_scalar_type(-bounds.shape[1]))
    widths = np.diff(bounds >> shift, axis=1, prepend=0)
    guide = np.tile(choices, len(bounds)).repeat(widths.ravel()).reshape(len(bounds), -1)
    rows, split = np.nonzero(bounds & ((1 << shift) - 1))
    guide[rows, bounds[rows, split] >> shift] = _UNSURE
    return guide
