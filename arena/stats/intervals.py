"""95% confidence intervals for a share."""

import math
from functools import lru_cache

Z = 1.959963984540054  # the normal quantile of a 95% interval


def wilson(successes: float, trials: float) -> tuple[float, float]:
    """Wilson's score interval. It keeps its width when every trial came out the same.

    It has the continuity correction, without which it is too narrow below about 30 trials.
    """
    return _lower_end(successes, trials), 1 - _lower_end(trials - successes, trials)


@lru_cache(maxsize=4096)
def margin(successes: float, trials: float) -> float:
    """How far the farther end of the Wilson interval is from the share itself."""
    low, high = wilson(successes, trials)
    share = successes / trials
    return max(share - low, high - share)


def _lower_end(successes: float, trials: float) -> float:
    corrected = max(0.0, successes - 0.5)
    spread = math.sqrt(corrected * (trials - corrected) / trials + Z**2 / 4)
    return max(0.0, (corrected + Z**2 / 2 - Z * spread) / (trials + Z**2))
