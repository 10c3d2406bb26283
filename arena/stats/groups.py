"""Summaries of training runs (Agarwal et al., 2021). `scores` has one for each run."""

import math

import numpy as np
from scipy.special import ndtr, stdtrit

from arena.core.arrays import Floats

FEWEST_RUNS = 4  # for an interval
_RESAMPLES = 2000


def interquartile_mean(scores: Floats) -> float:
    """The mean of the middle half."""
    return float(_middle_means(scores.ravel()))


def bootstrap_interval(scores: Floats) -> tuple[float, float]:
    """A 95% interval for the interquartile mean.

    The plain percentile interval is too narrow for a few runs, and can never reach beyond them. So
    its levels are widened by Student's t (Hesterberg, 2015), and it reaches at least as far as the
    t interval with the bootstrap's standard error.

    It cannot allow for a kind of run that none of the scores shows. Where a third of all runs fail
    outright, four to seven may well all succeed, and the interval is then too high.
    """
    runs = len(scores)
    picks = np.random.default_rng(0).integers(runs, size=(_RESAMPLES, runs))
    resampled = _middle_means(scores[picks])
    quantile = float(stdtrit(runs - 1, 0.975)) * math.sqrt(runs / (runs - 1))
    low, high = np.quantile(resampled, [ndtr(-quantile), ndtr(quantile)])
    centre = interquartile_mean(scores)
    reach = quantile * float(resampled.std())
    return min(float(low), centre - reach), max(float(high), centre + reach)


def chance_of_beating(ours: Floats, theirs: Floats) -> float:
    """The chance that a run of ours outscores one of theirs. A tie counts half."""
    leads = (ours[:, None] - theirs).round(12)
    return float((np.sign(leads).mean() + 1) / 2)


def _middle_means(scores: Floats) -> Floats:
    runs = scores.shape[-1]
    means: Floats = np.sort(scores)[..., runs // 4 : runs - runs // 4].mean(axis=-1)
    return means
