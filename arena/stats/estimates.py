"""The mean result of some games, with a 95% interval that holds for few games and rare results."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from arena.core.arrays import Array
from arena.stats.intervals import Z

Z_AFTER_STOPPING = 2.576
"""A sequential test stops at a lucky moment, so its interval needs the quantile of 99%."""

_ROUNDING = 1e-12
_ENOUGH_GAMES = 100  # with fewer, results well beyond those that were seen are still likely


class Bounds(NamedTuple):
    """The least and the most that one game can give."""

    lowest: float
    highest: float


class Moments(NamedTuple):
    """A summary of some games' values: their sum, the sum of their squares, and their extremes."""

    games: float = 0
    total: float = 0.0
    squares: float = 0.0
    lowest: float = math.inf
    highest: float = -math.inf

    @classmethod
    def of(cls, values: Array) -> Self:
        """Summarise `values` [games]."""
        return cls(
            len(values),
            float(values.sum()),
            float(values @ values),
            float(values.min()),
            float(values.max()),
        )

    @property
    def mean(self) -> float:
        return self.total / self.games

    def joined(self, other: "Moments") -> "Moments":
        """The summary of both sets of games."""
        return Moments(
            self.games + other.games,
            self.total + other.total,
            self.squares + other.squares,
            min(self.lowest, other.lowest),
            max(self.highest, other.highest),
        )

    def counted_as(self, games: float) -> "Moments":
        """The same mean and spread, as the evidence of fewer games."""
        share = games / self.games
        return Moments(games, share * self.total, share * self.squares, self.lowest, self.highest)

    def standard_error(self, bounds: Bounds) -> float:
        """That of the mean, with the spread that one more game at each of `bounds` would give."""
        widened = self.joined(Moments.of(np.array(bounds)))
        variance = max(0.0, widened.squares / widened.games - widened.mean**2)
        return math.sqrt(variance / self.games)

    def likely_bounds(self) -> Bounds:
        """What to allow of one more game, where the rules set no bounds.

        It may give anything that was seen, or zero. If all games gave the same, it may differ from
        them by their own size, or be their opposite, as a loss is after nothing but wins. With few
        games, it may lie well outside all that.
        """
        if self.lowest == self.highest:
            size = max(1.0, abs(self.lowest))
            lowest = min(self.lowest, 0.0) - size
            highest = max(self.highest, 0.0) + size
        else:
            lowest = min(self.lowest, 0.0)
            highest = max(self.highest, 0.0)
        beyond = (highest - lowest) * max(0.0, _ENOUGH_GAMES / self.games - 1) / 5
        return Bounds(lowest - beyond, highest + beyond)


@dataclass(frozen=True, slots=True)
class Estimate:
    """A mean with its 95% interval. An exact one has no width, and rests on no games."""

    mean: float
    low: float
    high: float
    exact: bool = False

    @classmethod
    def exactly(cls, value: float) -> Self:
        return cls(value, value, value, exact=True)

    @classmethod
    def of(cls, moments: Moments, bounds: Bounds | None = None, z: float = Z) -> Self:
        """Estimate the mean of independent games.

        Each end is that of the normal interval after one more game with the most extreme result on
        its side. Clopper and Pearson's interval for a share works the same way.
        """
        lowest, highest = bounds or moments.likely_bounds()
        low = _end(moments, lowest, -z)
        high = _end(moments, highest, z)
        return cls(moments.mean, max(low, lowest), min(high, highest))

    @classmethod
    def total(cls, parts: Iterable["Estimate"]) -> Self:
        """The sum of independent estimates. Margins add in quadrature (Zou and Donner, 2008)."""
        parts = list(parts)
        mean = math.fsum(part.mean for part in parts)
        below = math.hypot(*(part.mean - part.low for part in parts))
        above = math.hypot(*(part.high - part.mean for part in parts))
        return cls(mean, mean - below, mean + above, all(part.exact for part in parts))

    @property
    def margin(self) -> float:
        """How far the farther end of the interval is from the mean."""
        return max(self.mean - self.low, self.high - self.mean)

    def mirrored(self, centre: float) -> "Estimate":
        """The same distance from `centre` on its other side, as an opponent's score is."""
        twice = 2 * centre
        return Estimate(twice - self.mean, twice - self.high, twice - self.low, self.exact)

    def chance_above(self, level: float) -> float:
        """The likelihood that the true mean is above `level`."""
        lead = self.mean - level
        if abs(lead) < _ROUNDING:
            return 0.5
        towards = self.mean - self.low if lead > 0 else self.high - self.mean
        if towards == 0:
            return float(lead > 0)
        return NormalDist().cdf(Z * lead / towards)


def _end(moments: Moments, extreme: float, z: float) -> float:
    games = moments.games + 1
    mean = (moments.total + extreme) / games
    variance = max(0.0, (moments.squares + extreme**2) / games - mean**2)
    return mean + z * math.sqrt(variance / moments.games)
