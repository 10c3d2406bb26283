"""Rules compiled to tables, so that a step of a whole batch is a lookup."""

from functools import cached_property, lru_cache

import numpy as np

from arena.core.arrays import Array, Floats, Ints, Mask, find, sums
from arena.core.luck import Luck, pick, thresholds
from arena.envs.base import Ending, Environment, Listable, Outcomes, States, Step
from arena.envs.listing import reachable


class TabularEnv(Listable):
    """The same games as the environment `rules`, with each position replaced by a row number.

    The first `positions` rows are the positions in which a move can be due. Then come the end
    rows, which lead only to themselves: one for a forfeit by each seat, and one for each set of
    last rewards. The choices are the actions and then `no_move`.

    Attributes:
        states: The position that each of the first rows stands for.
        movers: The seat to move [positions].
        allowed: The legal actions [positions, actions].
        targets: The row that each outcome leads to [rows, choices, outcomes].
        chances: The chance of each outcome [rows, choices, outcomes].
        rewards: What each outcome pays [rows, choices, outcomes, seats].
        midway: The rewards of outcomes that do not end the game [edges, seats], if there are any.
        payoffs: The last rewards of a game that ends in each row [rows, seats].
        endings: The `Ending` of a game that stops in each row [rows].
        results: 1 for a win, 0 for a draw and -1 for a loss, by the payoffs alone [rows, seats].
        successes: Whether a solo task that stops there succeeded, by the payoffs alone [rows].
    """

    idle_steps = 11

    def __init__(self, rules: Listable) -> None:
        self.rules = rules
        self._copy_attributes(rules)
        self.states = reachable(rules)
        self.positions = len(self.states)
        self.movers = rules.seat(self.states).astype(np.intp)
        self.allowed = rules.legal(self.states)
        keys = rules.key(self.states)
        self._order = keys.argsort()
        self._keys = keys[self._order]
        self._tabulate()
        self._legal = np.pad(self.allowed, [(0, len(self.payoffs) - self.positions), (0, 0)])
        self._seats = np.concatenate([self.movers, np.arange(self.seats)])  # with the forfeits'
        midway = self.rewards * (self.targets < self.positions)[..., None]
        self.midway = None
        if midway.any() and midway[self.chances > 0].any():
            self.midway = midway.reshape(-1, self.seats)

    def _copy_attributes(self, rules: Listable) -> None:
        self.name = rules.name
        self.version = rules.version
        self.rules_id = rules.rules_id
        self.settings = rules.settings
        self.seats = rules.seats
        self.actions = rules.actions
        self.step_limit = rules.step_limit
        self.has_chance = rules.has_chance
        self.pays_midway = rules.pays_midway
        self.zero_sum = rules.zero_sum
        self.cooperative = rules.cooperative
        self.won_or_lost = rules.won_or_lost
        self.worst_reward = rules.worst_reward
        self.forfeit_rewards = rules.forfeit_rewards

    def _tabulate(self) -> None:
        rows, actions = np.nonzero(self.allowed)
        after = self.rules.outcomes(self.states[rows], actions)
        last_rewards, which = np.unique(after.rewards[after.finished], axis=0, return_inverse=True)
        self._add_end_rows(last_rewards)
        reached = np.stack([self.rows(states)[0] for states in after.states.swapaxes(0, 1)], axis=1)
        reached[after.finished] = self.positions + self.seats + which.ravel()

        # Any choice but a legal action is a forfeit, or in an end row changes nothing.
        shape = (len(self.payoffs), self.actions + 1, after.chances.shape[1])
        end_rows = np.arange(self.positions, len(self.payoffs))
        otherwise = np.concatenate([self.positions + self.movers, end_rows])
        self.targets = np.broadcast_to(otherwise[:, None, None], shape).astype(np.int32, order="C")
        self.chances = np.zeros(shape)
        self.chances[:, :, 0] = 1
        self.rewards = self.payoffs[self.targets]
        self.rewards[self.positions :] = 0

        self.targets[rows, actions] = reached
        self.chances[rows, actions] = after.chances
        self.rewards[rows, actions] = after.rewards

    def _add_end_rows(self, last_rewards: Floats) -> None:
        unfinished = np.zeros((self.positions, self.seats))
        self.payoffs = np.concatenate([unfinished, self.forfeit_rewards, last_rewards])
        endings = np.array([Ending.TRUNCATED, Ending.FORFEIT, Ending.FINISHED], np.int8)
        self.endings = endings.repeat([self.positions, self.seats, len(last_rewards)])
        self.results: Ints = np.sign(self.payoffs - self.payoffs[:, ::-1]).astype(int)
        self.successes = self.rules.succeeded(self.endings == Ending.FINISHED, self.payoffs[:, 0])

    @property
    def spec(self) -> str:
        return self.rules.spec

    def rows(self, states: States) -> tuple[Ints, Mask]:
        """The row of each of the rules' `states`, and whether it has one."""
        places, found = find(self._keys, self.rules.key(states))
        return self._order[places], found

    def transitions(self, rows: Ints) -> tuple[Ints, Ints, Ints]:
        """All that can happen in `rows`, forfeits included.

        Returns:
            For each transition: the place of its row among `rows`, its choice, and its edge,
            which is a flat index into [rows, choices, outcomes].
        """
        possible = np.pad(self.allowed[rows], [(0, 0), (0, 1)], constant_values=True)
        sources, choices, outcomes = np.nonzero(self.chances[rows] * possible[..., None])
        edges = np.ravel_multi_index((rows[sources], choices, outcomes), self.chances.shape)
        return sources, choices, edges

    def succeeded(self, finished: Mask, returns: Floats) -> Mask:
        return self.rules.succeeded(finished, returns)

    def starts(self) -> tuple[States, Floats]:
        states, chances = self.rules.starts()
        return self.rows(states)[0].astype(np.int32), chances

    @cached_property
    def distinct_starts(self) -> tuple[Ints, Floats]:
        """Each row in which a game can start, once, and its chance. `starts` may repeat a row."""
        totals = sums(*self.starts())
        rows = np.flatnonzero(totals)
        return rows, totals[rows]

    def seat(self, states: States) -> Ints:
        """Whose turn it is [batch], or in a forfeit's row, whose forfeit."""
        seats: Ints = self._seats[states]
        return seats

    def legal(self, states: States) -> Mask:
        return self._legal.take(states, axis=0)

    def observe(self, states: States) -> Array:
        return self.rules.observe(self.states[states])

    def outcomes(self, states: States, actions: Ints) -> Outcomes:
        targets = self.targets[states, actions]
        chances = self.chances[states, actions]
        return Outcomes(targets, chances, self.rewards[states, actions], targets >= self.positions)

    def advance(self, states: States, choices: Ints, luck: Luck) -> Step:
        """The last rewards of a game are held back until `conclude`."""
        edges = states * (self.actions + 1)
        edges += choices
        outcomes = self.chances.shape[2]
        if outcomes > 1:
            edges = edges * outcomes + pick(self._bounds.take(edges, axis=0), luck.for_chance())
        after = self.targets.take(edges, mode="clip")  # "clip" skips the bounds check
        rewards = None if self.midway is None else self.midway.take(edges, axis=0)
        return Step(after, rewards, after >= self.positions)

    def _unpaid_and_endings(self, states: States, ended: Array) -> tuple[Floats, Ints]:
        return self.payoffs.take(states, axis=0), self.endings.take(states)

    @cached_property
    def _bounds(self) -> Ints:
        return thresholds(self.chances.reshape(-1, self.chances.shape[2]))


@lru_cache(maxsize=64)
def tabular(env: Environment) -> TabularEnv | None:
    """The tables of `env`, if its positions can be listed and are few enough."""
    if isinstance(env, Listable) and env.is_tabular:
        return TabularEnv(env)
    return None
