"""What every environment offers. Nothing above this package asks which environment it has."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from arena.core.arrays import Array, Floats, Ints, Mask
from arena.core.errors import require
from arena.core.luck import Luck, pick, thresholds

SEATS = ("first", "second")

States = Array
"""A batch of positions along the first axis, in whatever form suits the environment."""


def split_moves(moves: str | Iterable[object]) -> list[str]:
    return moves.replace(",", " ").split() if isinstance(moves, str) else list(map(str, moves))


def written(settings: Mapping[str, Any]) -> list[str]:
    return [f"{key}={value}" for key, value in settings.items()]


class Ending(IntEnum):
    """Why a game ended. `False` and `True` stand for the first two."""

    RUNNING = 0
    FINISHED = 1
    FORFEIT = 2
    TRUNCATED = 3


class Step(NamedTuple):
    """What one move did: `rewards` [batch, seats], or `None` if nobody scored, and `endings` [batch]."""

    states: States
    rewards: Floats | None
    endings: Array


class Outcomes(NamedTuple):
    """All that a move may do: `chances` and `finished` [batch, outcomes], `rewards` [batch, outcomes, seats]."""

    states: States
    chances: Floats
    rewards: Floats
    finished: Mask


class Atlas(NamedTuple):
    """A task whose numbered states are the cells of a map: a letter for each cell, and an arrow for each action."""

    shape: tuple[int, int]
    tiles: str
    arrows: str


class Environment(ABC):
    """A set of rules, applied to a batch of positions at a time."""

    name: str
    version: int  # raised whenever a change to the rules could change a game
    seats: int
    actions: int
    step_limit: int
    settings: Mapping[str, Any] = {}
    usage = ""  # its settings, for `arena envs`
    seat_labels: tuple[str, ...] = SEATS
    action_noun = "action"
    numbered_states = 0  # if an observation is just a state's number, how many there are
    discount = 1.0  # what trainers use unless told otherwise
    episodes = 50_000  # and how long they train a table
    worst_reward = -1.0  # no step of a solo task pays less
    vectorised = True  # whether a step is done by numpy, and not game by game in Python
    variants: tuple[
        str, ...
    ] = ()  # other settings with the same positions, for an explorer to offer
    round_cells = False  # how a plot draws its diagram
    has_chance = False
    hidden_information = False  # if so, no figure may assume that a player sees the whole position
    won_or_lost = True  # whether a two-seat game is told by who won, and not by how much
    keyed = True  # whether it has `key`
    batch_games = 64_000
    idle_steps = 0  # how many steps a game that has ended may stay in the batch, making no move

    @property
    def spec(self) -> str:
        """The name and settings, as `--env` takes them."""
        settings = ",".join(written(self.settings))
        return f"{self.name}:{settings}" if settings else self.name

    @property
    def space(self) -> str:
        """Equal for environments with the same states and actions, which can play each other's policies."""
        return self.spec

    @property
    def no_move(self) -> int:
        """The id after the last action. Choosing it while the game is on forfeits the game."""
        return self.actions

    @property
    def forfeit_rewards(self) -> Floats:
        """Rewards [forfeiting seat, seats]. In a solo task, giving up is worse than any way of playing on."""
        return (
            1 - 2 * np.eye(2)
            if self.seats == 2
            else np.full((1, 1), self.worst_reward * self.step_limit)
        )

    @abstractmethod
    def start(self, luck: Luck) -> States:
        """The first position of each game."""

    def seat(self, states: States) -> Ints:
        """Whose turn it is [batch]."""
        return np.zeros(len(states), np.intp)

    @abstractmethod
    def legal(self, states: States) -> Mask:
        """The actions that may be taken [batch, actions]."""

    @abstractmethod
    def observe(self, states: States) -> Array:
        """What the mover sees [batch, features]."""

    @abstractmethod
    def step(self, states: States, actions: Ints, luck: Luck) -> Step:
        """Take one legal action [batch] in each position, leaving `states` as they are."""

    def key(self, states: States) -> Ints:
        """One int64 [batch] that identifies each position."""
        return states.astype(np.int64)

    def naive(self, states: States) -> Array:
        """Weights [batch, actions] of the `naive` baseline's moves."""
        return self.legal(states)

    def succeeded(self, finished: Mask, returns: Floats) -> Mask:
        """Which games of a solo task reached their goal, given whether each came to an end of itself."""
        return finished

    def atlas(self) -> Atlas | None:
        return None

    def picture(self, states: States) -> list[str]:
        """The first of `states`, as lines of text."""
        if (atlas := self.atlas()) is None:
            return [" ".join(f"{number:.4g}" for number in self.observe(states)[0])]
        tiles = np.where(np.arange(len(atlas.tiles)) == states[0], "@", list(atlas.tiles))
        return [" ".join(row) for row in tiles.reshape(atlas.shape)]

    def diagram(self, states: States) -> list[list[str | int]]:
        """The first of `states` as a grid, in which a number stands where that action's figures belong."""
        return [[*np.flatnonzero(self.legal(states)[0]).tolist()]]

    def position(self, text: str) -> States:
        """The position, as a batch of one, after the moves that `text` lists."""
        luck = Luck.plain(1)
        states = self.start(luck)
        for step, label in enumerate(split_moves(text)):
            action = self.action(label)
            require(
                self.legal(states)[0, action],
                f"Move {step + 1}, {self.action_noun} {label}, is not legal there.",
            )
            states, _, ended = self.step(states, np.array([action]), luck.at(step))
            require(
                not ended[0],
                f"The game is over after move {step + 1}. Give a position with a move to make.",
            )
        return states

    @property
    def labels(self) -> list[str]:
        """Each action as a person types and reads it."""
        return [str(action) for action in range(self.actions)]

    def action(self, label: str) -> int:
        """The id of the action that a person calls `label`. The start of a word will do."""
        wanted = label.strip().lower()
        meant = [
            full
            for full in self.labels
            if full == wanted or (wanted.isalpha() and full.startswith(wanted))
        ]
        require(
            len(meant) == 1,
            f"{self.name} has no {self.action_noun} {label!r}. Use one of {', '.join(self.labels)}.",
        )
        return self.labels.index(meant[0])

    def advance(self, states: States, choices: Ints, luck: Luck) -> Step:
        """`step`, for choices that may be `no_move`."""
        if choices.max() < self.no_move:
            return self.step(states, choices, luck)
        moving = np.flatnonzero(choices != self.no_move)
        after, rewards = states.copy(), self.forfeit_rewards[self.seat(states)]
        endings = np.full(len(states), Ending.FORFEIT)
        if len(moving):
            after[moving], earned, endings[moving] = self.step(
                states[moving], choices[moving], luck.take(moving)
            )
            rewards[moving] = 0 if earned is None else earned
        return Step(after, rewards, endings)

    def settle(self, states: States, ended: Array) -> tuple[Floats, Ints]:
        """For games that stop here: rewards [batch, seats] that `advance` has held back, and each one's `Ending`."""
        return np.zeros((len(states), self.seats)), np.where(ended, ended, Ending.TRUNCATED).astype(
            np.int8
        )


class Listable(Environment):
    """An environment that lists what an action may lead to. Sampling and exact figures both follow from that list."""

    positions: int  # an upper bound on their number, which decides whether to compile

    @abstractmethod
    def starts(self) -> tuple[States, Floats]:
        """The possible first positions, and the chance of each."""

    @abstractmethod
    def outcomes(self, states: States, actions: Ints) -> Outcomes:
        """What each legal action [batch] may lead to. Pad with outcomes of chance zero."""

    def start(self, luck: Luck) -> States:
        states, chances = self.starts()
        if len(states) == 1:
            return states.repeat(len(luck.numbers), axis=0)
        return states[
            np.searchsorted(thresholds(chances[None])[0], luck.for_chance(), side="right")
        ]

    def step(self, states: States, actions: Ints, luck: Luck) -> Step:
        after, chances, rewards, finished = self.outcomes(states, actions)
        if chances.shape[1] == 1:
            return Step(after[:, 0], rewards[:, 0], finished[:, 0])
        drawn = np.arange(len(states)), pick(thresholds(chances), luck.for_chance())
        return Step(after[drawn], rewards[drawn], finished[drawn])
