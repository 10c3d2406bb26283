"""Who forfeited games, and why."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from arena.play.results import fault_kind
from arena.play.tally import forfeiter
from arena.store import blocks
from arena.store.database import Database
from arena.store.matches import Entrant, Match
from arena.tournament.rules import no_move_of

DOUBTFUL = {"time-out", "memory", "disqualified", "load"}
"""The kinds of fault that the machine may have caused."""


class Fault(NamedTuple):
    """An entrant's forfeits of one kind, with their commonest cause and one game that shows it."""

    entrant: Entrant
    kind: str
    games: int
    cause: str
    match_id: int
    number: int


def faults(db: Database, matches: Iterable[Match]) -> list[Fault]:
    """By entrant and kind. Only the games of matches with forfeits are read."""
    causes: dict[tuple[Entrant, str], Counter[str]] = defaultdict(Counter)
    examples: dict[tuple[Entrant, str], tuple[int, int]] = {}
    forfeited = {(one.series, one.lineup): one for one in matches if one.result.forfeits}
    for match in forfeited.values():
        for entrant, cause, games, number in _forfeits(db, match):
            causes[entrant, fault_kind(cause)][cause] += games
            examples.setdefault((entrant, cause), (match.id, number))
    found = []
    for (entrant, kind), counts in causes.items():
        [(cause, _)] = counts.most_common(1)
        details = cause.partition(": ")[2]
        found.append(Fault(entrant, kind, counts.total(), details, *examples[entrant, cause]))
    return sorted(found, key=lambda fault: (fault.entrant.name, fault.entrant.version, fault.kind))


def in_doubt(match: Match) -> bool:
    """Whether the machine may have caused one of its forfeits."""
    return any(kind in DOUBTFUL for seat in match.result.seats for kind in seat.forfeits)


def early_endings(db: Database, matches: Iterable[Match]) -> Counter[int]:
    """How many of the matches each entrant's faults ended early, by its id."""
    endings: Counter[int] = Counter()
    for match in matches:
        if match.result.ended_early:
            stop = match.result.games
            no_move = no_move_of(match.tournament)
            [(_, last_game)] = blocks.read(db, match.series, stop - 1, stop, no_move)
            endings[match.lineup[forfeiter(last_game.returns[0])].id] += 1
    return endings


def _forfeits(db: Database, match: Match) -> Iterator[tuple[Entrant, str, int, int]]:
    """Who forfeited, the cause, how many games, and the number of the first of them."""
    no_move = no_move_of(match.tournament)
    for span, games in blocks.read(db, match.series, 0, match.result.games, no_move):
        returns, _, causes, which = games.results
        for result, count in enumerate(np.bincount(which).tolist()):
            if causes[result]:
                number = span.start + int((which == result).argmax())
                yield match.lineup[forfeiter(returns[result])], causes[result], count, number
