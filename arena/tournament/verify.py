"""Checking a database against the rules and against itself."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter

import numpy as np

from arena.core.errors import DatabaseError
from arena.core.progress import Progress
from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS, Environment
from arena.envs.registry import make
from arena.play.games import Games
from arena.play.replay import breaks_rules
from arena.play.sampler import MatchSampler, Span, luck_of
from arena.play.tally import Tally, tallies
from arena.policy.artifact import Artifact
from arena.policy.baselines import label
from arena.policy.loading import load
from arena.store import blocks, history, policies
from arena.store.database import Database
from arena.store.tournaments import FIGURES
from arena.tournament.schedule import series_key

_EXACT = [name for name in FIGURES if name.startswith("exact")]


def verify(db: Database, progress: Progress) -> ResultTable:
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
    with db.read() as connection:
        faults.extend(
            (f"series {key}", "its games belong to no match") for key in blocks.orphans(connection)
        )
    matches = []
    for match in history.find(db, history.Filter()):
        if all(isinstance(match[name], float | int | None) for name in FIGURES):
            matches.append(match)
        else:
            faults.append((_named(match), "one of its figures is not a number"))
    faults.extend(_figure_faults(matches, artifacts))
    series: dict[str, list[Record]] = defaultdict(list)
    for match in sorted(matches, key=itemgetter("env", "games")):
        series[match["series"]].append(match)
    done, total, counted = (
        0,
        sum(own[-1]["games"] for own in series.values()),
        defaultdict[str, Tally](Tally),
    )
    faults.extend(
        fault for match in matches if not match["games"] for fault in _count_faults(match, Tally())
    )
    for env, pages in _batches(db, series.values(), faults):
        spans, games = [span for span, _ in pages], Games.joined([games for _, games in pages])
        sizes = [span.games for span in spans]
        broken = np.split(breaks_rules(env, games, luck_of(spans)), np.cumsum(sizes))
        for span, wrong, tally in zip(spans, broken, tallies(env, games, sizes), strict=False):
            including = [match for match in series[span.series] if match["games"] >= span.stop]
            if wrong.any():
                faults.append(
                    (
                        _named(including[0]),
                        f"game {span.start + wrong.argmax()} does not follow the rules",
                    )
                )
            counted[span.series] += tally
            for match in (match for match in including if match["games"] == span.stop):
                faults.extend(_count_faults(match, counted[span.series]))
            if span.stop == including[-1]["games"]:
                del counted[span.series]
        progress("Replaying", done := done + len(games), total)
    return ResultTable(
        ("where", "fault"),
        faults,
        {"policies": len(versions), "matches": len(matches), "games": total},
    )


def _named(match: Record) -> str:
    lineup = " v ".join(
        label(match[seat], match[f"{seat}_version"]) for seat in SEATS if match[seat]
    )
    return f"match {match['match_id']} ({lineup})"


def _figure_faults(
    matches: list[Record], artifacts: Mapping[str, Artifact]
) -> Iterator[tuple[str, str]]:
    """Work out each match's key and exact figures again."""
    scored: dict[str, list[tuple[Record, list[str]]]] = defaultdict(list)
    for match in matches:
        hashes = [match[f"{seat}_hash"] for seat in SEATS if match[seat]]
        if match["series"] != series_key(
            make(match["env"]), hashes, match["seed"], match["openings_key"]
        ):
            yield _named(match), "its games are not those of its policies, seed and rules"
        elif any(match[name] is not None for name in _EXACT) and artifacts.keys() >= set(hashes):
            scored[match["env"]].append((match, hashes))
    for spec, own in scored.items():
        places = {
            one: place
            for place, one in enumerate(dict.fromkeys(one for _, hashes in own for one in hashes))
        }
        sampler = MatchSampler(make(spec), [load(artifacts[one], make(spec)) for one in places])
        exact = sampler.exact([[places[one] for one in hashes] for _, hashes in own])
        for (match, _), figures in zip(own, exact, strict=True):
            for name, figure in figures.items():
                if not math.isclose(match[name] or 0, figure or 0, rel_tol=1e-9, abs_tol=1e-9):
                    yield (
                        _named(match),
                        f"{name} is stored as {match[name]}, but the rules give {figure}",
                    )


def _batches(
    db: Database, series: Iterable[list[Record]], faults: list[tuple[str, str]]
) -> Iterator[tuple[Environment, list[tuple[Span, Games]]]]:
    """Each series' games once, cut where a match ends, and joined with others into batches that replay fast."""
    for spec, its_series in groupby(series, lambda matches: matches[0]["env"]):
        env, pages, size = make(spec), list[tuple[Span, Games]](), 0
        for matches in its_series:
            start = 0
            for match in matches:
                try:
                    for span, games in blocks.read(
                        db, match["series"], start, match["games"], env.no_move
                    ):
                        pages.append((span, games))
                        if (size := size + span.games) * 2 >= env.batch_games:
                            yield env, pages
                            pages, size = [], 0
                        start = span.stop
                except blocks.DamagedBlockError as error:
                    faults.append((_named(match), error.fault))
        if pages:
            yield env, pages


def _count_faults(match: Record, tally: Tally) -> Iterator[tuple[str, str]]:
    for name, counted in tally.figures().items():
        if not math.isclose(match[name], counted, rel_tol=1e-10, abs_tol=1e-6):
            yield _named(match), f"{name} is stored as {match[name]}, but its games give {counted}"
