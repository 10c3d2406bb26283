"""Checking a database against the rules and against itself."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

from arena.core.errors import DatabaseError
from arena.core.progress import Progress
from arena.core.table import Record, Table
from arena.envs.base import SEATS
from arena.envs.registry import make
from arena.play.field import Field, luck_of
from arena.play.replay import breaks_rules
from arena.play.tally import Tally, tallies
from arena.policy.artifact import Artifact
from arena.policy.baselines import label
from arena.policy.loading import load
from arena.store import blocks, history, policies
from arena.store.database import Database
from arena.tournament.schedule import series_key


def verify(db: Database, progress: Progress) -> Table:
    """A row for each fault."""
    faults = [("database", fault) for fault in db.faults()]
    with db.read() as connection:
        versions = policies.versions(connection)
    artifacts: dict[str, Artifact] = {}
    for version in versions:
        try:
            with db.read() as connection:
                [artifacts[version.hash]] = policies.contents(connection, [version])
        except DatabaseError:
            faults.append((f"policy {version}", "its stored copy does not match its hash"))
    series: dict[str, list[Record]] = defaultdict(list)
    for match in history.find(db, history.Filter()):
        series[match["series"]].append(match)
    faults.extend(_figure_faults([match for matches in series.values() for match in matches], artifacts))
    done, total = 0, sum(max(match["games"] for match in matches) for matches in series.values())
    for matches in series.values():
        faults.extend(_series_faults(db, sorted(matches, key=lambda match: match["games"])))
        progress("Replaying", done := done + max(match["games"] for match in matches), total)
    about = {"policies": len(versions), "matches": sum(map(len, series.values())), "games": total}
    return Table(("where", "fault"), faults, about)


def _named(match: Record) -> str:
    lineup = " v ".join(label(match[seat], match[f"{seat}_version"]) for seat in SEATS if match[seat])
    return f"match {match['match_id']} ({lineup})"


def _figure_faults(matches: list[Record], artifacts: Mapping[str, Artifact]) -> Iterator[tuple[str, str]]:
    """Work out each match's key and exact figures again."""
    scored: dict[str, list[tuple[Record, list[str]]]] = defaultdict(list)
    for match in matches:
        hashes = [match[f"{seat}_hash"] for seat in SEATS if match[seat]]
        if match["series"] != series_key(make(match["env"]), hashes, match["seed"], match["openings_key"]):
            yield _named(match), "its games are not those of its policies, seed and rules"
        elif match["exact_return"] is not None and artifacts.keys() >= set(hashes):
            scored[match["env"]].append((match, hashes))
    for spec, own in scored.items():
        places = {one: place for place, one in enumerate(dict.fromkeys(one for _, hashes in own for one in hashes))}
        field = Field(make(spec), [load(artifacts[one], make(spec)) for one in places])
        for (match, _), figures in zip(
            own, field.exact([[places[one] for one in hashes] for _, hashes in own]), strict=True
        ):
            for name, figure in figures.items():
                if not math.isclose(match[name] or 0, figure or 0, rel_tol=1e-9, abs_tol=1e-9):
                    yield _named(match), f"{name} is stored as {match[name]}, but the rules give {figure}"


def _series_faults(db: Database, matches: list[Record]) -> Iterator[tuple[str, str]]:
    """Replay a series once, and compare the counts of each of its `matches`, shortest first, on the way."""
    env, tally = make(matches[0]["env"]), Tally()
    for match in matches:
        where = _named(match)
        try:
            for span, games in blocks.read(db, match["series"], tally.games, match["games"], env.no_move):
                if (broken := breaks_rules(env, games, luck_of([span]))).any():
                    yield where, f"game {span.start + broken.argmax()} does not follow the rules"
                tally += tallies(env, games, [len(games)])[0]
        except blocks.DamagedBlockError as error:
            yield where, error.fault
            continue
        for name, counted in tally.figures().items():
            if not math.isclose(match[name], counted, rel_tol=1e-10, abs_tol=1e-6):
                yield where, f"{name} is stored as {match[name]}, but its games give {counted}"
