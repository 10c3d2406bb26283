"""Evaluating a table on Gymnasium's tasks, beside the loop that people write."""

import itertools

import gymnasium
import numpy as np
from harness import Row, seconds

from arena import Arena
from arena.envs.registry import make
from arena.envs.tabular import tabular
from arena.exact.backward import perfect_moves

GAMES, THEIR_GAMES = 100_000, 5_000


def loop(task, q):
    env, total = gymnasium.make(task), 0.0
    env.reset(seed=0)
    for _ in range(THEIR_GAMES):
        (state, _), over = env.reset(), False
        while not over:
            state, reward, terminated, truncated, _ = env.step(q[state].argmax())
            total, over = total + reward, terminated or truncated
    return total / THEIR_GAMES


def tasks(folder):
    seeds = itertools.count()
    with Arena(folder / "solo.db") as db:
        for task in ("FrozenLake-v1", "Taxi-v4"):
            tables = tabular(make(f"gymnasium:{task}"))
            q = np.zeros((tables.rules.numbered_states, tables.actions))
            q[tables.states] = perfect_moves(tables)
            db.register(task, q, env=f"gymnasium:{task}", ties="first")
            ours = seconds(lambda task=task: db.run(task, games=GAMES, seed=next(seeds)))
            theirs = seconds(lambda task=task, q=q: loop(task, q), 1) * GAMES / THEIR_GAMES
            yield Row(
                f"100,000 games of {task} played and stored", ours, "a Gymnasium loop", theirs, 50
            )
