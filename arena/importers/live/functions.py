"""Asking a Python function `(observation, legal)` about every position."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from arena.core.arrays import Array, Floats, Ints
from arena.core.errors import ArenaError
from arena.envs.tabular import TabularEnv
from arena.importers.layout import Layout
from arena.importers.live.observations import user_observations


def function_values(
    function: Callable[..., Any], tabular_env: TabularEnv, rows: Ints, told: Layout
) -> Floats:
    """The function's answers as values [rows, actions]. It must give the same when asked again.

    Args:
        function: Gives an action, a value for each action, or a dict of action to value.
        tabular_env: The environment, with its positions listed.
        rows: The positions to ask about.
        told: The options that are stated.
    """
    env = tabular_env.rules
    observed = env.observe(tabular_env.states[rows])
    observations = user_observations(observed, tabular_env.movers[rows], told, env)
    legal_masks = tabular_env.allowed[rows]

    def ask(index: int) -> Floats:
        observation = observations[index]
        legal = np.flatnonzero(legal_masks[index]).tolist()
        answer = function(observation.copy(), legal.copy())  # it may change what it is given
        return _as_values(answer, observation, legal, env.actions, told)

    q_values = np.stack([ask(index) for index in range(len(rows))])
    for index, first_answer in enumerate(q_values):
        if not np.array_equal(ask(index), first_answer, equal_nan=True):
            raise ArenaError(
                "The function answers differently when asked again. "
                "Have it return probabilities, with `--softmax 1`."
            )
    return q_values


def _as_values(
    answer: Any, observation: Array, legal: list[int], actions: int, told: Layout
) -> Floats:
    """One answer as a value for each action. A chosen action has 1, and the others 0."""
    if isinstance(answer, Mapping):
        if not set(answer) <= set(range(actions)):
            raise ArenaError(
                f"On {observation} the function names actions outside 0 to {actions - 1}."
            )
        values = np.full(actions, np.nan)
        values[list(answer)] = list(answer.values())
        return values
    answer = np.asarray(answer)
    if answer.size == actions and answer.dtype.kind in "fiub":
        return np.asarray(answer, np.float64).ravel()
    allowed = legal if told.illegal in (None, "mask") else range(actions)
    if answer.size != 1 or answer.item() not in allowed:
        raise ArenaError(
            f"On {observation} the function gives {answer}. "
            f"It must give one of {legal}, or {actions} values."
        )
    values = np.zeros(actions)
    values[int(answer.item())] = 1
    return values
