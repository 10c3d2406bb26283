"""95% confidence intervals."""

import math
from functools import lru_cache

Z = 1.959963984540054


def wilson(successes: float, trials: float) -> tuple[float, float]:
    """Wilson's score interval for a share. It keeps its width when every trial came out the same."""
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    half = Z / (trials + Z**2) * math.sqrt(successes * (trials - successes) / trials + Z**2 / 4)
    return max(0.0, centre - half), min(1.0, centre + half)


@lru_cache(maxsize=4096)
def margin(successes: float, trials: float) -> float:
    """How far the farther end of the Wilson interval is from the share itself."""
    low, high = wilson(successes, trials)
    return max(successes / trials - low, high - successes / trials)


def mean_interval(total: float, squares: float, count: int) -> tuple[float, float]:
    """The normal interval for a mean, from the sum of the values and the sum of their squares."""
    mean = total / count
    half = Z * math.sqrt(max(0.0, squares - total * mean) / max(1, count - 1) / count)
    return mean - half, mean + half
