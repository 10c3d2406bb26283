"""A score with its sampling variance, and what follows from it. A win scores 1, a draw a half and a loss 0."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

from arena.stats.intervals import Z

ELO_PER_LOGIT = 400 / math.log(10)
_EVEN = 1e-12


def elo(score: float) -> float | None:
    """The rating difference that predicts `score`. None is infinite."""
    return ELO_PER_LOGIT * math.log(score / (1 - score)) if _EVEN < score < 1 - _EVEN else None


@dataclass(frozen=True, slots=True)
class Score:
    """`variance` is that of `mean` itself, and zero for an exact figure."""

    mean: float
    variance: float = 0.0

    @classmethod
    def of(cls, counts: Sequence[float]) -> "Score":
        """From counts of evenly spaced results, worst first, such as losses, draws and wins.

        If all fall on one result, the variance takes Agresti and Coull's made-up games at both ends, since a
        run of equal results does not show that no other is possible.
        """
        mean, spread = _moments(counts)
        if max(counts) == sum(counts):
            _, spread = _moments([counts[0] + Z**2 / 2, *counts[1:-1], counts[-1] + Z**2 / 2])
        return cls(mean, spread / sum(counts))

    @classmethod
    def average(cls, scores: Sequence["Score"]) -> "Score":
        """Of independent scores, with equal weights."""
        return cls(
            fmean(score.mean for score in scores),
            sum(score.variance for score in scores) / len(scores) ** 2,
        )

    def opposite(self) -> "Score":
        return Score(1 - self.mean, self.variance)

    @property
    def low(self) -> float:
        return max(0.0, self.mean - Z * math.sqrt(self.variance))

    @property
    def high(self) -> float:
        return min(1.0, self.mean + Z * math.sqrt(self.variance))

    @property
    def superiority(self) -> float:
        """The likelihood that the true score is above a half."""
        if self.variance:
            return NormalDist().cdf((self.mean - 0.5) / math.sqrt(self.variance))
        return 0.5 if abs(self.mean - 0.5) < _EVEN else float(self.mean > 0.5)


def _moments(counts: Sequence[float]) -> tuple[float, float]:
    points = [place / (len(counts) - 1) for place in range(len(counts))]
    mean = fmean(points, counts)
    return mean, fmean([(point - mean) ** 2 for point in points], counts)
