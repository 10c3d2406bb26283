"""A Kaggle ConnectX agent against random, here and in kaggle_environments."""

import itertools

from harness import Row, seconds

from arena import Arena

AGENT = """
import random


def agent(obs, config):
    return random.choice([column for column in range(config.columns) if obs.board[column] == 0])
"""
GAMES = 100_000
THEIR_GAMES = 200


def connectx(folder):
    from kaggle_environments import evaluate  # which loads every one of its games

    (folder / "submission.py").write_text(AGENT)
    with Arena(folder / "connectx.db") as db:
        db.register("mine", folder / "submission.py", env="connect-four", trust_code=True)
        seeds = itertools.count()
        ours = seconds(
            lambda: db.run(["mine"], against=["random"], games=GAMES // 2, seed=next(seeds)),
            repeats=3,
        )
    names = {}
    exec(AGENT, names)
    lineup = [names["agent"], "random"]
    theirs = seconds(lambda: evaluate("connectx", lineup, num_episodes=THEIR_GAMES), repeats=3)
    job = "100,000 games of a Kaggle agent v random, played and stored"
    yield Row(job, ours, "`kaggle_environments.evaluate`", theirs * GAMES / THEIR_GAMES, target=500)
