"""The generalised sequential probability ratio test on pairs of games (Van den Bergh, for Stockfish's Fishtest)."""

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
    """H0 is a difference of `elo0` and H1 one of `elo1`. Normalized Elo is scaled by the spread of results."""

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
        return math.log(self.beta / (1 - self.alpha)), math.log((1 - self.beta) / self.alpha)

    def llr(self, counts: Sequence[float]) -> float:
        """From counts of three results of games, or five of pairs, worst first. An empty one counts as 0.001."""
        observed = np.maximum(counts, 0.001)
        null, alternative = (
            self._likeliest(normalised(observed), elo) for elo in (self.elo0, self.elo1)
        )
        return float(observed @ np.log(alternative / null))

    def _likeliest(self, shares: Floats, elo: float) -> Floats:
        """The distribution with that Elo under which `shares` are likeliest."""
        points = np.linspace(0, 1, len(shares))
        if self.model == "logistic":
            return _tilted(shares, points - 1 / (1 + math.exp(-elo / ELO_PER_LOGIT)))
        ratio = elo / (2 * ELO_PER_LOGIT) * math.sqrt(len(shares) // 2)
        fitted: Floats = np.full(len(shares), 1 / len(shares))
        for _ in range(10):
            mean = fitted @ points
            spread = math.sqrt(fitted @ (points - mean) ** 2)
            fitted = _tilted(
                shares, points - 0.5 - ratio * spread * (1 + ((points - mean) / spread) ** 2) / 2
            )
        return fitted


def _tilted(shares: Floats, gaps: Floats) -> Floats:
    """The likeliest distribution under which `gaps` average zero."""
    from scipy.optimize import brentq

    if gaps.min() >= 0 or gaps.max() <= 0:
        return shares
    low, high = (-(1 - 1e-14) / float(end) for end in (gaps.max(), gaps.min()))
    tilt = brentq(lambda tilt: float(shares @ (gaps / (1 + tilt * gaps))), low, high, xtol=1e-15)
    return normalised(shares / (1 + tilt * gaps))
