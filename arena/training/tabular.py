"""Learning a table from self-play."""

import random

import numpy as np

from arena.core.arrays import Floats
from arena.core.errors import ArenaError
from arena.envs.base import Environment
from arena.envs.compiled import Compiled, compiled
from arena.policy.artifact import Artifact
from arena.policy.rule import Rule
from arena.policy.valued import table_artifact
from arena.training.entries import entries
from arena.training.planning import Planner
from arena.training.settings import Settings


def learn(env: Environment, settings: Settings) -> tuple[Compiled, Floats]:
    """Action values [positions, actions], NaN where nothing was learned."""
    if (tables := compiled(env)) is None:
        raise ArenaError(f"{env.spec} has too many positions for a table. Train a network instead.")
    entry = entries(tables, after_move=True, symmetry=True)
    draw = random.Random(settings.seed).random
    tries, counts = [0] * (entry.max() + 1), np.zeros(tables.targets.shape, np.int64)
    options = [[(action, one) for action, one in enumerate(row) if one >= 0] for row in entry.tolist()]
    targets, trail = tables.targets[..., 0].tolist(), []
    for _ in range(settings.episodes):
        row = 0
        while row < tables.positions:
            action, one = min(options[row], key=lambda option: tries[option[1]] + draw())
            tries[one] += 1
            trail.append(row * (env.actions + 1) + action)
            row = targets[row][action]
    planner = Planner(tables, entry, tables.rewards, settings.discount, settings.caution)
    values = planner.plan(np.bincount(trail, minlength=counts.size))
    return tables, np.where(entry >= 0, values[entry], np.nan)


def train_table(env: Environment, settings: Settings) -> Artifact:
    tables, values = learn(env, settings)
    return table_artifact(env, tables.states, values, Rule(), range(env.seats))
