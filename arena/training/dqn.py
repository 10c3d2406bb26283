"""Double DQN with replay and a target network (Mnih et al., 2015; van Hasselt et al., 2016).

With two seats one network plays both, so a position's value to one seat is minus its value to the
other.
"""

import copy
from typing import NamedTuple

import numpy as np
import torch

from arena.core.arrays import Array, Floats, Ints, Mask
from arena.core.luck import Luck, pick, thresholds
from arena.core.progress import Progress
from arena.envs.base import Ending, Environment, States
from arena.policy.artifact import Artifact
from arena.policy.encoding import usual_encoding
from arena.training.learner import Job, Learner
from arena.training.torch_nets import dense, device_of, seeded, to_artifact

_EPISODES_AT_ONCE = 16
_REPLAY_SIZE = 100_000
_BATCH = 128
_WARM_UP_MOVES = 4 * _BATCH
_MOVES_PER_UPDATE = 8
_UPDATES_PER_SYNC = 200


class Transitions(NamedTuple):
    """Moves and what came of them, one in each row.

    `next_weights` multiplies the next position's value: the discount, negated if the other seat
    moves there, or zero if the game is over.
    """

    inputs: Array
    actions: Ints
    rewards: Floats
    next_inputs: Array
    next_legal: Mask
    next_weights: Floats


class DQN(Learner):
    """Trains a network that has one output for each action."""

    def __init__(self, env: Environment, job: Job) -> None:
        super().__init__(env, job)
        self._rng = np.random.default_rng(self.settings.seed)
        self._device = device_of(self.settings)
        self._encoding = usual_encoding(env)
        with seeded(self.settings.seed):
            input_size = self._inputs(env.position("")).shape[1]
            self._network = dense(input_size, env.actions, self.settings)
        self._target = copy.deepcopy(self._network).eval()
        self._optimiser = torch.optim.Adam(
            self._network.parameters(), self.settings.learning_rate or 0, fused=True
        )
        self._replay: list[Array] = []  # a ring buffer for each field of `Transitions`
        self._moves = 0

    def train_to(self, episodes: int) -> None:
        while self.episodes < episodes:
            with seeded(int(self._rng.integers(2**63))):
                self._play(min(_EPISODES_AT_ONCE, self.settings.episodes - self.episodes))

    def artifact(self, progress: Progress) -> Artifact:
        return to_artifact(self._network, self.env, self._encoding, self.seats)

    def _inputs(self, states: States) -> Array:
        return self._encoding.encode(self.env.observe(states), self.env.seat(states))

    def _play(self, count: int) -> None:
        """Play `count` episodes side by side, updating the network as they go."""
        env = self.env
        luck = Luck.plain(count, self.settings.seed, self.episodes)
        epsilons = self.settings.epsilons(self.episodes, self.episodes + count)
        own_seats = self._rng.choice(self.seats, count) if self.opponent else np.zeros(count, int)
        returns = np.zeros((count, env.seats))
        finished = np.zeros(count, bool)
        states = env.start(luck)
        games = np.arange(count)  # those that are still going
        for step in range(env.step_limit):
            luck = luck.at(step)
            movers = env.seat(states)
            choices = self._choose(states, epsilons[games], movers != own_seats[games], luck)
            after, rewards, endings = env.advance(states, choices, luck)
            if rewards is None:
                rewards = np.zeros((len(games), env.seats))
            returns[games] += rewards
            finished[games] = endings == Ending.FINISHED
            terminal = (endings != Ending.RUNNING) & (endings != Ending.TRUNCATED)
            mover_rewards = rewards[np.arange(len(games)), movers]
            self._remember(states, choices, mover_rewards, after, terminal)
            while len(self.losses) < (self._moves - _WARM_UP_MOVES) // _MOVES_PER_UPDATE:
                self._update()
            going = np.flatnonzero(endings == Ending.RUNNING)
            if not len(going):
                break
            states = after[going]
            games = games[going]
            luck = luck.take(going)
        self._record(returns, own_seats, finished)

    def _record(self, returns: Floats, own_seats: Ints, finished: Mask) -> None:
        """Add episodes with these `returns` [episodes, seats] to the curves."""
        own_returns = returns[np.arange(len(returns)), own_seats]
        if self.env.seats == 2:
            results = np.sign(2 * own_returns - returns.sum(axis=1))
        else:
            results = self.env.succeeded(finished, own_returns)
        self.rewards += own_returns.tolist()
        self.results += results.astype(int).tolist()

    def _choose(self, states: States, epsilons: Array, opponent_moves: Mask, luck: Luck) -> Ints:
        """An epsilon-greedy action in each position, or the opponent's where it is to move."""
        legal = self.env.legal(states)
        inputs = torch.from_numpy(self._inputs(states)).to(self._device)
        with torch.no_grad():
            q_values = self._network.eval()(inputs).numpy(force=True)
        exploring = self._rng.random(len(states)) < epsilons
        noise = self._rng.random(legal.shape)
        scores = np.where(exploring[:, None], noise, np.nan_to_num(q_values))
        choices: Ints = np.where(legal, scores, -np.inf).argmax(axis=1)
        if self.opponent and opponent_moves.any():
            rows = np.flatnonzero(opponent_moves)
            probabilities = self.opponent.probabilities(states[rows], luck.take(rows))
            choices[rows] = pick(thresholds(probabilities), luck.take(rows).for_choice())
        return choices

    def _remember(
        self, states: States, choices: Ints, rewards: Array, after: States, terminal: Mask
    ) -> None:
        """Put the moves in the replay buffer. Forfeits are left out."""
        # What follows a game's last move gets no weight, but must still be a valid position.
        after = after.copy()
        after[terminal] = states[terminal]
        signs = np.where(self.env.seat(after) == self.env.seat(states), 1, -1)
        transitions = Transitions(
            inputs=self._inputs(states),
            actions=choices,
            rewards=rewards.astype(np.float32),
            next_inputs=self._inputs(after),
            next_legal=self.env.legal(after),
            next_weights=(signs * self.settings.discount * ~terminal).astype(np.float32),
        )
        if not self._replay:
            self._replay = [
                np.zeros((_REPLAY_SIZE, *column.shape[1:]), column.dtype) for column in transitions
            ]
        moved = np.flatnonzero(choices != self.env.no_move)
        slots = (self._moves + np.arange(len(moved))) % _REPLAY_SIZE
        for buffer, column in zip(self._replay, transitions, strict=True):
            buffer[slots] = column[moved]
        self._moves += len(moved)

    def _update(self) -> None:
        """One gradient step on a random batch from the replay buffer."""
        batch = self._rng.integers(min(self._moves, _REPLAY_SIZE), size=_BATCH)
        columns = (torch.from_numpy(buffer[batch]).to(self._device) for buffer in self._replay)
        inputs, actions, rewards, next_inputs, next_legal, next_weights = columns
        with torch.no_grad():
            next_q_values = self._network.eval()(next_inputs).masked_fill(~next_legal, -torch.inf)
            best = next_q_values.argmax(1, keepdim=True)
            targets = rewards + next_weights * self._target(next_inputs).gather(1, best)[:, 0]
        q_values = self._network.train()(inputs).gather(1, actions[:, None])[:, 0]
        loss = torch.nn.functional.smooth_l1_loss(q_values, targets)
        self._optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self._optimiser.step()
        self.losses.append(loss.item())
        if len(self.losses) % _UPDATES_PER_SYNC == 0:
            self._target.load_state_dict(self._network.state_dict())
