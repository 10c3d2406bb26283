"""`check_environment` names each broken promise, and lets sound environments pass."""

import re

import numpy as np
import pytest

from arena import ArenaError
from arena.environments import Listable, Outcomes, check_environment

from small_games import Graph, Harvest, Nim, random_graph, to


def variant(env, **attributes):
    """`env` with other attributes. A function replaces a method."""
    vars(env).update(attributes)
    return env


def altered(env, method, **changes):
    """`env`, with each of `changes` applied to that field of what `method` returns."""
    original = getattr(env, method)

    def changed(*arguments):
        result = original(*arguments)
        fields = {name: change(getattr(result, name)) for name, change in changes.items()}
        return result._replace(**fields)

    return variant(env, **{method: changed})


def lacking(name):
    env = Nim()
    delattr(env, name)
    return env


def drawing(draw):
    """A game whose rewards are scaled by `draw(luck)` [batch]."""

    def step(states, actions, luck):
        result = Harvest().step(states, actions, luck)
        return result._replace(rewards=result.rewards * draw(luck)[:, None])

    return variant(Harvest(), step=step)


def merging(second, third, hidden=False):
    """A game that gives one key to two positions."""
    env = Graph([(0, {0: to(1), 1: to(2)}), second, third, END, END], hidden_information=hidden)

    def key(states):
        return np.where(states == 2, 1, states)

    return variant(env, key=key, observe=lambda states: key(states)[:, None])


def rare_twin():
    """Random games all but never reach the position whose key is taken."""
    first = {0: [(1 - 1e-9, 1, (0, 0)), (1e-9, 2, (0, 0))]}
    return variant(Graph([(0, first), END, END]), key=lambda states: states.clip(max=1))


class Scribbler(Harvest):
    """Writes on a part of the position that it does not show."""

    def start(self, luck):
        return np.zeros(len(luck.numbers))

    def seat(self, states):
        return states.astype(int) % 2

    def observe(self, states):
        return states.astype(int)[:, None]

    def step(self, states, actions, luck):
        states += 0.01
        return super().step(states, actions, luck)


class Shared(Harvest):
    """Its positions are objects, which a step changes."""

    def start(self, luck):
        return np.fromiter(([0] for _ in luck.numbers), object)

    def seat(self, states):
        return self.observe(states)[:, 0] % 2

    def observe(self, states):
        return np.array(states.tolist())

    def step(self, states, actions, luck):
        for state in states:
            state[0] += 1
        return states, None, self.observe(states)[:, 0] == 6


class Pennies(Listable):
    """The second seat wins by matching the first's coin. A position is [moves made, coin]."""

    name = "pennies"
    version = 1
    seats = 2
    actions = 2
    step_limit = 2
    positions = 3

    def starts(self):
        return np.zeros((1, 2), int), np.ones(1)

    def seat(self, states):
        return states[:, 0]

    def legal(self, states):
        return np.ones((len(states), 2), bool)

    def observe(self, states):
        return states[:, :1]

    def outcomes(self, states, actions):
        over = states[:, :1] == 1
        rewards = np.where((actions == states[:, 1])[:, None], [-1.0, 1.0], [1.0, -1.0]) * over
        after = np.column_stack([states[:, 0] + 1, actions])
        return Outcomes(after[:, None], np.ones(over.shape), rewards[:, None], over)


END = (1, {0: to(None)})
NOISE = np.random.default_rng(0)
BROKEN = [
    ("must set `step_limit`", lacking("step_limit")),
    ("must set `positions`", lacking("positions")),
    ("`seats` must be 1 or 2", variant(Harvest(), seats=3)),
    ("`step_limit` must be at least 1", variant(Harvest(), step_limit=0)),
    ("its own label", type("Twins", (Harvest,), {"labels": ["a", "a"]})()),
    ("`starts` must give a chance", variant(Nim(), starts=lambda: (np.array([8, 6]), np.ones(2)))),
    ("`start` must give", variant(Harvest(), start=lambda luck: np.zeros(1, int))),
    ("must have a `key`", variant(Nim(), starts=lambda: (np.array([8], object), np.ones(1)))),
    ("`legal` must be a mask", variant(Harvest(), legal=lambda s: np.ones((len(s), 2)))),
    ("must have a legal action", altered(Nim(), "outcomes", finished=np.zeros_like)),
    ("counting from 0", variant(Harvest(), seat=lambda states: states % 2 + 1)),
    ("one seat for each position", variant(Harvest(), seat=lambda states: states[:, None] % 2)),
    ("give each seat a turn", variant(Harvest(), seat=np.zeros_like)),
    ("`observe` must give a row", variant(Harvest(), observe=lambda states: states)),
    ("observations must be finite", variant(Harvest(), observe=lambda s: s[:, None] + np.inf)),
    ("its own position alone", variant(Harvest(), observe=lambda s: s[:, None] + len(s))),
    ("`key` must give one integer", variant(Harvest(), key=lambda states: states / 2)),
    ("one whole number below that", variant(Nim(), numbered_states=20)),
    ("the number that is observed", variant(Nim(), observe=lambda states: 21 - states[:, None])),
    ("`naive` must give", variant(Nim(), naive=lambda states: np.ones((len(states), 3)))),
    ("chances must be [batch, outcomes]", altered(Nim(), "outcomes", chances=np.ravel)),
    ("chances must add up to 1", altered(Nim(), "outcomes", chances=lambda c: c / 2)),
    ("a position for each outcome", altered(Nim(), "outcomes", states=np.ravel)),
    ("[batch, outcomes, seats]", altered(Nim(), "outcomes", rewards=lambda r: r[:, 0])),
    ("of every outcome must be finite", altered(Nim(), "outcomes", rewards=lambda r: r + np.inf)),
    ("`finished` must be a mask", altered(Nim(), "outcomes", finished=lambda f: f.astype(int))),
    ("positions of the shape", altered(Harvest(), "step", states=lambda s: s[:, None])),
    ("rewards must be [batch, seats]", altered(Harvest(), "step", rewards=lambda r: r[:, :1])),
    (": rewards must be finite", altered(Harvest(), "step", rewards=lambda r: r * np.nan)),
    ("endings must be", altered(Harvest(), "step", endings=lambda ended: ended[:, None])),
    ("endings must be", altered(Harvest(), "step", endings=lambda ended: ended * 2)),
    ("as they are", Scribbler()),
    ("as they are", Shared()),
    ("outcomes that it lists", altered(Nim(), "step", rewards=np.negative)),
    ("outcomes that it lists", altered(Nim(), "step", states=lambda states: states ^ 1)),
    ("outcomes that it lists", altered(Nim(), "step", endings=np.ones_like)),
    ("not `luck.for_choice`", drawing(lambda luck: luck.for_choice() % 2)),
    ("must come from `luck`", drawing(lambda luck: NOISE.random(len(luck.numbers)))),
    (
        "other games of its batch",
        drawing(lambda luck: np.random.default_rng(luck.seeds()).random(len(luck.numbers))),
    ),
    ("the same observation", variant(Harvest(), key=lambda states: states % 2)),
    ("the same observation", rare_twin()),
    ("the same legal actions", merging(END, (1, {1: to(None)}))),
    ("the same seat", merging(END, (0, {0: to(None)}))),
    ("the same outcomes", merging(END, (1, {0: to(None, 1, -1)}))),
    ("the same outcomes", merging((1, {0: to(3)}), (1, {0: to(4)}))),
    ("`positions` must be at least", variant(Nim(), positions=10)),
    ("`hidden_information = True`", Pennies()),
    ("`has_chance` must be True", variant(random_graph(1, "solo", True), has_chance=False)),
    ("`worst_reward` must be at most -4", variant(random_graph(1, "solo", True), worst_reward=-1)),
    ("must be [seats, seats]", variant(Harvest(), forfeit_rewards=np.array([-1, 1]))),
    ("that forfeits less", variant(Harvest(), forfeit_rewards=np.array([[-1, 1], [0, 0]]))),
    ("`pays_midway` must be True", variant(Harvest(), pays_midway=False)),
    ("`zero_sum` must be False", variant(Harvest(), zero_sum=True)),
    ("`cooperative` must be False", variant(Harvest(), cooperative=True)),
    ("`won_or_lost` must be", variant(random_graph(1, "cooperative", True), won_or_lost=True)),
]


@pytest.mark.parametrize(("promise", "env"), BROKEN, ids=[promise for promise, _ in BROKEN])
def test_a_broken_promise_is_named(promise, env):
    with pytest.raises(ArenaError, match=re.escape(promise)):
        check_environment(env)


SOUND = {
    "nim": Nim(),
    "unlisted": Harvest(),
    "own chance": drawing(lambda luck: luck.for_chance() % 2),
    "hidden and said so": variant(Pennies(), hidden_information=True),
    "nothing hidden": variant(Pennies(), observe=lambda states: states),
    "keys of what is seen": merging(END, (1, {0: to(None, 1, -1)}), hidden=True),
    "keys that merge what is the same": merging(END, END),
    "the turn is not shown": variant(Harvest(), observe=lambda s: np.zeros((len(s), 1))),
    "cycles": random_graph(1, "general", midway=True, cycles=True),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_environment_passes(name):
    check_environment(SOUND[name])


def test_what_a_player_could_remember_is_not_hidden():
    last = [(0, {0: to(None, 1)}), (0, {0: to(None, 2)})]
    env = Graph([(0, {0: to(1, 0), 1: to(2, 0)}), *last], seats=1)
    check_environment(variant(env, observe=lambda states: states[:, None].clip(max=1)))
