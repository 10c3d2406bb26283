"""95% confidence intervals for a share."""

import math
from functools import lru_cache

Z = 1.959963984540054  # the normal quantile of a 95% interval


def wilson(successes: float, trials: float) -> tuple[float, float]:
    """Wilson's score interval. It keeps its width when every trial came out the same."""
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    spread = math.sqrt(successes * (trials - successes) / trials + Z**2 / 4)
    half = Z * spread / (trials + Z**2)
    return max(0.0, centre - half), min(1.0, centre + half)


@lru_cache(maxsize=4096)
def margin(successes: float, trials: float) -> float:
    """How far the farther end of the Wilson interval is from the share itself."""
    low, high = wilson(successes, trials)
    share = successes / trials
    return max(share - low, high - share)
