"""Matches whose results a test chooses, so that it knows the truth that they are samples of."""

from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest

from arena.evaluation.ratings import rate
from arena.play.results import MatchResult, SeatResult
from arena.policy.baselines import baseline
from arena.stats.estimates import Moments
from arena.store import blocks
from arena.store.matches import Entrant, Match
from arena.store.tournaments import Tournament

from small_games import Graph, to
from support import TTT

MARGINS = Graph([(0, {0: to(None, 1, -1), 1: to(None, -3, 3)})], won_or_lost=False)
SOLO = Graph([(0, {0: to(None, 1)})], seats=1)


def tournament(openings=None):
    key = f"{openings} openings" if openings else None
    return Tournament(1, None, TTT.spec, 1, 0, 100, datetime.now(UTC), key, openings, None, None)


def entrant(name):
    return Entrant(0, name, 1, baseline(name).hash if name == "random" else name)


class Store:
    """Keeps the returns of matches, and reads them as `arena.store.blocks` does."""

    def __init__(self):
        self._returns = {}

    def match(self, names, returns, luck=None, openings=None):
        """A match with these `returns` [games, seats], or the first seat's in a zero-sum game."""
        returns = np.array(returns, float)
        if returns.ndim == 1:
            returns = np.column_stack([returns, -returns])[:, : len(names)]
        number = len(self._returns)
        series = f"{luck or number:16}{number}"
        self._returns[series] = returns
        leads = returns - returns[:, ::-1]
        seats = tuple(
            SeatResult(int((lead > 0).sum()), Moments.of(own))
            for lead, own in zip(leads.T, returns.T, strict=True)
        )
        games = len(returns)
        draws = games - sum(seat.wins for seat in seats)
        result = MatchResult(seats, games, draws, distinct_games=games, steps=seats[0].returns)
        lineup = tuple(map(entrant, names))
        return Match(number, tournament(openings), series, lineup, None, result, None)

    def read(self, db, series, start, stop, no_move):
        yield None, SimpleNamespace(returns=self._returns[series][start:stop])


@pytest.fixture(name="store")
def store_fixture(monkeypatch):
    store = Store()
    monkeypatch.setattr(blocks, "read", store.read)
    return store


def rated(env, matches):
    """Each policy's rating, by name."""
    names = {one.hash: one.name for match in matches for one in match.lineup}
    return {names[key]: rating for key, rating in rate(None, env, matches).players.items()}
