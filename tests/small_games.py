"""Small environments as a user would write them, and plain walks that give independent answers."""

import random
from functools import cache

import numpy as np

from arena.environments import Environment, Listable, Outcomes, Step


class Nim(Listable):
    """Take one to three stones; the last one wins. A position is twice the stones plus the seat."""

    name = "nim"
    version = 1
    seats = 2
    actions = 3

    def __init__(self, stones: int = 10) -> None:
        self.settings = {"stones": stones}
        self.step_limit = stones
        self.positions = self.numbered_states = 2 * stones + 2

    def starts(self):
        return np.array([2 * self.settings["stones"]]), np.ones(1)

    def seat(self, states):
        return states % 2

    def legal(self, states):
        return np.arange(3) < states[:, None] // 2

    def observe(self, states):
        return states[:, None]

    def outcomes(self, states, actions):
        after = (states - 2 * (actions + 1) ^ 1)[:, None]
        over = after < 2
        wins = np.where(self.seat(states)[:, None] == np.arange(2), 1.0, -1.0)
        return Outcomes(after, np.ones(after.shape), over[..., None] * wins[:, None], over)


class Harvest(Environment):
    """Six turns, in each of which the mover takes 1 or 5 points. A position counts the turns."""

    name = "harvest"
    version = 1
    seats = 2
    actions = 2
    step_limit = 6

    def start(self, luck):
        return np.zeros(len(luck.numbers), int)

    def seat(self, states):
        return states % 2

    def legal(self, states):
        return np.ones((len(states), self.actions), bool)

    def observe(self, states):
        return states[:, None]

    def step(self, states, actions, luck):
        rewards = np.eye(2)[self.seat(states)] * (1 + 4 * actions[:, None])
        return Step(states + 1, rewards, states + 1 == self.step_limit)


class Graph(Listable):
    """A game written out in full.

    `moves[position]` is its seat and, for each legal action, a list of outcomes: a chance, the
    next position or None at the end, and the rewards.
    """

    name = "graph"
    version = 1
    actions = 3

    def __init__(self, moves, starts=((0, 1.0),), seats=2, step_limit=10, **declared):
        self.moves = moves
        self.first_positions = starts
        self.seats = seats
        self.step_limit = step_limit
        self.positions = len(moves)
        vars(self).update(declared)

    def starts(self):
        positions, chances = zip(*self.first_positions, strict=True)
        return np.array(positions), np.array(chances)

    def seat(self, states):
        return np.array([self.moves[state][0] for state in states], int)

    def legal(self, states):
        return np.array([[a in self.moves[state][1] for a in range(3)] for state in states])

    def observe(self, states):
        return states[:, None]

    def outcomes(self, states, actions):
        width = max(len(listed) for _, own in self.moves for listed in own.values())
        shape = (len(states), width)
        after = np.zeros(shape, int)
        chances = np.zeros(shape)
        rewards = np.full((*shape, self.seats), 99.0)  # padding, which must not count
        finished = np.zeros(shape, bool)
        for row, (state, action) in enumerate(zip(states, actions, strict=True)):
            for column, (chance, target, paid) in enumerate(self.moves[state][1][action]):
                after[row, column] = target or 0
                chances[row, column] = chance
                rewards[row, column] = paid
                finished[row, column] = target is None
        return Outcomes(after, chances, rewards, finished)


def to(target, *rewards):
    """The outcomes of a move that has no chance in it."""
    return [(1.0, target, rewards or (0, 0))]


def random_graph(seed, kind, midway, cycles=False):
    """A game with chance, of the `kind` solo, zero-sum, general or cooperative."""
    rng = random.Random(seed)
    seats = 1 if kind == "solo" else 2
    size = 7

    def outcome(position, chance):
        onward = list(range(0 if cycles else position + 1, size))
        target = rng.choice([None, *onward, *onward])
        first = rng.randint(-4, 4)
        second = {"zero-sum": -first, "cooperative": first}.get(kind, rng.randint(-4, 4))
        paid = (first, second) if midway or target is None else (0, 0)
        return chance, target, paid[:seats]

    def options(position):
        splits = {a: rng.choice([[1.0], [0.25, 0.75]]) for a in rng.sample(range(3), 2)}
        return {a: [outcome(position, chance) for chance in own] for a, own in splits.items()}

    moves = [(position % 3 % seats, options(position)) for position in range(size)]
    starts = ((0, 0.25), (1, 0.5), (0, 0.25), (size - 1, 0.0))
    return Graph(moves, starts, seats, step_limit=4 if cycles else size, won_or_lost=False)


FORFEIT = 3


def random_player(env, seed, forfeits=False):
    """For each position of a `Graph`, the chance of each choice."""
    rng = random.Random(seed)
    player = []
    for _, options in env.moves:
        weights = {action: rng.choice([0, 1, 3]) for action in options}
        weights[rng.choice(list(options))] += 1
        weights[FORFEIT] = rng.choice([0, 1]) if forfeits else 0
        total = sum(weights.values())
        player.append({choice: weight / total for choice, weight in weights.items() if weight})
    return player


def table_of(tables, player):
    return np.array([[player[state].get(c, 0) for c in range(4)] for state in tables.states], float)


def all_games(env, players):
    """Every game of a `Graph`: its chance, returns, ending and the positions that it moved in."""

    def walk(position, chance, earned, path):
        if position is None or len(path) == env.step_limit:
            yield chance, earned, "finished" if position is None else "truncated", path
            return
        seat, options = env.moves[position]
        longer = [*path, position]
        for choice, share in players[seat][position].items():
            if choice == FORFEIT:
                kept = earned if env.seats == 1 else 0
                yield chance * share, kept + env.forfeit_rewards[seat], "forfeit", longer
                continue
            for luck, target, paid in options[choice]:
                yield from walk(target, chance * share * luck, earned + paid, longer)

    for position, chance in env.first_positions:
        yield from walk(position, chance, np.zeros(env.seats), [])


def best_play(env, gain, choose):
    """What a `Graph` is worth from the start, and a function for what each action is worth.

    `gain` turns a move's rewards into a number. `choose` has `max`, `min` or a player by seat.
    """

    def action_value(position, action, left=env.step_limit):
        seat, options = env.moves[position]
        if action == FORFEIT:
            return gain(env.forfeit_rewards[seat])
        return sum(luck * (gain(paid) + value(to, left - 1)) for luck, to, paid in options[action])

    @cache
    def value(position, left):
        if position is None or left == 0:
            return 0
        seat, options = env.moves[position]
        if callable(choose[seat]):
            return choose[seat](action_value(position, action, left) for action in options)
        shares = choose[seat][position].items()
        return sum(share * action_value(position, choice, left) for choice, share in shares)

    start = sum(chance * value(first, env.step_limit) for first, chance in env.first_positions)
    return start, action_value
