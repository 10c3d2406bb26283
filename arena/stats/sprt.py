"""The generalised sequential probability ratio test on pairs of games.

It follows Van den Bergh's, for Stockfish's Fishtest.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arena.core.arrays import Floats, normalised
from arena.core.errors import require
from arena.stats.scores import ELO_PER_LOGIT

MODELS = ("normalized", "logistic")


@dataclass(frozen=True)
class Sprt:
    """A test between two differences in Elo.

    Attributes:
        elo0: The difference under H0.
        elo1: The difference under H1.
        alpha: The chance of accepting H1 when H0 holds.
        beta: The chance of accepting H0 when H1 holds.
        model: One of `MODELS`. Normalized Elo is scaled by the spread of the results.
    """

    elo0: float
    elo1: float
    alpha: float = 0.05
    beta: float = 0.05
    model: str = "normalized"

    def __post_init__(self) -> None:
        require(
            -200 <= self.elo0 < self.elo1 <= 200,
            "--sprt takes two Elo differences from -200 to 200, the lower first.",
        )
        require(
            0 < self.alpha < 0.5 and 0 < self.beta < 0.5,
            "The error rates alpha and beta must be above 0 and below 0.5.",
        )
        require(
            self.model in MODELS, f"The Elo model is {' or '.join(MODELS)}, not {self.model!r}."
        )

    @property
    def bounds(self) -> tuple[float, float]:
        """The log-likelihood ratios at which H0 and H1 are accepted."""
        lower = math.log(self.beta / (1 - self.alpha))
        upper = math.log((1 - self.beta) / self.alpha)
        return lower, upper

    def llr(self, counts: Sequence[float]) -> float:
        """The log-likelihood ratio of H1 to H0.

        Args:
            counts: Of the three results of games, or the five of pairs, worst first. A count of
                zero is taken as 0.001.
        """
        observed = np.maximum(counts, 0.001)
        shares = normalised(observed)
        null = self._likeliest(shares, self.elo0)
        alternative = self._likeliest(shares, self.elo1)
        return float(observed @ np.log(alternative / null))

    def _likeliest(self, shares: Floats, elo: float) -> Floats:
        """The distribution with that Elo under which `shares` are likeliest."""
        scores = np.linspace(0, 1, len(shares))
        if self.model == "logistic":
            expected_score = 1 / (1 + math.exp(-elo / ELO_PER_LOGIT))
            return _tilted(shares, scores - expected_score)
        games = len(shares) // 2  # in each result
        t_value = elo / (2 * ELO_PER_LOGIT) * math.sqrt(games)  # (mean - 1/2) / deviation
        fitted: Floats = np.full(len(shares), 1 / len(shares))
        for _ in range(10):
            mean = fitted @ scores
            deviation = math.sqrt(fitted @ (scores - mean) ** 2)
            standardised = (scores - mean) / deviation
            gaps = scores - 0.5 - t_value * deviation * (1 + standardised**2) / 2
            fitted = _tilted(shares, gaps)
        return fitted


def _tilted(shares: Floats, gaps: Floats) -> Floats:
    """The distribution under which `shares` are likeliest, of those where `gaps` average zero."""
    from scipy.optimize import brentq

    if gaps.min() >= 0 or gaps.max() <= 0:
        return shares

    def mean_gap(tilt: float) -> float:
        return float(shares @ (gaps / (1 + tilt * gaps)))

    # Between these, every probability stays positive.
    low = -(1 - 1e-14) / float(gaps.max())
    high = -(1 - 1e-14) / float(gaps.min())
    tilt = brentq(mean_gap, low, high, xtol=1e-15)
    return normalised(shares / (1 + tilt * gaps))
