"""What many stored matches say of each lineup, with every game counted once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from arena.envs.base import Environment
from arena.evaluation.repeats import independent_games, mostly_repeats
from arena.evaluation.utility import Utility
from arena.play.openings import MAX_LINES
from arena.stats.estimates import Estimate, Moments
from arena.store.database import Database
from arena.store.matches import Match
from arena.tournament.series import scored_otherwise

Hashes = tuple[str, ...]


class Sample(NamedTuple):
    """A match, and how many independent games it counts as."""

    match: Match
    games: int


class Evidence(NamedTuple):
    """A lineup's matches, no two of which share a game, and each seat's exact worth if known."""

    samples: Sequence[Sample]
    exact: Sequence[float] | None

    @property
    def games_played(self) -> int:
        return sum(sample.match.result.games for sample in self.samples)

    def estimate(self, utility: Utility, seat: int) -> Estimate:
        """What the lineup's games are worth to `seat`."""
        if self.exact:
            return Estimate.exactly(self.exact[seat])
        return Estimate.of(self._moments(utility, seat), utility.limits)

    def mean_and_error(self, utility: Utility, seat: int) -> tuple[float, float]:
        """The mean of `estimate` and its standard error, for a fit that combines many lineups."""
        if self.exact:
            return self.exact[seat], 0.0
        moments = self._moments(utility, seat)
        return moments.mean, moments.standard_error(utility.limits or moments.likely_bounds())

    def _moments(self, utility: Utility, seat: int) -> Moments:
        moments = [
            utility.of_match(match.result, seat).counted_as(games) for match, games in self.samples
        ]
        return reduce(Moments.joined, moments)


def pooled(
    db: Database, env: Environment, utility: Utility, matches: Iterable[Match]
) -> dict[Hashes, Evidence]:
    """The evidence on each lineup, by the hashes of its policies."""
    longest: dict[Hashes, dict[object, Sample]] = defaultdict(dict)
    exact: dict[Hashes, list[float]] = {}
    for match in matches:
        if not match.result.games or match.result.has_unplayed_games:
            continue
        if match.result.forfeits and scored_otherwise(env, match):
            continue
        lineup = tuple(entrant.hash for entrant in match.lineup)
        sample = Sample(match, independent_games(db, env, match))
        key = _games_key(env, match)
        if sample.games > longest[lineup].setdefault(key, sample).games:
            longest[lineup][key] = sample
        if match.exact:
            worths = [utility.expected(match.exact, seat) for seat in range(env.seats)]
            if None not in worths:
                exact[lineup] = [worth for worth in worths if worth is not None]
    return {
        lineup: Evidence(list(samples.values()), exact.get(lineup))
        for lineup, samples in longest.items()
    }


def _games_key(env: Environment, match: Match) -> object:
    """Equal for two matches of a lineup if the shorter may hold only games of the longer.

    A pair that does not vary plays the same games under any seed, unless the seed draws its
    openings from more than it can list.
    """
    openings = match.tournament.opening_count
    if openings:
        if match.result.distinct_games > openings:
            return match.series
        return match.tournament.openings_key if openings == MAX_LINES else openings
    repeats = match.result.distinct_games == 1 or mostly_repeats(match)
    return None if repeats and env.is_large else match.series
