"""Each entrant's record in each seat."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any

import numpy as np

from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS
from arena.reports.matches import outcome_shares

_SHARES = [f"{seat}_{result}" for seat in SEATS for result in ("win", "draw", "loss")]
FIELDS = ("rank", "policy", "version", *_SHARES, "score")


def standings(matrix: Iterable[Record], exact: bool = False) -> ResultTable:
    """Shares of games, best first. Self-play is left out unless there is nothing else.

    The score counts a draw as half a win, and weighs the seats that a policy had equally. If some had only one, the
    scores do not compare, and nobody has a rank.
    """
    matches = [match for match in matrix if match["games"]]
    rivals = [match for match in matches if _entrant(match, "first") != _entrant(match, "second")]
    shares: dict[tuple[str, int], tuple[list[list[float]], list[list[float]]]] = defaultdict(
        lambda: ([], [])
    )
    for match in rivals or matches:
        outcomes = outcome_shares(match, exact)
        shares[_entrant(match, "first")][0].append(outcomes)
        shares[_entrant(match, "second")][1].append(outcomes[::-1])
    rows: list[list[Any]] = []
    for (policy, version), seats in shares.items():
        means: list[Any] = [
            np.mean(seat, axis=0).tolist() if seat else [None] * 3 for seat in seats
        ]
        score = fmean(win + draw / 2 for win, draw, _ in means if win is not None)
        rows.append([policy, version, *means[0], *means[1], score])
    rows.sort(key=lambda row: -row[-1])
    scores, ranked = [row[-1] for row in rows], all(map(all, shares.values()))
    return ResultTable(
        FIELDS,
        [[scores.index(row[-1]) + 1 if ranked else None, *row] for row in rows],
        {"ranked": ranked},
    )


def _entrant(match: Record, seat: str) -> tuple[str, int]:
    return match[seat], match[f"{seat}_version"]
