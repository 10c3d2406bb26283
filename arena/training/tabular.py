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

_EPISODES_AT_ONCE = 10_000


class Tabular(Learner):
    """Learns a value for each entry of a table. `simulator.py` says what moves and edges are."""

    def __init__(self, env: Environment, job: Job) -> None:
        super().__init__(env, job)
        settings = job.settings
        tables = tabular(env)
        assert tables
        self.tables = tables
        self._draw = random.Random(settings.seed).random
        self._entries = entries(tables, bool(settings.after_move), bool(settings.symmetry))
        rewards = _shaped_rewards(tables, settings)
        replies = self.opponent.probabilities(tables.states) if self.opponent else None
        self._simulator = Simulator(tables, self._entries, rewards, replies)

        size = int(self._entries.max()) + 1
        self._q_values = [0.0] * size
        self._minus_tries = [0] * size  # negated, so that the least tried is the highest
        self._trail: list[int] = []  # the edges taken and not yet learned from

        self._planner: Planner | None = None
        self._counts = np.zeros(tables.targets.size, np.int64)  # by edge
        self._next_plan = 1  # the episode after which to plan again
        self._is_best = tables.allowed.T  # [actions, positions], under the plan
        self._best_options: list[list[Option]] = [[] for _ in range(tables.positions)]  # on demand
        if settings.planning:
            caution = settings.caution or 0
            self._planner = Planner(tables, self._entries, rewards, settings.discount, caution)
            self._q_values = [np.inf] * size  # an untried move comes first
        if job.start:
            self._q_values = self._starting_values(QPolicy(env, job.start), size).tolist()

    def train_to(self, episodes: int) -> None:
        while self.episodes < episodes:
            pause = self._next_plan if self._planner else self.episodes + _EPISODES_AT_ONCE
            self._play(min(episodes, pause))
            np.add.at(self._counts, np.fromiter(self._trail, np.intp, len(self._trail)), 1)
            self._trail.clear()
            if self._planner and self.episodes == self._next_plan:
                plan = self._planner.plan(self._counts)
                self._follow(np.nan_to_num(plan, nan=np.inf))
                self._next_plan += min(self.episodes // 2 + 1, self.settings.planning or 1)

    def values(self) -> Floats:
        """The learned values [positions, actions], NaN where nothing has been learned."""
        if self._planner:
            learned = self._planner.final(self._counts)
        else:
            tried_or_inherited = np.logical_or(self._minus_tries, self._q_values)
            learned = np.where(tried_or_inherited, self._q_values, np.nan)
        return np.where(self._entries >= 0, learned[self._entries], np.nan)

    def artifact(self, progress: Progress) -> Artifact:
        values = self.values()
        if self._planner:  # an untried move must not pass for one worth 0
            worst = np.fmin.reduce(values, axis=1, keepdims=True)
            values = np.where(np.isnan(values) & self.tables.allowed, worst - 1, values)
        return table_artifact(self.env, self.tables.states, values, ActionSelection(), self.seats)

    def _follow(self, plan: Floats) -> None:
        """Play by a new plan, forgetting the best options wherever it changes them."""
        self._q_values = plan.tolist()
        scores = np.append(plan, -np.inf).take(self._entries.T)  # an illegal move's entry is -1
        is_best = scores == scores.max(axis=0)
        changed = (is_best != self._is_best).any(axis=0)
        for row in np.flatnonzero(changed).tolist():
            self._best_options[row] = []
        self._is_best = is_best

    def _starting_values(self, start: QPolicy, size: int) -> Floats:
        """For each entry, the mean of the values that `start` has for its moves."""
        values = start.values(self.tables.states)
        if start.rule.values_for == "first":
            values = np.where(self.tables.movers[:, None] == 0, values, -values)
        known = ~np.isnan(values) & self.tables.allowed
        counts = np.bincount(self._entries[known], minlength=size)
        totals = sums(self._entries[known], values[known].clip(-1e12, 1e12), size)
        missing = 0 if start.rule.missing == "skip" else start.rule.missing
        return np.where(counts, totals / counts.clip(1), missing)

    def _play(self, stop: int) -> None:
        """Play episodes until there have been `stop` in all.

        Q-learning updates as it goes, where s' is the same seat's next turn:

            Q(s, a) += rate * (reward + discount * max Q(s', .) - Q(s, a))

        Planning and backward updates have a `rate` of 0 here, and learn from the trail instead.

        All of training's time is spent in this loop, so it reads only locals and calls as little as
        it can. Sorting a few floats is faster than `max`, and shows a tie as well.
        """
        settings = self.settings
        backward = settings.backward
        rate = 0.0 if backward else (settings.learning_rate or 0.0)
        discount = settings.discount
        explores_least_tried = settings.explore == "least-tried"
        self_play = self.opponent is None
        seats = self.seats
        seat_count = len(seats)
        positions = self.tables.positions  # any later row is the end of a game
        steps = range(self.env.step_limit)

        simulator = self._simulator
        turns = simulator.turns
        ends = simulator.ends
        starts = simulator.starts
        start_bounds = simulator.start_bounds
        reply_bounds = simulator.reply_bounds
        outcome_bounds = simulator.outcome_bounds
        targets = simulator.targets
        midway_rewards = simulator.midway_rewards

        draw = self._draw
        q = self._q_values
        minus_tries = self._minus_tries
        best_options = self._best_options
        add_to_trail = self._trail.append
        add_reward = self.rewards.append
        add_result = self.results.append

        own_seat = 0
        pending = [0.0, 0.0]  # each seat's reward since its last move
        for epsilon in settings.epsilons(self.episodes, stop).tolist():
            row = starts[bisect(start_bounds, draw()) if start_bounds else 0]
            if not self_play:
                own_seat = seats[floor(draw() * seat_count)]
            last_entries = [-1, -1]  # of each seat's last move
            earned = 0.0
            for _ in steps:
                seat, values_of, options, count = turns[row]
                if self_play or seat == own_seat:
                    if rate:
                        scores = values_of(q)
                        ranked = sorted(scores)
                        entry = last_entries[seat]
                        if entry >= 0:
                            q[entry] += rate * (pending[seat] + discount * ranked[-1] - q[entry])
                    if draw() < epsilon:
                        if explores_least_tried:
                            entry, edge, row = options[_highest(values_of(minus_tries), draw())]
                        else:
                            entry, edge, row = options[floor(draw() * count)]
                    elif rate and (count == 1 or ranked[-2] != ranked[-1]):  # no tie
                        entry, edge, row = options[scores.index(ranked[-1])]
                    elif rate or backward:
                        entry, edge, row = options[_highest(values_of(q), draw())]
                    else:  # under a plan, the values stand still
                        best = best_options[row]
                        if not best:
                            best = best_options[row] = _all_highest(options, values_of(q))
                        entry, edge, row = best[floor(draw() * len(best))]
                    last_entries[seat] = entry
                    minus_tries[entry] -= 1
                else:
                    _, edge, row = options[bisect(reply_bounds[row], draw())]
                if outcome_bounds:  # without chance, a move is its own edge
                    edge = edge * simulator.outcomes + bisect(outcome_bounds[edge], draw())
                    row = targets[edge]
                if not rate:
                    add_to_trail(edge)
                if row >= positions:
                    pending[seat] = 0.0
                    break
                if midway_rewards:
                    rewards = midway_rewards[edge]
                    pending[seat] = rewards[seat]
                    pending[1 - seat] += rewards[1 - seat]
                    earned += rewards[own_seat]

            if row >= positions:
                final_rewards, results = ends[row - positions]
            else:  # a game that was only cut off would have gone on, so its future counts
                final_rewards = (0.0, 0.0)
                results = (0, 0)
                seat, values_of, options, count = turns[row]
                pending[seat] += discount * max(values_of(q))
            if rate:
                entry = last_entries[0]
                if entry >= 0:
                    q[entry] += rate * (pending[0] + final_rewards[0] - q[entry])
                entry = last_entries[1]
                if entry >= 0:
                    q[entry] += rate * (pending[1] + final_rewards[1] - q[entry])
            elif backward:
                self._learn_backward(own_seat)
            pending[0] = pending[1] = 0.0
            add_reward(earned + final_rewards[own_seat])
            add_result(results[own_seat])

    def _learn_backward(self, own_seat: int) -> None:
        """Update from an episode's last move to its first, which carries its result all the way."""
        simulator = self._simulator
        q = self._q_values
        rate = self.settings.learning_rate or 0.0
        targets = [0.0, 0.0]  # what each seat's previous move is updated towards
        while self._trail:
            edge = self._trail.pop()
            move = edge // simulator.outcomes
            seat, values_of, options, _ = simulator.turns[move // (self.env.actions + 1)]
            rewards = simulator.rewards(edge)
            targets = [targets[0] + rewards[0], targets[1] + rewards[1]]
            if self.opponent is None or seat == own_seat:
                entry = next(entry for entry, other, _ in options if other == move)
                q[entry] += rate * (targets[seat] - q[entry])
                targets[seat] = self.settings.discount * max(values_of(q))


def _highest(scores: Sequence[float], draw: float) -> int:
    """The place of the highest score. `draw`, from 0 to 1, chooses among equals."""
    best = max(scores)
    place = scores.index(best)
    to_skip = floor(draw * scores.count(best))
    while to_skip:
        place = scores.index(best, place + 1)
        to_skip -= 1
    return place


def _all_highest(options: Sequence[Option], scores: Sequence[float]) -> list[Option]:
    best = max(scores)
    return [option for option, score in zip(options, scores, strict=False) if score == best]


def _shaped_rewards(env: TabularEnv, settings: Settings) -> Floats:
    """Rewards [rows, choices, outcomes, seats], with the settings' reward for a game's result."""
    if settings.win is None:
        return env.rewards
    by_result = np.array([settings.tie, settings.win, settings.loss])  # indexed by 0, 1 and -1
    final_rewards = by_result[env.results]
    ends_game = env.targets >= env.positions
    return np.where(ends_game[..., None], final_rewards[env.targets], env.rewards)
