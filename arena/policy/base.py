"""What the engine asks of a policy."""

from abc import ABC, abstractmethod

from arena.core.arrays import Floats, Mask
from arena.core.luck import Luck
from arena.envs.base import States


class Policy(ABC):
    """Gives probabilities. The engine draws the move, so sampled and exact figures judge the same thing."""

    positional = True  # whether the probabilities depend on the position alone, as exact figures require
    batch_games = 128_000

    @abstractmethod
    def probabilities(self, states: States, luck: Luck | None = None) -> Floats:
        """[batch, actions + 1], zero for illegal actions; the last column is a forfeit.

        `luck` holds each game's number and stream. Only a positional policy is ever asked without it.
        """

    def support(self, states: States, luck: Luck | None = None) -> Mask | None:
        """If it always chooses evenly among some actions, those [batch, actions]. The engine draws from that faster."""
        return None

    def values(self, states: States) -> Floats | None:
        """Its value for each action [batch, actions], NaN where it has none, if it is a policy with values."""
        return None
