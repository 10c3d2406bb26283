"""The Elo scale. A win scores 1, a draw a half and a loss 0."""

import math

ELO_PER_LOGIT = 400 / math.log(10)
_ROUNDING = 1e-12


def elo(score: float) -> float | None:
    """The rating difference that predicts `score`, or None if that is infinite."""
    if not _ROUNDING < score < 1 - _ROUNDING:
        return None
    return ELO_PER_LOGIT * math.log(score / (1 - score))
