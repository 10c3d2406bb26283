"""The counts that a match keeps, so that reports never read its games."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from arena.core.arrays import Floats, Ints, distinct
from arena.envs.base import Ending, Environment
from arena.play.games import Games, winners

DISTINCT_CAP = 10_000
COUNTS = (
    "games",
    "first_wins",
    "draws",
    "second_wins",
    "forfeits",
    "truncated",
    "successes",
    "steps",
    "steps_squared",
)
SUMS = ("first_return", "first_return_squared", "second_return")


@dataclass(frozen=True)
class Tally:
    """`totals` follows `COUNTS` and `SUMS`. `seen` holds the fingerprints of up to `DISTINCT_CAP` distinct games."""

    totals: Floats = field(default_factory=lambda: np.zeros(len(COUNTS) + len(SUMS)))
    seen: Ints = field(default_factory=lambda: np.empty(0, np.uint64))

    @property
    def games(self) -> int:
        return int(self.totals[0])

    def __add__(self, other: "Tally") -> "Tally":
        if not self.games:
            return other
        full = len(self.seen) == DISTINCT_CAP
        seen = (
            self.seen if full else distinct(np.concatenate([self.seen, other.seen]))[:DISTINCT_CAP]
        )
        return Tally(self.totals + other.totals, seen)

    def figures(self) -> dict[str, float]:
        totals = self.totals.tolist()
        counts = dict(zip(COUNTS, map(int, totals), strict=False))
        return {
            **counts,
            **dict(zip(SUMS, totals[len(COUNTS) :], strict=True)),
            "distinct_games": len(self.seen),
        }


def tallies(env: Environment, games: Games, sizes: Sequence[int]) -> list[Tally]:
    """One tally for each run of `sizes` games."""
    returns, endings, _, index = games.results
    stops = np.cumsum(sizes)
    starts = stops - sizes
    per_result = np.column_stack(
        [
            np.ones(len(endings)),
            np.eye(3)[winners(returns)] * (env.seats > 1),
            endings == Ending.FORFEIT,
            endings == Ending.TRUNCATED,
            env.succeeded(endings == Ending.FINISHED, returns[:, 0]) * (env.seats == 1),
            np.zeros((len(endings), 2)),
            returns[:, 0],
            returns[:, 0] ** 2,
            returns[:, 1:].sum(axis=1),
        ]
    )
    steps, prints = games.steps.astype(np.int64), games.fingerprints()
    runs = [slice(start, stop) for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)]
    totals = (
        np.stack([np.bincount(index[run], minlength=len(endings)) for run in runs]) @ per_result
    )
    totals[:, COUNTS.index("steps")] = np.add.reduceat(steps, starts)
    totals[:, COUNTS.index("steps_squared")] = np.add.reduceat(steps * steps, starts)
    return [
        Tally(row, distinct(prints[run])[:DISTINCT_CAP])
        for row, run in zip(totals, runs, strict=True)
    ]
