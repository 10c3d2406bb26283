"""Learning a table: by Q-learning, or by counting transitions and planning from the counts."""

import random
from bisect import bisect
from collections.abc import Sequence

import numpy as np

from arena.core.arrays import Floats, sums
from arena.core.progress import Progress
from arena.envs.base import Environment
from arena.envs.compiled import Compiled, compiled
from arena.policy.artifact import Artifact
from arena.policy.rule import Rule
from arena.policy.valued import Valued, table_artifact
from arena.training.entries import entries
from arena.training.learner import Job, Learner
from arena.training.planning import Planner
from arena.training.settings import Settings
from arena.training.simulator import Simulator


class Tabular(Learner):
    """A move is a flat index into [rows, choices], and an edge into [rows, choices, outcomes]."""

    def __init__(self, env: Environment, job: Job) -> None:
        super().__init__(env, job)
        tables, settings = compiled(env), job.settings
        assert tables
        self.tables, self._draw = tables, random.Random(settings.seed).random
        self._entries = entries(tables, bool(settings.after_move), bool(settings.symmetry))
        rewards = _shaped(tables, settings)
        self._lists = Simulator(
            tables, self._entries, rewards, self.opponent.probabilities(tables.states) if self.opponent else None
        )
        size = int(self._entries.max()) + 1
        self._q = [np.inf if settings.planning else 0.0] * size  # with planning, an untried move comes first
        self._untried = [0] * size  # minus the tries, so that the least tried is the highest
        self._trail: list[int] = []
        self._counts = np.zeros(tables.targets.size, np.int64)
        self._planner = (
            Planner(tables, self._entries, rewards, settings.discount, settings.caution or 0)
            if settings.planning
            else None
        )
        self._next_plan = 1
        if job.start:
            self._q = self._starting_values(Valued(env, job.start), size).tolist()

    def train_to(self, episodes: int) -> None:
        while self.episodes < episodes:
            self._play(min(episodes, self._next_plan if self._planner else self.episodes + 10_000))
            self._counts += np.bincount(
                np.fromiter(self._trail, np.intp, len(self._trail)), minlength=len(self._counts)
            )
            self._trail.clear()
            if self._planner and self.episodes == self._next_plan:
                self._q = np.nan_to_num(self._planner.plan(self._counts), nan=np.inf).tolist()
                self._next_plan += min(self.episodes // 2 + 1, self.settings.planning or 1)

    def values(self) -> Floats:
        """[positions, actions], NaN where nothing has been learned."""
        if self._planner:
            learned = self._planner.final(self._counts)
        else:
            learned = np.where(np.logical_or(self._untried, self._q), self._q, np.nan)
        return np.where(self._entries >= 0, learned[self._entries], np.nan)

    def artifact(self, progress: Progress) -> Artifact:
        values = self.values()
        if self._planner:  # an untried move must not pass for one worth 0
            values = np.where(
                np.isnan(values) & self.tables.allowed, np.fmin.reduce(values, axis=1, keepdims=True) - 1, values
            )
        return table_artifact(self.env, self.tables.states, values, Rule(), self.seats)

    def _starting_values(self, start: Valued, size: int) -> Floats:
        values = start.values(self.tables.states)
        if start.rule.values_for == "first":
            values = values * (1 - 2 * self.tables.movers[:, None])
        known = ~np.isnan(values) & self.tables.allowed
        shared = np.bincount(self._entries[known], minlength=size)
        means = sums(self._entries[known], values[known].clip(-1e12, 1e12), size) / shared.clip(1)
        return np.where(shared, means, 0 if start.rule.missing == "skip" else start.rule.missing)

    def _play(self, stop: int) -> None:
        """Q(s, a) += rate * (reward + discount * max Q(s', .) - Q(s, a)), where s' is the same seat's next turn."""
        settings, lists, draw, q, untried = self.settings, self._lists, self._draw, self._q, self._untried
        turns, replies, outcomes, targets = lists.turns, lists.replies, lists.outcomes, lists.targets
        live, steps, midway, record = (
            self.tables.positions,
            range(self.env.step_limit),
            lists.midway,
            self._trail.append,
        )
        rate, discount = 0.0 if settings.backward else settings.learning_rate or 0.0, settings.discount
        by_count, alone = settings.explore == "least-tried", self.opponent is None
        for epsilon in settings.epsilons(self.episodes, stop).tolist():
            row = lists.starts[bisect(lists.start_bounds, draw())]
            own = 0 if alone else self.seats[int(draw() * len(self.seats))]
            last, owed, earned, began = [-1, -1], [0.0, 0.0], 0.0, len(self._trail)
            for _ in steps:
                seat, values_of, options, moves = turns[row]
                if alone or seat == own:
                    scores = None
                    if rate and (entry := last[seat]) >= 0:
                        q[entry] += rate * (owed[seat] + discount * max(scores := values_of(q)) - q[entry])
                    if draw() >= epsilon:
                        scores = scores or values_of(q)
                    else:
                        scores = values_of(untried) if by_count else None
                    if scores is None:
                        option = int(draw() * len(options))
                    else:
                        option = scores.index(best := max(scores))
                        if (ties := scores.count(best)) > 1:
                            for _ in range(int(draw() * ties)):
                                option = scores.index(best, option + 1)
                    last[seat] = entry = options[option]
                    untried[entry] -= 1
                    edge = moves[option]
                else:
                    edge = moves[bisect(replies[row], draw())]
                if outcomes:
                    edge = edge * lists.width + bisect(outcomes[edge], draw())
                record(edge)
                row = targets[edge]
                if row >= live:
                    break
                if midway:
                    gains = midway[edge]
                    owed[seat], owed[1 - seat], earned = (
                        gains[seat],
                        owed[1 - seat] + gains[1 - seat],
                        earned + gains[own],
                    )
            final = lists.finals[row - live] if row >= live else (0.0, 0.0)
            if rate:
                if row >= live:
                    owed[seat] = 0.0
                for seat, entry in enumerate(last):
                    if entry >= 0:  # a game that was only cut off would have gone on, so its future counts
                        future = discount * max(turns[row][1](q)) if row < live and turns[row][0] == seat else 0.0
                        q[entry] += rate * (owed[seat] + final[seat] + future - q[entry])
            if settings.backward:
                self._learn_backward(self._trail[began:], own)
            self.rewards.append(earned + final[own])
            self.results.append(lists.results[row - live][own] if row >= live else 0)

    def _learn_backward(self, edges: Sequence[int], own: int) -> None:
        """The same update from the last move to the first, so that one episode carries its result to the start."""
        lists, q, rate, targets = self._lists, self._q, self.settings.learning_rate or 0.0, [0.0, 0.0]
        for edge in reversed(edges):
            move = edge // lists.width
            seat, values_of, options, moves = lists.turns[move // (self.env.actions + 1)]
            gains = lists.gains(edge)
            targets = [targets[0] + gains[0], targets[1] + gains[1]]
            if self.opponent is None or seat == own:
                entry = options[moves.index(move)]
                q[entry] += rate * (targets[seat] - q[entry])
                targets[seat] = self.settings.discount * max(values_of(q))


def _shaped(env: Compiled, settings: Settings) -> Floats:
    """Rewards [rows, choices, outcomes, seats], with a game's result worth what the settings say."""
    if settings.win is None:
        return env.rewards
    worth = np.array([settings.tie, settings.win, settings.loss])[
        np.sign(env.payoffs - env.payoffs[:, ::-1]).astype(int)
    ]
    return np.where((env.targets >= env.positions)[..., None], worth[env.targets], env.rewards)
