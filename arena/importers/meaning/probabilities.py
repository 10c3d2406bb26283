"""Tables that hold the chance of each move, and not its value."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from arena.core.arrays import Floats
from arena.importers.meaning.interpretation import Interpretation
from arena.policy.q_policy import table_artifact

_ROUNDING = 0.005  # of each chance, which may be saved with two decimals


def probability_variants(table: Interpretation) -> Iterator[Interpretation]:
    """The `table` as it is. If its rows are probabilities, it is greedy or it samples by them.

    --softmax says that it samples, and --ties that it is greedy.
    """
    layout = table.layout
    values = table.artifact.arrays["values"]
    if not _are_probabilities(values):
        yield table
    elif layout.softmax:
        yield _sampling(table, layout.softmax)
    elif layout.ties or _favours_only_the_best(values):
        yield table
    else:
        yield _sampling(table, 1.0)
        yield replace(table, layout=replace(layout, ties="random"))


def _are_probabilities(values: Floats) -> bool:
    """Rows of zeros, as for states that were never met, are passed over."""
    chances = np.nan_to_num(values, nan=0.0, posinf=np.inf)
    if (chances < 0).any() or not chances.any():
        return False
    totals = chances.sum(axis=1)
    return bool(np.allclose(totals[totals > 0], 1, atol=_ROUNDING * values.shape[1]))


def _favours_only_the_best(chances: Floats) -> bool:
    """Whether sampling is the same as greedy play with random ties."""
    highest = np.nanmax(chances, axis=1, keepdims=True)
    return not ((chances > 0) & (chances < highest)).any()


def _sampling(table: Interpretation, temperature: float) -> Interpretation:
    """Sampling from probabilities is a softmax of their logarithms."""
    arrays = table.artifact.arrays
    with np.errstate(divide="ignore"):
        logarithms = np.log(np.nan_to_num(arrays["values"]))
    layout = replace(table.layout, softmax=temperature, ties=None)
    artifact = table_artifact(
        table.env, arrays["states"], logarithms, layout.selection(), table.seats
    )
    return Interpretation(layout, artifact, table.env)
