"""Tabular training, beside the Q-learner that people write with a dict."""

import random
from collections import defaultdict

from harness import TTT, Row, medians, seconds

from arena.policy.baselines import baseline
from arena.training import jobs
from arena.training.learner import Job
from arena.training.settings import resolve

EPISODES = 50_000
LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def their_learner(self_play, rate=0.1, discount=0.9, epsilon=0.1):
    q = defaultdict(float)
    rng = random.Random(0)
    for _ in range(EPISODES):
        board = [0] * 9
        last = {}  # each mark's last state and move
        own = rng.choice((1, 2))
        winner = 0
        for turn in range(9):
            mark = turn % 2 + 1
            free = [cell for cell in range(9) if not board[cell]]
            if self_play or mark == own:
                state = tuple(board)
                values = [q[state, cell] for cell in free]
                best = max(values)
                if mark in last:
                    q[last[mark]] += rate * (discount * best - q[last[mark]])
                if rng.random() >= epsilon:
                    free = [cell for cell, value in zip(free, values, strict=True) if value == best]
                cell = rng.choice(free)
                last[mark] = (state, cell)
            else:
                cell = rng.choice(free)
            board[cell] = mark
            for a, b, c in LINES:
                if board[a] == board[b] == board[c] == mark:
                    winner = mark
            if winner:
                break
        for mark, key in last.items():
            reward = 0
            if winner:
                reward = 1 if winner == mark else -1
            q[key] += rate * (reward - q[key])
    return q


def learning(folder):
    def both(opponent=None, **settings):
        """Seconds for arena's learner, and for theirs."""
        job = Job(TTT.spec, resolve("q-table", TTT, {"episodes": EPISODES, **settings}), opponent)
        return medians(
            lambda: seconds(lambda: jobs.run(job), repeats=1),
            lambda: seconds(lambda: their_learner(self_play=opponent is None), repeats=1),
            repeats=5,
        )

    ours, theirs = both(baseline("random"), learning_rate=0.1)
    yield Row("50,000 episodes of Q-learning against random", ours, "a dict", theirs, 4)
    ours, theirs = both(learning_rate=0.1)
    yield Row("50,000 episodes of Q-learning in self-play", ours, "a dict", theirs, 4)
    ours, theirs = both()
    yield Row("50,000 episodes of self-play with planning", ours, "a dict, Q-learning", theirs, 4)
