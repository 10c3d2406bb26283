"""Who forfeited games, and why."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS
from arena.envs.registry import make
from arena.store import blocks
from arena.store.database import Database

DOUBTFUL = (
    "time-out",
    "memory",
    "disqualified",
    "load",
)  # kinds of cause that may be the machine's fault
_FIELDS = ("policy", "version", "kind", "games", "cause", "match_id", "number")


def faults(db: Database, matches: Iterable[Record]) -> ResultTable:
    """A row for each policy and kind of fault, with its commonest cause and one game that shows it."""
    found: dict[tuple[str, int, str], Counter[str]] = {}
    examples: dict[tuple[str, int, str], tuple[int, int]] = {}
    for match in {
        (one["series"], one["first_id"], one["second_id"]): one for one in matches
    }.values():
        for seat, cause, games, number in forfeits(db, match):
            policy = match[seat], match[f"{seat}_version"]
            found.setdefault((*policy, cause.partition(":")[0]), Counter())[cause] += games
            examples.setdefault((*policy, cause), (match["match_id"], number))
    rows = []
    for (name, version, kind), causes in sorted(found.items()):
        cause = max(causes, key=causes.__getitem__)
        rows.append(
            [
                name,
                version,
                kind,
                causes.total(),
                cause.partition(": ")[2],
                *examples[name, version, cause],
            ]
        )
    return ResultTable(_FIELDS, rows)


def forfeits(db: Database, match: Record) -> Iterator[tuple[str, str, int, int]]:
    """The guilty seat, a cause, how many games, and the first of them. Only a match that has forfeits is read."""
    stop = match["games"] if match["forfeits"] else 0
    for span, games in blocks.read(db, match["series"], 0, stop, make(match["env"]).no_move):
        returns, _, causes, which = games.results
        for result, (cause, count) in enumerate(
            zip(causes, np.bincount(which).tolist(), strict=True)
        ):
            if cause:
                yield (
                    SEATS[returns[result].argmin()],
                    cause,
                    count,
                    span.start + int((which == result).argmax()),
                )


def in_doubt(db: Database, match: Record) -> bool:
    return any(cause.partition(":")[0] in DOUBTFUL for _, cause, *_ in forfeits(db, match))
