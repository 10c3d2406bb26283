"""How a policy turns action values into a choice."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from arena.core.arrays import Floats, Ints, Mask, normalised


@dataclass(frozen=True)
class Rule:
    """The defaults are the textbook's: greedy over legal moves, with absent entries worth 0."""

    ties: Literal["random", "first", "last"] = "random"
    softmax: float | None = None
    missing: float | Literal["skip"] = 0.0
    illegal: Literal["mask", "random", "forfeit"] = "mask"
    values_for: Literal["mover", "first"] = "mover"

    def probabilities(self, values: Floats, legal: Mask, seats: Ints) -> Floats:
        """[batch, actions + 1] from `values` [batch, actions], in which NaN is an absent entry."""
        wanted = self.preferences(values, legal if self.illegal == "mask" else np.ones_like(legal), seats)
        kept, refused = wanted * legal, (wanted * ~legal).sum(axis=1, keepdims=True)
        if self.illegal == "random":
            return np.hstack([kept + refused * normalised(legal), 0 * refused])
        return np.hstack([kept, refused])

    def preferences(self, values: Floats, candidates: Mask, seats: Ints) -> Floats:
        """The chance [batch, actions] of wanting each of the `candidates`, legal or not."""
        absent = np.isnan(values)
        if self.missing == "skip":
            known = candidates & ~absent
            candidates = np.where(known.any(axis=1, keepdims=True), known, candidates)
        scores = np.where(absent, 0.0 if self.missing == "skip" else self.missing, values).astype(np.float64)
        if self.values_for == "first":
            scores *= np.where(seats == 0, 1, -1)[:, None]
        scores = np.where(candidates, scores, -np.inf)
        highest = scores.max(axis=1, keepdims=True)
        top = candidates & (scores == highest)
        if self.softmax is not None:
            with np.errstate(invalid="ignore", over="ignore"):  # where the highest is infinite
                return normalised(np.where(top, 1, np.nan_to_num(np.exp((scores - highest) / self.softmax))))
        if self.ties == "random":
            return normalised(top)
        chosen = top.argmax(axis=1) if self.ties == "first" else -1 - top[:, ::-1].argmax(axis=1)
        sure: Floats = np.eye(values.shape[1])[chosen]
        return sure
