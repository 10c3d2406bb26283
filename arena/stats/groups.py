"""Summaries of training runs (Agarwal et al., 2021). `scores` has one for each run."""

import numpy as np

from arena.core.arrays import Floats

_RESAMPLES = 2000


def interquartile_mean(scores: Floats) -> float:
    ordered = np.sort(scores, axis=None)
    return float(ordered[len(ordered) // 4 : len(ordered) - len(ordered) // 4].mean())


def bootstrap_interval(scores: Floats) -> tuple[float, float]:
    """A 95% interval for the interquartile mean."""
    picks = np.random.default_rng(0).integers(len(scores), size=(_RESAMPLES, len(scores)))
    low, high = np.percentile([interquartile_mean(scores[runs]) for runs in picks], [2.5, 97.5])
    return float(low), float(high)


def chance_of_beating(ours: Floats, theirs: Floats) -> float:
    """The chance that a run of ours outscores one of theirs. A tie counts half."""
    return float((np.sign((ours[:, None] - theirs).round(12)).mean() + 1) / 2)
