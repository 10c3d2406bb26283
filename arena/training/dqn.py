"""Double DQN with replay and a target network (Mnih et al., 2015; van Hasselt et al., 2016).

With two seats one network plays both, so a position is worth to one seat minus what it is worth to the other.
"""

import copy

import numpy as np
import torch

from arena.core.arrays import Array, Ints
from arena.core.luck import Luck, pick, thresholds
from arena.core.progress import Progress
from arena.envs.base import Ending, Environment, States
from arena.policy.artifact import Artifact
from arena.policy.network import usual_encoding
from arena.training.learner import Job, Learner
from arena.training.torch_nets import dense, device_of, seeded, to_artifact

_TOGETHER, _REPLAY, _BATCH, _MOVES_PER_UPDATE, _UPDATES_PER_SYNC = 16, 100_000, 128, 8, 200


class DQN(Learner):
    def __init__(self, env: Environment, job: Job) -> None:
        super().__init__(env, job)
        self._rng, self._device = (
            np.random.default_rng(self.settings.seed),
            device_of(self.settings),
        )
        self._encoding = usual_encoding(env)
        with seeded(self.settings.seed):
            self._network = dense(
                self._inputs(env.position("")).shape[1], env.actions, self.settings
            )
        self._target = copy.deepcopy(self._network).eval()
        self._optimiser = torch.optim.Adam(
            self._network.parameters(), self.settings.learning_rate or 0, fused=True
        )
        self._replay: list[Array] = []
        self._moves = 0

    def train_to(self, episodes: int) -> None:
        while self.episodes < episodes:
            with seeded(int(self._rng.integers(2**63))):
                self._play(min(_TOGETHER, self.settings.episodes - self.episodes))

    def artifact(self, progress: Progress) -> Artifact:
        return to_artifact(self._network, self.env, self._encoding, self.seats)

    def _inputs(self, states: States) -> Array:
        return self._encoding.encode(self.env.observe(states), self.env.seat(states))

    def _play(self, count: int) -> None:
        env, first = self.env, self.episodes
        luck = Luck.plain(count, self.settings.seed, first)
        own = self._rng.choice(self.seats, count) if self.opponent else np.zeros(count, int)
        states, games, epsilons = (
            env.start(luck),
            np.arange(count),
            self.settings.epsilons(first, first + count),
        )
        returns, finished = np.zeros((count, env.seats)), np.zeros(count, bool)
        for step in range(env.step_limit):
            luck, seats = luck.at(step), env.seat(states)
            choices = self._choose(states, epsilons[games], seats != own[games], luck)
            after, rewards, ended = env.advance(states, choices, luck)
            rewards = np.zeros((len(games), env.seats)) if rewards is None else rewards
            returns[games] += rewards
            finished[games] = ended == Ending.FINISHED
            over = (ended != 0) & (ended != Ending.TRUNCATED)
            self._remember(states, choices, rewards[np.arange(len(games)), seats], after, over)
            while len(self.losses) < (self._moves - 4 * _BATCH) // _MOVES_PER_UPDATE:
                self._update()
            if not len(going := np.flatnonzero(ended == 0)):
                break
            states, games, luck = after[going], games[going], luck.take(going)
        mine = returns[np.arange(count), own]
        self.rewards += mine.tolist()
        won = (
            np.sign(2 * mine - returns.sum(axis=1))
            if env.seats == 2
            else env.succeeded(finished, mine)
        )
        self.results += won.astype(int).tolist()

    def _choose(self, states: States, epsilons: Array, theirs: Array, luck: Luck) -> Ints:
        legal = self.env.legal(states)
        with torch.no_grad():
            values = self._network.eval()(
                torch.from_numpy(self._inputs(states)).to(self._device)
            ).numpy(force=True)
        exploring = self._rng.random(len(states)) < epsilons
        scores = np.where(exploring[:, None], self._rng.random(legal.shape), np.nan_to_num(values))
        choices: Ints = np.where(legal, scores, -np.inf).argmax(axis=1)
        if self.opponent and len(rows := np.flatnonzero(theirs)):
            chances = self.opponent.probabilities(states[rows], luck.take(rows))
            choices[rows] = pick(thresholds(chances), luck.take(rows).for_choice())
        return choices

    def _remember(
        self, states: States, choices: Ints, rewards: Array, after: States, ended: Array
    ) -> None:
        after = np.where(
            ended.reshape(-1, *[1] * (after.ndim - 1)), states, after
        )  # unused, but must be a position
        carry = (
            np.where(self.env.seat(after) == self.env.seat(states), 1, -1)
            * self.settings.discount
            * ~ended
        )
        inputs, later = self._inputs(states), self._inputs(after)
        columns = (
            inputs,
            choices,
            rewards.astype("f4"),
            later,
            self.env.legal(after),
            carry.astype("f4"),
        )
        made = np.flatnonzero(choices != self.env.no_move)
        self._replay = self._replay or [
            np.zeros((_REPLAY, *column.shape[1:]), column.dtype) for column in columns
        ]
        for store, column in zip(self._replay, columns, strict=True):
            store[(self._moves + np.arange(len(made))) % _REPLAY] = column[made]
        self._moves += len(made)

    def _update(self) -> None:
        batch = self._rng.integers(min(self._moves, _REPLAY), size=_BATCH)
        columns = (torch.from_numpy(column[batch]).to(self._device) for column in self._replay)
        inputs, actions, rewards, after, legal, carry = columns
        with torch.no_grad():
            best = (
                self._network.eval()(after).masked_fill(~legal, -torch.inf).argmax(1, keepdim=True)
            )
            targets = rewards + carry * self._target(after).gather(1, best)[:, 0]
        values = self._network.train()(inputs).gather(1, actions[:, None])[:, 0]
        loss = torch.nn.functional.smooth_l1_loss(values, targets)
        self._optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self._optimiser.step()
        self.losses.append(loss.item())
        if len(self.losses) % _UPDATES_PER_SYNC == 0:
            self._target.load_state_dict(self._network.state_dict())
