"""Learning a table: by Q-learning, or by counting transitions and planning from the counts."""

import random
from bisect import bisect
from collections.abc import Sequence
from math import floor

import numpy as np

from arena.core.arrays import Floats, sums
from arena.core.progress import Progress
from arena.envs.base import Environment
from arena.envs.tabular import TabularEnv, tabular
from arena.policy.artifact import Artifact
from arena.policy.q_policy import QPolicy, table_artifact
from arena.policy.selection import ActionSelection
from arena.training.entries import entries
from arena.training.learner import Job, Learner
from arena.training.planning import Planner
from arena.training.settings import Settings
from arena.training.simulator import Option, Simulator


class Tabular(Learner):
    """A move is a flat index into [rows, choices], and an edge into [rows, choices, outcomes]."""

    def __init__(self, env: Environment, job: Job) -> None:
        super().__init__(env, job)
        tables, settings = tabular(env), job.settings
        assert tables
        self.tables, self._draw = tables, random.Random(settings.seed).random
        self._entries = entries(tables, bool(settings.after_move), bool(settings.symmetry))
        rewards = _shaped(tables, settings)
        replies = self.opponent.probabilities(tables.states) if self.opponent else None
        self._game = Simulator(tables, self._entries, rewards, replies)
        size = int(self._entries.max()) + 1
        self._q = [
            np.inf if settings.planning else 0.0
        ] * size  # with planning, an untried move comes first
        self._untried = [0] * size  # minus the tries, so that the least tried is the highest
        self._trail: list[int] = []
        self._counts = np.zeros(tables.targets.size, np.int64)
        self._planner: Planner | None = None
        if settings.planning:
            self._planner = Planner(
                tables, self._entries, rewards, settings.discount, settings.caution or 0
            )
        self._next_plan = 1
        self._best = tables.allowed.T
        self._greedy: list[list[Option]] = [
            [] for _ in range(tables.positions)
        ]  # the best moves under the plan
        if job.start:
            self._q = self._starting_values(QPolicy(env, job.start), size).tolist()

    def train_to(self, episodes: int) -> None:
        while self.episodes < episodes:
            self._play(min(episodes, self._next_plan if self._planner else self.episodes + 10_000))
            np.add.at(self._counts, np.fromiter(self._trail, np.intp, len(self._trail)), 1)
            self._trail.clear()
            if self._planner and self.episodes == self._next_plan:
                self._follow(np.nan_to_num(self._planner.plan(self._counts), nan=np.inf))
                self._next_plan += min(self.episodes // 2 + 1, self.settings.planning or 1)

    def _follow(self, plan: Floats) -> None:
        self._q = plan.tolist()
        scores = np.append(plan, -np.inf).take(self._entries.T)
        best = scores == scores.max(axis=0)
        for row in np.flatnonzero((best != self._best).any(axis=0)).tolist():
            self._greedy[row] = []
        self._best = best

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
            worst = np.fmin.reduce(values, axis=1, keepdims=True)
            values = np.where(np.isnan(values) & self.tables.allowed, worst - 1, values)
        return table_artifact(self.env, self.tables.states, values, ActionSelection(), self.seats)

    def _starting_values(self, start: QPolicy, size: int) -> Floats:
        values = start.values(self.tables.states)
        if start.rule.values_for == "first":
            values = values * (1 - 2 * self.tables.movers[:, None])
        known = ~np.isnan(values) & self.tables.allowed
        shared = np.bincount(self._entries[known], minlength=size)
        means = sums(self._entries[known], values[known].clip(-1e12, 1e12), size) / shared.clip(1)
        return np.where(shared, means, 0 if start.rule.missing == "skip" else start.rule.missing)

    def _play(self, stop: int) -> None:
        """Q(s, a) += rate * (reward + discount * max Q(s', .) - Q(s, a)), where s' is the same seat's next turn.

        All of training's time is spent in this loop, so it calls as little as it can. Sorting a few floats is faster
        than `max`, and shows a tie as well.
        """
        settings, game, draw, q, untried = (
            self.settings,
            self._game,
            self._draw,
            self._q,
            self._untried,
        )
        turns, replies, outcomes, targets, midway = (
            game.turns,
            game.replies,
            game.outcomes,
            game.targets,
            game.midway,
        )
        live, steps, record = self.tables.positions, range(self.env.step_limit), self._trail.append
        rate, discount = (
            0.0 if settings.backward else settings.learning_rate or 0.0,
            settings.discount,
        )
        by_count, alone, own, greedy = (
            settings.explore == "least-tried",
            self.opponent is None,
            0,
            self._greedy,
        )
        starts, start_bounds, ends = game.starts, game.start_bounds, game.ends
        seats, backward = self.seats, settings.backward
        add_reward, add_result, sides, owed = (
            self.rewards.append,
            self.results.append,
            len(seats),
            [0.0, 0.0],
        )
        for epsilon in settings.epsilons(self.episodes, stop).tolist():
            row = starts[bisect(start_bounds, draw()) if start_bounds else 0]
            if not alone:
                own = seats[floor(draw() * sides)]
            last, earned = [-1, -1], 0.0
            for _ in steps:
                seat, values_of, options, count = turns[row]
                if alone or seat == own:
                    if rate:
                        ranked = sorted(scores := values_of(q))
                        if (entry := last[seat]) >= 0:
                            q[entry] += rate * (owed[seat] + discount * ranked[-1] - q[entry])
                    if draw() < epsilon:
                        if by_count:
                            entry, edge, row = options[_highest(values_of(untried), draw())]
                        else:
                            entry, edge, row = options[floor(draw() * count)]
                    elif rate and (count == 1 or ranked[-2] != ranked[-1]):
                        entry, edge, row = options[scores.index(ranked[-1])]
                    elif rate or backward:
                        entry, edge, row = options[_highest(values_of(q), draw())]
                    else:
                        if not (best := greedy[row]):
                            best = greedy[row] = _all_highest(options, values_of(q))
                        entry, edge, row = best[floor(draw() * len(best))]
                    last[seat] = entry
                    untried[entry] -= 1
                else:
                    _, edge, row = options[bisect(replies[row], draw())]
                if outcomes:
                    edge = edge * game.width + bisect(outcomes[edge], draw())
                    row = targets[edge]
                if not rate:
                    record(edge)
                if row >= live:
                    owed[seat] = 0.0
                    break
                if midway:
                    gains = midway[edge]
                    owed[seat] = gains[seat]
                    owed[1 - seat] += gains[1 - seat]
                    earned += gains[own]
            if row >= live:
                final, results = ends[row - live]
            else:  # a game that was only cut off would have gone on, so its future counts
                final, results = (0.0, 0.0), (0, 0)
                owed[turns[row][0]] += discount * max(turns[row][1](q))
            if rate:
                if (entry := last[0]) >= 0:
                    q[entry] += rate * (owed[0] + final[0] - q[entry])
                if (entry := last[1]) >= 0:
                    q[entry] += rate * (owed[1] + final[1] - q[entry])
            elif backward:
                self._learn_backward(own)
            owed[0] = owed[1] = 0.0
            add_reward(earned + final[own])
            add_result(results[own])

    def _learn_backward(self, own: int) -> None:
        """The same update from the last move to the first, so that one episode carries its result to the start."""
        game, q, rate, targets = self._game, self._q, self.settings.learning_rate or 0.0, [0.0, 0.0]
        while self._trail:
            move = (edge := self._trail.pop()) // game.width
            seat, values_of, options, _ = game.turns[move // (self.env.actions + 1)]
            gains = game.gains(edge)
            targets = [targets[0] + gains[0], targets[1] + gains[1]]
            if self.opponent is None or seat == own:
                entry = next(entry for entry, other, _ in options if other == move)
                q[entry] += rate * (targets[seat] - q[entry])
                targets[seat] = self.settings.discount * max(values_of(q))


def _highest(scores: Sequence[float], draw: float) -> int:
    """The place of the highest score. `draw`, from 0 to 1, chooses among equals."""
    place = scores.index(best := max(scores))
    skipped = floor(draw * scores.count(best))
    while skipped:
        place, skipped = scores.index(best, place + 1), skipped - 1
    return place


def _all_highest(options: Sequence[Option], scores: Sequence[float]) -> list[Option]:
    best = max(scores)
    return [option for option, score in zip(options, scores, strict=False) if score == best]


def _shaped(env: TabularEnv, settings: Settings) -> Floats:
    """Rewards [rows, choices, outcomes, seats], with a game's result worth what the settings say."""
    if settings.win is None:
        return env.rewards
    worth = np.array([settings.tie, settings.win, settings.loss])[env.results]
    return np.where((env.targets >= env.positions)[..., None], worth[env.targets], env.rewards)
