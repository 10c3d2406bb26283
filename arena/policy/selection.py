"""How a policy turns action values into a choice."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from arena.core.arrays import Floats, Ints, Mask, normalised


@dataclass(frozen=True)
class ActionSelection:
    """A rule for choosing by action values. By default it is greedy over the legal moves.

    Attributes:
        ties: Which of equal best actions it takes.
        softmax: The temperature at which it samples, or `None` to be greedy.
        missing: The value of an absent entry, or "skip" to pass over it if there is any other.
        illegal: Whether illegal actions are masked, or else what comes of choosing one.
        values_for: Whose values they are. If the first seat's, the second seat minimises.
    """

    ties: Literal["random", "first", "last"] = "random"
    softmax: float | None = None
    missing: float | Literal["skip"] = 0.0
    illegal: Literal["mask", "random", "forfeit"] = "mask"
    values_for: Literal["mover", "first"] = "mover"

    def probabilities(
        self, values: Floats, legal: Mask, seats: Ints, mask_absent: bool = False
    ) -> Floats:
        """The chance [batch, actions + 1] of each action, and last of a forfeit.

        Args:
            values: The action values [batch, actions], with NaN for an absent entry.
            legal: The legal actions [batch, actions].
            seats: The mover [batch].
            mask_absent: Whether an illegal action that has no entry is never chosen.
        """
        if self.illegal == "mask":
            candidates = legal
        elif mask_absent:
            candidates = legal | ~np.isnan(values)
        else:
            candidates = np.ones_like(legal)
        wanted = self.preferences(values, candidates, seats)
        legal_chances = wanted * legal
        illegal_chance = (wanted * ~legal).sum(axis=1, keepdims=True)
        if self.illegal == "random":
            chances = legal_chances + illegal_chance * normalised(legal)
            return np.hstack([chances, np.zeros_like(illegal_chance)])
        return np.hstack([legal_chances, illegal_chance])

    def preferences(self, values: Floats, candidates: Mask, seats: Ints) -> Floats:
        """The chance [batch, actions] of wanting each of the `candidates`, legal or not."""
        if self.softmax is None:
            return normalised(self.greedy(values, candidates, seats))
        scores, highest = self._scores(values, candidates, seats)
        with np.errstate(invalid="ignore", over="ignore"):  # where the highest is infinite
            weights = np.exp((scores - scores.max(axis=0)) / self.softmax)
            weights = np.where(highest, 1, np.nan_to_num(weights))
            return normalised(weights.T)

    def greedy(self, values: Floats, candidates: Mask, seats: Ints) -> Mask:
        """The candidates [batch, actions] that it chooses among evenly."""
        _, highest = self._scores(values, candidates, seats)
        if self.ties != "random":
            in_order = highest if self.ties == "first" else highest[::-1]
            found = np.zeros(len(values), bool)
            for chosen in in_order:  # one action's row, which is changed in place
                chosen &= ~found
                found |= chosen
        return highest.T

    def _scores(self, values: Floats, candidates: Mask, seats: Ints) -> tuple[Floats, Mask]:
        """Each candidate's score, and which are highest.

        Both are [actions, batch], which numpy reduces fastest.
        """
        scores = values.T.astype(np.float64, order="C")
        candidates = np.ascontiguousarray(candidates.T)
        absent = np.isnan(scores)
        if absent.any():
            if self.missing == "skip":
                known = candidates & ~absent
                candidates = np.where(known.any(axis=0), known, candidates)
                scores[absent] = 0.0
            else:
                scores[absent] = self.missing
        if self.values_for == "first":
            scores *= np.where(seats == 0, 1, -1)
        scores[~candidates] = -np.inf
        return scores, candidates & (scores == scores.max(axis=0))
