"""How a policy turns action values into a choice."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from arena.core.arrays import Floats, Ints, Mask, normalised


@dataclass(frozen=True)
class ActionSelection:
    """The defaults are the textbook's: greedy over legal moves, with absent entries worth 0."""

    ties: Literal["random", "first", "last"] = "random"
    softmax: float | None = None
    missing: float | Literal["skip"] = 0.0
    illegal: Literal["mask", "random", "forfeit"] = "mask"
    values_for: Literal["mover", "first"] = "mover"

    def probabilities(self, values: Floats, legal: Mask, seats: Ints) -> Floats:
        """[batch, actions + 1] from `values` [batch, actions], in which NaN is an absent entry."""
        wanted = self.preferences(
            values, legal if self.illegal == "mask" else np.ones_like(legal), seats
        )
        kept, refused = wanted * legal, (wanted * ~legal).sum(axis=1, keepdims=True)
        if self.illegal == "random":
            return np.hstack([kept + refused * normalised(legal), 0 * refused])
        return np.hstack([kept, refused])

    def preferences(self, values: Floats, candidates: Mask, seats: Ints) -> Floats:
        """The chance [batch, actions] of wanting each of the `candidates`, legal or not."""
        if self.softmax is None:
            return normalised(self.greedy(values, candidates, seats))
        scores, top = self._scores(values, candidates, seats)
        with np.errstate(invalid="ignore", over="ignore"):  # where the highest is infinite
            return normalised(
                np.where(
                    top, 1, np.nan_to_num(np.exp((scores - scores.max(axis=0)) / self.softmax))
                ).T
            )

    def greedy(self, values: Floats, candidates: Mask, seats: Ints) -> Mask:
        """The candidates [batch, actions] that it chooses among evenly."""
        _, top = self._scores(values, candidates, seats)
        if self.ties != "random":
            found = np.zeros(top.shape[1], bool)
            for row in top if self.ties == "first" else top[::-1]:
                row &= ~found
                found |= row
        return top.T

    def _scores(self, values: Floats, candidates: Mask, seats: Ints) -> tuple[Floats, Mask]:
        """Each candidate's score, and which are highest. Both are [actions, batch], which numpy reduces fastest."""
        scores, candidates = (
            values.T.astype(np.float64, order="C"),
            np.ascontiguousarray(candidates.T),
        )
        if (absent := np.isnan(scores)).any():
            if self.missing == "skip":
                known = candidates & ~absent
                candidates = np.where(known.any(axis=0), known, candidates)
            scores[absent] = 0.0 if self.missing == "skip" else self.missing
        if self.values_for == "first":
            scores *= np.where(seats == 0, 1, -1)
        scores[~candidates] = -np.inf
        return scores, candidates & (scores == scores.max(axis=0))
