"""Each entrant's record in each seat."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from arena.core.table import Record, Table
from arena.envs.base import SEATS
from arena.reports.matches import OUTCOMES

_SHARES = [f"{seat}_{result}" for seat in SEATS for result in ("win", "draw", "loss")]
FIELDS = ("rank", "policy", "version", *_SHARES, "score")


def standings(matrix: Iterable[Record]) -> Table:
    """Shares of games, best first. Self-play is left out unless there is nothing else.

    The score counts a draw as half a win, and weighs the two seats equally. A policy that had only one seat has no
    comparable score, and comes last.
    """
    matches = [match for match in matrix if match["games"]]
    rivals = [match for match in matches if _entrant(match, "first") != _entrant(match, "second")]
    shares: dict[tuple[str, int], tuple[list[list[float]], list[list[float]]]] = defaultdict(lambda: ([], []))
    for match in rivals or matches:
        outcomes = [match[outcome] / match["games"] for outcome in OUTCOMES]
        shares[_entrant(match, "first")][0].append(outcomes)
        shares[_entrant(match, "second")][1].append(outcomes[::-1])
    rows: list[list[Any]] = []
    for (policy, version), seats in shares.items():
        means: list[Any] = [np.mean(seat, axis=0).tolist() if seat else [None] * 3 for seat in seats]
        score = sum(win + draw / 2 for win, draw, _ in means) / 2 if all(seats) else None
        rows.append([policy, version, *means[0], *means[1], score])
    rows.sort(key=lambda row: 1 if row[-1] is None else -row[-1])
    scores = [row[-1] for row in rows]
    return Table(FIELDS, [[None if row[-1] is None else scores.index(row[-1]) + 1, *row] for row in rows])


def _entrant(match: Record, seat: str) -> tuple[str, int]:
    return match[seat], match[f"{seat}_version"]
