"""What a result is worth in an environment: a score, or a return."""

from abc import ABC, abstractmethod

import numpy as np

from arena.core.arrays import Floats
from arena.envs.base import Environment
from arena.play.results import ExactResult, MatchResult
from arena.stats.estimates import Bounds, Moments


class Utility(ABC):
    """The worth of games to one seat.

    Attributes:
        name: "score" or "return", for wording it.
        limits: The least and the most that a game can be worth, if that is known.
        head_to_head: Whether two policies can be told apart by playing each other.
    """

    name: str
    limits: Bounds | None

    def __init__(self, env: Environment) -> None:
        self._env = env
        self.head_to_head = env.seats > 1 and not env.cooperative

    @abstractmethod
    def of_games(self, returns: Floats, seat: int) -> Floats:
        """The worth [games] of games with these `returns` [games, seats]."""

    @abstractmethod
    def of_match(self, result: MatchResult, seat: int) -> Moments:
        """The worth of a match's games, from its counts."""

    @abstractmethod
    def expected(self, exact: ExactResult, seat: int) -> float | None:
        """The exact expected worth, if it is known."""

    def of_forfeit(self, seat: int) -> float:
        """The worth to `seat` of a game that it forfeits."""
        return float(self.of_games(self._env.forfeit_rewards[[seat]], seat)[0])

    def bounds(self, result: MatchResult, seat: int) -> Bounds:
        """What to allow of one more game of a match."""
        return self.limits or self.of_match(result, seat).likely_bounds()


class Score(Utility):
    """A win is worth 1, a draw a half and a loss 0."""

    name = "score"
    limits = Bounds(0.0, 1.0)

    def of_games(self, returns: Floats, seat: int) -> Floats:
        scores: Floats = (1 + np.sign(returns[:, seat] - returns[:, 1 - seat])) / 2
        return scores

    def of_match(self, result: MatchResult, seat: int) -> Moments:
        wins = result.seats[seat].wins
        return Moments(result.games, wins + result.draws / 2, wins + result.draws / 4, 0.0, 1.0)

    def expected(self, exact: ExactResult, seat: int) -> float | None:
        shares = exact.shares(seat)
        return None if shares is None else shares[0] + shares[1] / 2


class Return(Utility):
    """A game is worth the rewards that the seat earned in it."""

    name = "return"
    limits = None

    def of_games(self, returns: Floats, seat: int) -> Floats:
        return returns[:, seat]

    def of_match(self, result: MatchResult, seat: int) -> Moments:
        return result.seats[seat].returns

    def expected(self, exact: ExactResult, seat: int) -> float | None:
        return exact.seats[seat].mean_return


def utility_of(env: Environment) -> Utility:
    """A score where one seat wins and the other loses, and a return everywhere else."""
    if env.seats > 1 and env.won_or_lost and not env.cooperative:
        return Score(env)
    return Return(env)
