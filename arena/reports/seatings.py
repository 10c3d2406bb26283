"""The evidence on each seating, pooled over matches."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from arena.core.table import Record
from arena.reports.matches import independent_games, repeats
from arena.stats.scores import Score


class Seating(NamedTuple):
    """The first seat's `score`."""

    score: Score
    games: int


Seatings = dict[tuple[str, str], Seating]


def pooled(matches: Iterable[Record], exact: bool = True) -> Seatings:
    """By the two policies' hashes. Matches of one series count once, as the longest of them."""
    longest: dict[tuple[str, str], dict[str, Record]] = defaultdict(dict)
    for match in matches:
        if match["games"]:
            series = longest[match["first_hash"], match["second_hash"]]
            if match["games"] > series.setdefault(match["series"], match)["games"]:
                series[match["series"]] = match
    return {lineup: _seating(list(series.values()), exact) for lineup, series in longest.items()}


def _seating(matches: list[Record], exact: bool) -> Seating:
    games = sum(match["games"] for match in matches)
    for match in matches:
        if exact and match["exact_draws"] is not None:
            return Seating(Score(match["exact_first_wins"] + match["exact_draws"] / 2), games)
    score = Score.of([sum(match[name] for match in matches) for name in ("second_wins", "draws", "first_wins")])
    variance = 0 if all(map(repeats, matches)) else score.variance * games / sum(map(independent_games, matches))
    return Seating(Score(score.mean, variance), games)
