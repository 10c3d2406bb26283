"""Evaluating a table on Gymnasium's tasks, beside the loop that people write."""

import itertools
from functools import partial

import gymnasium
import numpy as np
from harness import Row, seconds

from arena import Arena
from arena.envs.registry import make
from arena.envs.tabular import tabular
from arena.exact.backward import perfect_moves

GAMES = 100_000
THEIR_GAMES = 5_000


def their_loop(task, q_values):
    """The mean return of the greedy policy."""
    env = gymnasium.make(task)
    env.reset(seed=0)
    total = 0.0
    for _ in range(THEIR_GAMES):
        state, _ = env.reset()
        over = False
        while not over:
            state, reward, terminated, truncated, _ = env.step(q_values[state].argmax())
            total += reward
            over = terminated or truncated
    return total / THEIR_GAMES


def perfect_table(task):
    tables = tabular(make(f"gymnasium:{task}"))
    q_values = np.zeros((tables.rules.numbered_states, tables.actions))
    q_values[tables.states] = perfect_moves(tables)
    return q_values


def tasks(folder):
    seeds = itertools.count()
    with Arena(folder / "solo.db") as db:
        for task in ("FrozenLake-v1", "Taxi-v4"):
            q_values = perfect_table(task)
            db.register(task, q_values, env=f"gymnasium:{task}", ties="first")
            ours = seconds(lambda task=task: db.run(task, games=GAMES, seed=next(seeds)))
            theirs = seconds(partial(their_loop, task, q_values), repeats=1) * GAMES / THEIR_GAMES
            job = f"100,000 games of {task} played and stored"
            yield Row(job, ours, "a Gymnasium loop", theirs, target=50)
