"""A rating for each policy, from every seating that was played.

Where policies play against each other, a rating is in Elo for scores and in units of return
otherwise. In a solo or cooperative task it is the mean return.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from arena.core.arrays import Floats
from arena.envs.base import Environment
from arena.evaluation.evidence import Evidence, Hashes, pooled
from arena.evaluation.utility import Score, Utility, utility_of
from arena.play.sampler import BLOCK, LUCK_DIGITS
from arena.policy.baselines import baseline
from arena.stats import ratings as fits
from arena.stats.estimates import Estimate
from arena.stats.intervals import Z
from arena.store import blocks
from arena.store.database import Database
from arena.store.matches import Match

MOST_WEIGHT = 10_000  # the games that a seating counts as at most, and that an exact one counts as


class Rating(NamedTuple):
    """One player's rating. It compares only with those of its `group`, which counts from 1.

    Attributes:
        low: The lower end of its 95% interval, or None if nothing bounds it from below.
        high: Likewise from above.
        anchor: What is 0 in its group: "random", "mean", or None for a mean return.
        first_move: What moving first is worth in its group, if the games show that.
    """

    value: float
    low: float | None
    high: float | None
    group: int
    anchor: str | None
    first_move: float | None
    games: int


@dataclass(frozen=True)
class Ratings:
    """The ratings of players, by hash. Names for the same content are one player.

    Attributes:
        leads: What the row earns against the column over both seats [players, players], in the
            order of `players`. A win is 1 and a loss -1. It is NaN unless both seatings were
            played. It is None where policies do not play against each other.
        margins: The 95% margins of `leads`.
    """

    utility: Utility
    players: Mapping[str, Rating]
    leads: Floats | None = None
    margins: Floats | None = None


class _Row(NamedTuple):
    """A row of a fit. `match` is None if the result is exact."""

    lineup: Hashes
    mean: float
    variance: float
    weight: float
    match: Match | None


def rate(db: Database, env: Environment, matches: Sequence[Match]) -> Ratings:
    """Rate the policies of `matches`. One with no games against another is left out."""
    utility = utility_of(env)
    evidence = pooled(db, env, utility, matches)
    if not utility.head_to_head:
        return Ratings(utility, _mean_returns(utility, evidence))
    players: dict[str, Rating] = {}
    for number, group in enumerate(_groups(evidence), 1):
        players |= _fitted(db, env, utility, group, number)
    return Ratings(utility, players, *_leads(utility, evidence, list(players)))


def _mean_returns(utility: Utility, evidence: Mapping[Hashes, Evidence]) -> dict[str, Rating]:
    """Each policy's mean over its lineups."""
    seated = defaultdict(list)
    for lineup, own in evidence.items():
        for player in dict.fromkeys(lineup):
            seated[player].append((own, lineup.index(player)))
    return {player: _mean_return(utility, own) for player, own in seated.items()}


def _mean_return(utility: Utility, seated: Sequence[tuple[Evidence, int]]) -> Rating:
    """Errors of lineups that share their luck may all point one way, so their margins add."""
    uses = Counter(luck for own, _ in seated for luck in _lucks(own))
    independent = []
    sharing = []
    for own, seat in seated:
        if all(uses[luck] == 1 for luck in _lucks(own)):
            independent.append(own.estimate(utility, seat))
        else:
            sharing.append(own.estimate(utility, seat))
    together = Estimate(
        mean=sum(estimate.mean for estimate in sharing),
        low=sum(estimate.low for estimate in sharing),
        high=sum(estimate.high for estimate in sharing),
    )
    total = Estimate.total([together, *independent])
    return Rating(
        value=total.mean / len(seated),
        low=total.low / len(seated),
        high=total.high / len(seated),
        group=1,
        anchor=None,
        first_move=None,
        games=sum(own.games_played for own, _ in seated),
    )


def _lucks(evidence: Evidence) -> set[str]:
    return {_luck(sample.match) for sample in evidence.samples}


def _luck(match: Match) -> str:
    """Equal for matches whose games of the same number share their opening or their luck."""
    return match.tournament.openings_key or match.series[:LUCK_DIGITS]


def _groups(evidence: Mapping[Hashes, Evidence]) -> list[dict[Hashes, Evidence]]:
    """The evidence of each group of players who have met. That of `random` comes first."""
    rivalries = [lineup for lineup in evidence if lineup[0] != lineup[1]]
    if not rivalries:
        return []
    places = _places(rivalries)
    first, second = np.array([[places[one] for one in lineup] for lineup in rivalries]).T
    labels = dict(zip(places, fits.groups(first, second, len(places)).tolist(), strict=True))
    groups: dict[int, dict[Hashes, Evidence]] = defaultdict(dict)
    for lineup, own in evidence.items():
        if lineup[0] in labels:
            groups[labels[lineup[0]]][lineup] = own
    anchored = labels.get(baseline("random").hash)
    return [groups[label] for label in sorted(groups, key=lambda label: label != anchored)]


def _places(lineups: Sequence[Hashes]) -> dict[str, int]:
    players = dict.fromkeys(player for lineup in lineups for player in lineup)
    return {player: place for place, player in enumerate(players)}


def _fitted(
    db: Database, env: Environment, utility: Utility, group: Mapping[Hashes, Evidence], number: int
) -> dict[str, Rating]:
    places = _places(list(group))
    rows = [row for lineup, own in group.items() for row in _rows(utility, lineup, own)]
    seatings = fits.Seatings(
        first=np.array([places[row.lineup[0]] for row in rows]),
        second=np.array([places[row.lineup[1]] for row in rows]),
        means=np.array([row.mean for row in rows]),
        weights=np.array([row.weight for row in rows]),
        variances=np.array([row.variance for row in rows]),
        shared=list(_shared_luck(db, env, utility, rows)),
    )
    anchor = places.get(baseline("random").hash)
    method = fits.bradley_terry if isinstance(utility, Score) else fits.least_squares
    fit = method(seatings, len(places), anchor)
    games = dict.fromkeys(places, 0)
    for (first, second), own in group.items():
        if first != second:
            games[first] += own.games_played
            games[second] += own.games_played
    columns = fit.ratings.tolist(), fit.errors.tolist(), fit.unbounded.tolist()
    return {
        player: Rating(
            value=value,
            low=None if unbounded < 0 else value - Z * error,
            high=None if unbounded > 0 else value + Z * error,
            group=number,
            anchor="mean" if anchor is None else "random",
            first_move=fit.first_move,
            games=games[player],
        )
        for player, value, error, unbounded in zip(places, *columns, strict=True)
    }


def _rows(utility: Utility, lineup: Hashes, evidence: Evidence) -> Iterator[_Row]:
    if evidence.exact:
        yield _Row(lineup, *_first_seat(utility, evidence), MOST_WEIGHT, None)
        return
    scale = min(1.0, MOST_WEIGHT / sum(sample.games for sample in evidence.samples))
    for sample in evidence.samples:
        mean, variance = _first_seat(utility, Evidence([sample], None))
        yield _Row(lineup, mean, variance, scale * sample.games, sample.match)


def _first_seat(utility: Utility, evidence: Evidence) -> tuple[float, float]:
    """The mean and its variance, of the first seat's score or half of its lead in return."""
    first, first_error = evidence.mean_and_error(utility, 0)
    if isinstance(utility, Score):
        return first, first_error**2
    second, second_error = evidence.mean_and_error(utility, 1)
    return (first - second) / 2, ((first_error + second_error) / 2) ** 2


def _shared_luck(
    db: Database, env: Environment, utility: Utility, rows: Sequence[_Row]
) -> Iterator[fits.SharedLuck]:
    """The first games of the rows that share openings or luck, to show how they vary together."""
    sharing: dict[str, dict[int, Match]] = defaultdict(dict)
    for place, (*_, match) in enumerate(rows):
        if match:
            sharing[_luck(match)][place] = match
    for matches in sharing.values():
        if len(matches) == 1:
            continue
        width = min(BLOCK, max(match.result.games for match in matches.values()))
        results = np.empty((len(matches), width))
        for row, match in zip(results, matches.values(), strict=True):
            stop = min(width, match.result.games)
            [(_, games)] = blocks.read(db, match.series, 0, stop, env.no_move)
            leads = utility.of_games(games.returns, 0) - utility.of_games(games.returns, 1)
            row[:stop] = leads
            row[stop:] = leads.mean()
        yield fits.SharedLuck(np.array(list(matches)), results)


def _leads(
    utility: Utility, evidence: Mapping[Hashes, Evidence], players: Sequence[str]
) -> tuple[Floats, Floats]:
    places = {player: place for place, player in enumerate(players)}
    means = np.full((len(players), len(players)), np.nan)
    variances = np.zeros(means.shape)
    for (first, second), own in evidence.items():
        if first in places:
            cell = places[first], places[second]
            means[cell], variances[cell] = _first_seat(utility, own)
    np.fill_diagonal(means, 0)
    scale = 1.0 if isinstance(utility, Score) else 0.5  # a score spans half of -1 to 1
    return scale * (means - means.T), scale * Z * np.sqrt(variances + variances.T)
