"""Policies that need no registering."""

import re
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from arena.core.arrays import Array, Floats, Mask, normalised
from arena.core.errors import ArenaError
from arena.core.luck import Luck
from arena.envs.base import Environment, States
from arena.envs.tabular import TabularEnv, tabular
from arena.exact.backward import TOLERANCE, perfect_moves
from arena.exact.forward import decisions, evaluate, results
from arena.policy.artifact import Artifact
from arena.policy.base import Policy


class Weighted(Policy):
    """Moves in proportion to the `weights` of the actions."""

    def __init__(self, weights: Callable[[States], Array]) -> None:
        self._weights = weights

    def probabilities(self, states: States, luck: Luck | None = None) -> Floats:
        return np.pad(normalised(self._weights(states)), [(0, 0), (0, 1)])

    def support(self, states: States, luck: Luck | None = None) -> Mask | None:
        return weights if (weights := self._weights(states)).dtype == bool else None


@lru_cache(maxsize=64)
def _perfect(env: Environment) -> Policy:
    if (tables := tabular(env)) is None:
        raise ArenaError(
            f"{env.spec} is too large to solve, so it has no perfect player. Choose another opponent."
        )
    moves = perfect_moves(tables)
    return Weighted(lambda states: moves[tables.rows(states)[0]])


BASELINES: dict[str, tuple[str, Callable[[Environment], Policy]]] = {
    "random": ("Any legal move", lambda env: Weighted(env.legal)),
    "naive": ("The environment's rule of thumb", lambda env: Weighted(env.naive)),
    "perfect": ("Any move that keeps the value of the position", _perfect),
}


_SEARCHES = {"mcts": ("simulations", 1000, 1_000_000), "minimax": ("depth", 4, 16)}


def is_baseline(name: str) -> bool:
    return name in BASELINES or name.partition(":")[0] in _SEARCHES


def full_name(name: str) -> str:
    """A searching baseline with its setting spelled out."""
    kind, _, setting = name.partition(":")
    if kind not in _SEARCHES:
        return name
    key, default, most = _SEARCHES[kind]
    found = re.fullmatch(rf"{key}=(\d{{1,9}})", setting or f"{key}={default}")
    if not (found and 1 <= int(found[1]) <= most):
        raise ArenaError(f"Write {kind}:{key}=N, with N from 1 to {most:,}, not {name!r}.")
    return f"{kind}:{key}={int(found[1])}"


def baseline_policy(name: str, env: Environment) -> Policy:
    if name in BASELINES:
        return BASELINES[name][1](env)
    from arena.policy.search import Minimax, MonteCarlo

    return (MonteCarlo if name.startswith("mcts") else Minimax)(env, int(name.partition("=")[2]))


def baseline(name: str) -> Artifact:
    return Artifact("baseline", None, {"name": name})


@lru_cache(maxsize=64)
def baseline_table(name: str, env: TabularEnv) -> Floats:
    """A baseline's probabilities [positions, choices]."""
    return BASELINES[name][1](env.rules).probabilities(env.states)


def against_random(env: TabularEnv, table: Floats, seat: int) -> dict[str, float]:
    """The usual first measure of a policy's probabilities, exactly. In a solo task that is its return."""
    if env.seats == 1:
        return {"exact_return": float(evaluate(env, [table], np.zeros((1, 1), int)).returns[0, 0])}
    chances = results(env, table, baseline_table("random", env), seat)
    return dict(zip(("win_vs_random", "draw_vs_random", "loss_vs_random"), chances, strict=True))


def same_play(env: TabularEnv, ours: Floats, theirs: Floats, seat: int) -> bool:
    """Whether two policies' probabilities agree wherever the first can be led."""
    reached = decisions(env, ours, baseline_table("random", env), seat) > 0
    return np.allclose(ours[reached], theirs[reached], 0, TOLERANCE)


def label(name: str, version: int) -> str:
    """A policy's name with its version, which a baseline does not need."""
    return name if is_baseline(name) else f"{name}@{version}"
