"""What the engine asks of a policy."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from arena.core.arrays import Floats, Ints, Mask
from arena.core.draws import draw_evenly
from arena.core.luck import Luck, pick, thresholds
from arena.envs.base import States


class Policy(ABC):
    """Gives probabilities, from which its moves are drawn, so sampled and exact figures judge the same thing."""

    positional = (
        True  # whether the probabilities depend on the position alone, as exact figures require
    )
    batch_games = 128_000
    interleaved = False  # whether its play in one game may depend on the earlier games of its batch
    strikes = 0  # costly faults, of which too many disqualify it
    causes: Mapping[int, str] = {}  # why it forfeited, by the game's number

    def seated(self) -> "Policy":
        """What plays one seat through one batch of games."""
        return self

    def abandon(self) -> None:  # noqa: B027
        """Give up any wait for a move, on whichever thread."""

    @abstractmethod
    def probabilities(self, states: States, luck: Luck | None = None) -> Floats:
        """[batch, actions + 1], zero for illegal actions; the last column is a forfeit.

        `luck` holds each game's number and stream. Only a positional policy is ever asked without it.
        """

    def moves(self, states: States, luck: Luck) -> Ints:
        """An action or `no_move` [batch], drawn by those probabilities."""
        if (support := self.support(states, luck)) is not None:
            return draw_evenly(support, luck)
        return pick(thresholds(self.probabilities(states, luck)), luck.for_choice())

    def support(self, states: States, luck: Luck | None = None) -> Mask | None:
        """If it always chooses evenly among some actions, those [batch, actions]. Drawing from that is faster."""
        return None

    def values(self, states: States) -> Floats | None:
        """Its value for each action [batch, actions], NaN where it has none, if it is a policy with values."""
        return None
