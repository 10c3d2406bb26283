"""Rules compiled to tables, so that a step of a whole batch is a lookup."""

from functools import cached_property, lru_cache

import numpy as np

from arena.core.arrays import Array, Floats, Ints, Mask, find
from arena.core.luck import Luck, pick, thresholds
from arena.envs.base import Ending, Environment, Listable, Outcomes, States, Step

MAX_POSITIONS = 1_000_000


class TabularEnv(Listable):
    """The same games as `rules`, with each position replaced by its row in `states`.

    After those rows comes one for each way in which a game can end, with its `endings` and its last rewards, the
    `payoffs` [rows, seats], whose `results` are 1 for a win, 0 for a draw and -1 for a loss. Such a row leads only to
    itself. `targets`, `chances` and `rewards` are [rows, choices, outcomes, ...], and the last choice is `no_move`.
    """

    idle_steps = 11

    def __init__(self, rules: Listable) -> None:
        self.rules = rules
        self.name, self.version, self.settings = rules.name, rules.version, rules.settings
        self.seats, self.actions, self.step_limit = rules.seats, rules.actions, rules.step_limit
        self.states = _reachable(rules)
        self.positions = len(self.states)
        self.movers = rules.seat(self.states).astype(np.intp)
        self.allowed = rules.legal(self.states)
        keys = rules.key(self.states)
        self._order = keys.argsort()
        self._keys = keys[self._order]
        self._tabulate()
        self._legal = np.pad(self.allowed, [(0, len(self.payoffs) - self.positions), (0, 0)])
        midway = self.rewards * (self.targets < self.positions)[..., None]
        self.midway = midway.reshape(-1, self.seats) if midway.any() else None

    @property
    def spec(self) -> str:
        return self.rules.spec

    def rows(self, states: States) -> tuple[Ints, Mask]:
        """The row of each of the rules' `states`, and whether it has one: whether a move can be due there."""
        places, found = find(self._keys, self.rules.key(states))
        return self._order[places], found

    def transitions(self, rows: Ints) -> tuple[Ints, Ints, Ints]:
        """All that can happen in `rows`, forfeits included: for each, the place of its row among them, its choice,
        and its edge, a flat index into [rows, choices, outcomes]."""
        possible = np.pad(self.allowed[rows], [(0, 0), (0, 1)], constant_values=True)
        sources, choices, outcomes = np.nonzero(self.chances[rows] * possible[..., None])
        return (
            sources,
            choices,
            np.ravel_multi_index((rows[sources], choices, outcomes), self.chances.shape),
        )

    def _tabulate(self) -> None:
        rows, actions = np.nonzero(self.allowed)
        after = self.rules.outcomes(self.states[rows], actions)
        finishes, finish = np.unique(after.rewards[after.finished], axis=0, return_inverse=True)
        self.payoffs = np.concatenate(
            [np.zeros((self.positions, self.seats)), self.rules.forfeit_rewards, finishes]
        )
        self.endings = np.array(
            [Ending.TRUNCATED, Ending.FORFEIT, Ending.FINISHED], np.int8
        ).repeat([self.positions, self.seats, len(finishes)])
        self.results: Ints = np.sign(self.payoffs - self.payoffs[:, ::-1]).astype(int)
        self.successes = self.rules.succeeded(self.endings == Ending.FINISHED, self.payoffs[:, 0])
        reached = np.stack([self.rows(states)[0] for states in after.states.swapaxes(0, 1)], axis=1)
        reached[after.finished] = self.positions + self.seats + finish.ravel()

        shape = (len(self.payoffs), self.actions + 1, after.chances.shape[1])
        otherwise = np.concatenate(
            [self.positions + self.movers, np.arange(self.positions, len(self.payoffs))]
        )
        self.targets = np.broadcast_to(otherwise[:, None, None], shape).astype(np.int32, order="C")
        self.chances = np.zeros(shape)
        self.chances[:, :, 0] = 1
        self.rewards = self.payoffs[self.targets]
        self.rewards[self.positions :] = 0
        self.targets[rows, actions], self.chances[rows, actions] = reached, after.chances
        self.rewards[rows, actions] = after.rewards

    @cached_property
    def _bounds(self) -> Ints:
        return thresholds(self.chances.reshape(-1, self.chances.shape[2]))

    def succeeded(self, finished: Mask, returns: Floats) -> Mask:
        return self.rules.succeeded(finished, returns)

    def starts(self) -> tuple[States, Floats]:
        states, chances = self.rules.starts()
        return self.rows(states)[0].astype(np.int32), chances

    def seat(self, states: States) -> Ints:
        return self.movers[states]

    def legal(self, states: States) -> Mask:
        return self._legal.take(states, axis=0)

    def observe(self, states: States) -> Array:
        return self.rules.observe(self.states[states])

    def outcomes(self, states: States, actions: Ints) -> Outcomes:
        targets = self.targets[states, actions]
        finished = targets >= self.positions
        return Outcomes(
            targets, self.chances[states, actions], self.rewards[states, actions], finished
        )

    def advance(self, states: States, choices: Ints, luck: Luck) -> Step:
        edges = states * (self.actions + 1)
        edges += choices
        if (outcomes := self.chances.shape[2]) > 1:
            edges = edges * outcomes + pick(self._bounds.take(edges, axis=0), luck.for_chance())
        after = self.targets.take(edges, mode="clip")  # "clip" skips the bounds check
        return Step(
            after,
            None if self.midway is None else self.midway.take(edges, axis=0),
            after >= self.positions,
        )

    def settle(self, states: States, ended: Array) -> tuple[Floats, Ints]:
        return self.payoffs.take(states, axis=0), self.endings.take(states)


def _reachable(rules: Listable) -> States:
    """Every position in which a move can be due, nearest to the start first."""
    layers = []
    seen = np.empty(0, np.int64)
    candidates, chances = rules.starts()
    candidates = candidates[chances > 0]
    while len(candidates):
        keys, firsts = np.unique(rules.key(candidates), return_index=True)
        new = ~np.isin(keys, seen, assume_unique=True, kind="sort")
        if not new.any():
            break
        layers.append(layer := candidates[firsts[new]])
        seen = np.concatenate([seen, keys[new]])
        rows, actions = np.nonzero(rules.legal(layer))
        after = rules.outcomes(layer[rows], actions)
        candidates = after.states[(after.chances > 0) & ~after.finished]
    return np.concatenate(layers)


@lru_cache(maxsize=64)
def tabular(env: Environment) -> TabularEnv | None:
    """The tables of `env`, if its positions can be listed and are few enough."""
    if isinstance(env, Listable) and env.positions <= MAX_POSITIONS and not env.hidden_information:
        return TabularEnv(env)
    return None
