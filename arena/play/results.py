"""What is kept of a match, for each seat: the counts of its games, and its exact expectations."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, Self

from arena.stats.estimates import Moments

ILLEGAL_MOVE = "illegal move: its top choice was not legal"
"""The cause of a forfeit by a policy that gives no other."""


ENDED_THE_MATCH = ", which ended the match"
"""How the cause ends when a code entrant has wasted so much time that no later game is played."""


NEVER_PLAYED = ("disqualified", "load")
"""The kinds of forfeit with which arena 0.1.0 stored games that it had not played."""


def fault_kind(cause: str) -> str:
    """A forfeit's cause is its kind, a colon and the details."""
    return cause.partition(":")[0]


class SeatResult(NamedTuple):
    """One seat's games. `forfeits` counts those that it lost by its own fault, by kind."""

    wins: int = 0
    returns: Moments = Moments()
    forfeits: Mapping[str, int] = {}

    def joined(self, other: "SeatResult") -> "SeatResult":
        forfeits = Counter(self.forfeits) + Counter(other.forfeits)
        return SeatResult(
            self.wins + other.wins, self.returns.joined(other.returns), dict(forfeits)
        )


class MatchResult(NamedTuple):
    """The counts of a match. A solo task has `successes` in place of wins and draws.

    If it `ended_early`, it never gets more games.
    """

    seats: tuple[SeatResult, ...]
    games: int = 0
    draws: int = 0
    truncated: int = 0
    successes: int = 0
    distinct_games: int = 0
    steps: Moments = Moments()
    ended_early: bool = False

    @classmethod
    def unplayed(cls, seats: int) -> Self:
        return cls((SeatResult(),) * seats)

    @property
    def forfeits(self) -> int:
        return sum(games for seat in self.seats for games in seat.forfeits.values())

    @property
    def has_unplayed_games(self) -> bool:
        return any(kind in NEVER_PLAYED for seat in self.seats for kind in seat.forfeits)

    def shares(self, seat: int) -> tuple[float, float, float]:
        """The shares of games that one of two seats won, drew and lost."""
        won = self.seats[seat].wins
        lost = self.seats[1 - seat].wins
        return won / self.games, self.draws / self.games, lost / self.games


class ExactSeat(NamedTuple):
    """One seat's chance of winning and expected return. None is not known."""

    win: float | None
    mean_return: float | None


class ExactResult(NamedTuple):
    """A lineup's expectations, computed from the rules. The last four are those of a solo task."""

    seats: tuple[ExactSeat, ...]
    draw: float | None = None
    steps: float | None = None
    success: float | None = None
    optimal_return: float | None = None
    perfect_steps: float | None = None

    def shares(self, seat: int) -> tuple[float, float, float] | None:
        """The chances that one of two seats wins, draws and loses, if they are known."""
        won = self.seats[seat].win
        lost = self.seats[-1 - seat].win
        if won is None or self.draw is None or lost is None:
            return None
        return won, self.draw, lost

    @property
    def regret(self) -> float | None:
        """How far a solo policy falls short of the best possible return."""
        earned = self.seats[0].mean_return
        if self.optimal_return is None or earned is None:
            return None
        return max(0.0, round(self.optimal_return - earned, 9))
