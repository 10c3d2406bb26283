"""Rankings from every seating that was played."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse.csgraph import shortest_path

from arena.core.arrays import Floats
from arena.core.errors import ArenaError, require
from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS
from arena.policy.baselines import baseline, label
from arena.reports.seatings import pooled
from arena.stats import bradley_terry
from arena.stats.intervals import Z

METHODS = {"elo": (), "alpha-rank": ("share",), "nash": ("share", "nash_average")}
_FIELDS = ("policy", "version", "elo", "low", "high", "status", "group", "anchor", "games")
_STATUS = {0: "rated", 1: "at least", -1: "at most"}
_CLEAR_LEAD = 0.01


def ratings(matches: Iterable[Record], method: str, alpha: float, **about: object) -> ResultTable:
    """Best first within each group. Names for the same content are one player, and get one rating."""
    require(method in METHODS, f"The method is one of {', '.join(METHODS)}, not {method!r}.")
    require(0 < alpha <= 1e12, f"Alpha must be above 0 and at most 1e12, not {alpha}.")
    matches = list(matches)
    entrants = {
        (match[seat], match[f"{seat}_version"]): match[f"{seat}_hash"]
        for match in matches
        for seat in SEATS
    }
    seatings = pooled(matches)
    rated = dict.fromkeys(one for lineup in seatings if lineup[0] != lineup[1] for one in lineup)
    places = {one: place for place, one in enumerate(rated)}
    unrated = {**dict.fromkeys((*_FIELDS, *METHODS[method])), "status": "unrated", "games": 0}
    players: list[Record] = []
    about.update(method=method, first_move=None, cycle=[])
    if places:
        played = [
            (
                places[first],
                places[second],
                seating.score.mean,
                seating.score.variance,
                seating.games,
            )
            for (first, second), seating in seatings.items()
            if first in places
        ]
        evidence = bradley_terry.Seatings(*map(np.array, zip(*played, strict=True)))
        anchor = places.get(baseline("random").hash)
        fit = bradley_terry.fit(evidence, len(places), anchor)
        names = {one: label(*entrant) for entrant, one in reversed(entrants.items())}
        labels = [names[one] for one in places]
        leads, doubts = _leads(evidence, len(places))
        players = _rated(fit, evidence, anchor)
        for player, extra in zip(players, _population(method, leads, alpha, labels), strict=True):
            player.update(extra)
        about.update(
            first_move=fit.first_move,
            cycle=[labels[one] for one in _cycle(leads - doubts, fit.elo)],
        )
    rows = [
        {**(players[places[one]] if one in places else unrated), "policy": name, "version": version}
        for (name, version), one in entrants.items()
    ]
    order = ("share", "nash_average", "elo")
    rows.sort(
        key=lambda row: (row["group"] or np.inf, *(-round(row.get(name) or 0, 7) for name in order))
    )
    return ResultTable.of((*_FIELDS, *METHODS[method]), rows, **about)


def _rated(
    fit: bradley_terry.Fit, evidence: bradley_terry.Seatings, anchor: int | None
) -> list[Record]:
    size, rivals = len(fit.elo), evidence.first != evidence.second
    games = sum(
        np.bincount(seat[rivals], evidence.games[rivals], size)
        for seat in (evidence.first, evidence.second)
    )
    anchored = None if anchor is None else fit.groups[anchor]
    groups = sorted(set(fit.groups.tolist()), key=lambda group: group != anchored)
    return [
        {
            "elo": elo,
            "low": None if unbounded < 0 else elo - Z * error,
            "high": None if unbounded > 0 else elo + Z * error,
            "status": _STATUS[unbounded],
            "group": groups.index(group) + 1,
            "anchor": "random" if group == anchored else "mean",
            "games": int(count),
        }
        for elo, error, unbounded, group, count in zip(
            *(
                np.asarray(column).tolist()
                for column in (fit.elo, fit.errors, fit.unbounded, fit.groups, games)
            ),
            strict=True,
        )
    ]


def _leads(evidence: bradley_terry.Seatings, players: int) -> tuple[Floats, Floats]:
    """The row's seat-balanced score above a half (NaN unless both seatings were played), and its 95% margin."""
    scores, variances = np.full((players, players), np.nan), np.zeros((players, players))
    scores[evidence.first, evidence.second] = evidence.scores
    variances[evidence.first, evidence.second] = evidence.variances
    np.fill_diagonal(scores, 0.5)
    return (scores - scores.T) / 2, Z * np.sqrt(variances + variances.T) / 2


def _population(method: str, leads: Floats, alpha: float, labels: Sequence[str]) -> list[Record]:
    if method == "elo":
        return [{} for _ in labels]
    from arena.stats import populations

    for one, other in np.argwhere(np.isnan(leads)):
        raise ArenaError(
            f"{method} needs every pair in both seats, which {labels[one]} and {labels[other]} have not played. "
            "Name a round robin of policies that play both seats."
        )
    payoffs = (2 * leads).round(12)
    columns = (
        [populations.alpha_rank(payoffs, alpha)]
        if method == "alpha-rank"
        else populations.nash(payoffs)
    )
    return [
        dict(zip(METHODS[method], row, strict=True))
        for row in (np.column_stack(columns).round(9) + 0.0).tolist()
    ]


def _cycle(sure_leads: Floats, elo: Floats) -> list[int]:
    """Players who each beat the next, and the last the first, around the clearest win against the Elo order."""
    beats = sure_leads > _CLEAR_LEAD
    steps, previous = shortest_path(beats.astype(float), unweighted=True, return_predecessors=True)
    upsets = np.where(beats & (elo[:, None] <= elo) & np.isfinite(steps.T), sure_leads, 0)
    if not upsets.any():
        return []
    winner, loser = divmod(int(upsets.argmax()), len(elo))
    path = [winner]
    while path[-1] != loser:
        path.append(int(previous[loser, path[-1]]))
    return [winner, *path[:0:-1]]
