"""The evidence on each seating, pooled over matches."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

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
            # A pair that never varies plays the same games under any seed, once it has been through the openings.
            key = (
                f"{match.get('opening_count')}"
                if independent_games(match) < match["games"]
                else match["series"]
            )
            if match["games"] > series.setdefault(key, match)["games"]:
                series[key] = match
    return {lineup: _seating(list(series.values()), exact) for lineup, series in longest.items()}


def _seating(matches: list[Record], exact: bool) -> Seating:
    games = sum(match["games"] for match in matches)
    for match in matches:
        if exact and match["exact_draws"] is not None:
            return Seating(Score(match["exact_first_wins"] + match["exact_draws"] / 2), games)
    weights = [independent_games(match) / match["games"] for match in matches]
    counts = [
        float(np.dot(weights, [match[name] for match in matches]))
        for name in ("second_wins", "draws", "first_wins")
    ]
    score = Score.of(counts)
    return Seating(Score(score.mean) if all(map(repeats, matches)) else score, games)
