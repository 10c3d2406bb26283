"""Checking a database against the rules and against itself."""

import math
from collections import defaultdict
from collections.abc import Iterator

from arena.core.errors import DatabaseError
from arena.core.progress import Progress
from arena.core.table import Record, Table
from arena.envs.registry import make
from arena.play.field import luck_of
from arena.play.replay import breaks_rules
from arena.play.tally import Tally, tallies
from arena.store import blocks, history, policies
from arena.store.database import Database


def verify(db: Database, progress: Progress) -> Table:
    """A row for each fault."""
    faults = [("database", fault) for fault in db.faults()]
    with db.read() as connection:
        versions = policies.versions(connection)
    for version in versions:
        try:
            with db.read() as connection:
                policies.contents(connection, [version])
        except DatabaseError:
            faults.append((f"policy {version}", "its stored copy does not match its hash"))
    series: dict[str, list[Record]] = defaultdict(list)
    for match in history.find(db, history.Filter()):
        series[match["series"]].append(match)
    done, total = 0, sum(max(match["games"] for match in matches) for matches in series.values())
    for matches in series.values():
        faults.extend(_series_faults(db, sorted(matches, key=lambda match: match["games"])))
        progress("Replaying", done := done + max(match["games"] for match in matches), total)
    about = {"policies": len(versions), "matches": sum(map(len, series.values())), "games": total}
    return Table(("where", "fault"), faults, about)


def _series_faults(db: Database, matches: list[Record]) -> Iterator[tuple[str, str]]:
    """Replay a series once, and compare the counts of each of its `matches`, shortest first, on the way."""
    env, tally = make(matches[0]["env"]), Tally()
    for match in matches:
        lineup = " v ".join(f"{match[seat]}@{match[seat + '_version']}" for seat in ("first", "second") if match[seat])
        where = f"match {match['match_id']} ({lineup})"
        try:
            for span, games in blocks.read(db, match["series"], tally.games, match["games"], env.no_move):
                if (broken := breaks_rules(env, games, luck_of([span]))).any():
                    yield where, f"game {span.start + broken.argmax()} does not follow the rules"
                tally += tallies(games, [len(games)])[0]
        except blocks.DamagedBlockError as error:
            yield where, error.fault
            continue
        for name, counted in tally.figures().items():
            if not math.isclose(match[name], counted, rel_tol=1e-10, abs_tol=1e-6):
                yield where, f"{name} is stored as {match[name]}, but its games give {counted}"
