"""Policies against each other and against a fixed panel."""

from collections.abc import Mapping, Sequence

import numpy as np

from arena.core.errors import ArenaError
from arena.core.table import ResultTable
from arena.reports.seatings import Seatings
from arena.stats import groups
from arena.stats.scores import Score, elo
from arena.store.policies import Version


def compare(
    seatings: Seatings, one: Version, other: Version, pairs: Sequence[int] = (), **extra: object
) -> ResultTable:
    """With `pairs`, counts of the five results of a pair of games, the score comes from those."""
    first, second = seatings[one.hash, other.hash], seatings[other.hash, one.hash]
    score = (
        Score(0.5)
        if one.hash == other.hash
        else Score.average([first.score, second.score.opposite()])
    )
    score, games = (
        (Score.of(pairs), 2 * sum(pairs)) if pairs else (score, first.games + second.games)
    )
    row = {
        **{
            "policy": one.name,
            "version": one.version,
            "opponent": other.name,
            "opponent_version": other.version,
        },
        **{"score": score.mean, "low": score.low, "high": score.high},
        **{"score_first": first.score.mean, "score_second": 1 - second.score.mean},
        **{"elo": elo(score.mean), "elo_low": elo(score.low), "elo_high": elo(score.high)},
        **{"los": score.superiority, "exact": not games, "games": games},
        "verdict": _verdict(score, one, other),
        "pentanomial": list(pairs) or None,
        **extra,
    }
    return ResultTable.of(list(row), [row])


def _verdict(score: Score, one: Version, other: Version) -> str:
    if score.superiority < 0.5:
        return _verdict(score.opposite(), other, one)
    figure = f"{100 * score.mean:.{2 if score.mean < 0.505 else 1}f}%"
    if score.variance:
        figure += f" ({100 * score.low:.1f} to {100 * score.high:.1f})"
    if score.low > 0.5 and score.superiority > 0.5:
        return f"{one} is better than {other} head to head: it scores {figure}."
    if score.variance:
        return f"These games do not separate {one} from {other}: it scores {figure}."
    return f"{one} and {other} are exactly even head to head."


def against_panel(seatings: Seatings, candidate: Version, panel: Sequence[Version]) -> list[Score]:
    """Its score against each of the panel, averaged over the seats in which they can meet."""
    scores = []
    for other in panel:
        seats = (
            [seatings[candidate.hash, other.hash].score]
            if candidate.plays(0) and other.plays(1)
            else []
        )
        if other.plays(0) and candidate.plays(1):
            seats.append(seatings[other.hash, candidate.hash].score.opposite())
        if not seats:
            raise ArenaError(
                f"{candidate} and {other} play only the same seat, so they cannot meet. Change the panel."
            )
        scores.append(Score.average(seats))
    return scores


def progress(
    seatings: Seatings, versions: Sequence[Version], panel: Sequence[Version]
) -> ResultTable:
    """A row for each version: its score against the whole panel, and against each member."""
    rows = []
    for version in versions:
        scores = against_panel(seatings, version, panel)
        whole, each = Score.average(scores), (score.mean for score in scores)
        episodes = version.details.get("training", {}).get("episodes", version.details.get("step"))
        rows.append(
            [version.name, version.version, episodes, whole.mean, whole.low, whole.high, *each]
        )
    fields = (
        "policy",
        "version",
        "episodes",
        "score",
        "low",
        "high",
        *(f"vs_{other}" for other in panel),
    )
    return ResultTable(fields, rows, {"panel": [str(other) for other in panel]})


def seed_groups(
    seatings: Seatings, members: Mapping[str, Sequence[Version]], panel: Sequence[Version]
) -> ResultTable:
    """A row for each group of training runs. A run counts with its score against the whole panel."""
    scores = {
        name: np.array([Score.average(against_panel(seatings, run, panel)).mean for run in runs])
        for name, runs in members.items()
    }
    rows = [
        [
            *(name, len(ours), groups.interquartile_mean(ours)),
            *(groups.bootstrap_interval(ours) if len(ours) >= 4 else (None, None)),
            *(
                None if other == name else groups.chance_of_beating(ours, theirs)
                for other, theirs in scores.items()
            ),
        ]
        for name, ours in scores.items()
    ]
    fields = ("group", "runs", "iqm", "low", "high", *(f"beats_{name}" for name in scores))
    return ResultTable(fields, rows, {"panel": [str(other) for other in panel]})
