"""A head-to-head match as pairs of games: the same opening, with the seats swapped."""

from dataclasses import dataclass

import numpy as np

from arena.core.arrays import Ints
from arena.core.progress import Progress
from arena.envs.registry import make
from arena.play.games import winners
from arena.play.sampler import MatchSampler, Span
from arena.stats.sprt import Sprt
from arena.store import blocks, tournaments
from arena.store.database import Database
from arena.store.tournaments import Tournament
from arena.tournament.runner import finish
from arena.workers.executor import Executor

FIRST_ROUND = 50


@dataclass(frozen=True)
class Decision:
    """`counts` has the pairs in which the first policy scored 0, 0.5, 1, 1.5 and 2, up to where the test stopped."""

    counts: list[int]
    llr: float
    accepted: str | None


def never_varies(sampler: MatchSampler, openings: int = 1) -> bool:
    """Whether the field's two policies play the same again, in an unstored trial of 32 games from each seat."""
    for lineup in ((0, 1), (1, 0)):
        one, other = (
            sampler.play([Span("0" * 32, lineup, start, start + 32)])
            for start in (0, 32 * openings)
        )
        if one.actions() != other.actions():
            return False
    return True


def pair_points(db: Database, tournament: Tournament) -> Ints:
    """Half points from 0 to 4 in each pair, for the policy that moves first in the first match."""
    with db.read() as connection:
        matches = tournaments.schedule_of(connection, tournament)
    pages = (
        blocks.read(db, match["series"], 0, tournament.games, make(tournament.env).no_move)
        for match in (matches[0], matches[-1])
    )
    first, second = (np.concatenate([winners(games.returns) for _, games in own]) for own in pages)
    points: Ints = 2 - first + second
    return points


def sequential(
    db: Database,
    tournament: Tournament,
    test: Sprt,
    cap: int,
    executor: Executor,
    progress: Progress,
) -> Decision:
    """Lengthen the tournament by half, round after round, until the test decides or `cap` pairs are in."""
    checked = 0
    while True:
        finish(db, tournament, executor, progress)
        points = pair_points(db, tournament)
        while checked < len(points):
            checked = min(len(points), checked + 1 + checked // 100)
            counts = np.bincount(points[:checked], minlength=5).tolist()
            llr, (low, high) = test.llr(counts), test.bounds
            if not low < llr < high or checked == cap:
                return Decision(counts, llr, "H0" if llr <= low else "H1" if llr >= high else None)
        with db.write() as connection:
            tournament = tournaments.lengthen(
                connection, tournament, min(cap, tournament.games * 3 // 2)
            )
