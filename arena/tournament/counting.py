"""Counting a series' new games on top of the stored result of its earlier ones."""

from collections.abc import Iterator

import numpy as np

from arena.core.arrays import Ints, distinct
from arena.play.results import MatchResult
from arena.play.tally import DISTINCT_CAP, Tally
from arena.store import blocks
from arena.store.database import Database

_GAMES_PER_DISTINCT = 8  # the first read takes this many stored games for each distinct one


class Count:
    """The result of a series' first games, to which later ones are added.

    Only the number of distinct games needs the earlier games themselves. They are read until each
    new game has been met, or all the distinct ones have, and not at all once it is at its cap.

    Args:
        db: Where the earlier games are stored.
        series: Their key.
        earlier: Their stored result, or `None` to start from the first game.
    """

    def __init__(self, db: Database, series: str, earlier: MatchResult | None) -> None:
        self._tally: Tally | None = None
        self._unread: Iterator[Ints] = iter(())
        if earlier:
            self._tally = Tally(earlier, np.empty(0, np.uint64))
            first_page = _GAMES_PER_DISTINCT * earlier.distinct_games
            self._unread = blocks.fingerprints(db, series, earlier.games, first_page)

    @property
    def result(self) -> MatchResult | None:
        """That of all the games so far, if there are any."""
        return self._tally.result if self._tally else None

    def add(self, later: Tally) -> None:
        """Count the games that come next."""
        if self._tally is None:
            self._tally = later
            return
        result, seen = self._tally
        while _may_hide_repeats(result, seen, later):
            page = next(self._unread, None)
            if page is None:
                break
            seen = distinct(np.concatenate([seen, page]))
        self._tally = Tally(result, seen).joined(later)


def _may_hide_repeats(result: MatchResult, seen: Ints, later: Tally) -> bool:
    """Whether earlier games that are not among `seen` could change the count of distinct games."""
    if DISTINCT_CAP in (result.distinct_games, later.result.distinct_games):
        return False
    if len(seen) >= result.distinct_games:
        return False
    return not np.isin(later.seen, seen, assume_unique=True).all()
