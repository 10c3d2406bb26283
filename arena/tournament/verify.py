"""Checking a database against the rules and against itself."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from arena.core.errors import DatabaseError
from arena.core.progress import Progress
from arena.envs.base import SEATS, Environment
from arena.envs.registry import is_available, make, refresh
from arena.play.games import Games
from arena.play.replay import breaks_rules
from arena.play.results import ExactResult, MatchResult
from arena.play.sampler import MatchSampler, Span, luck_of
from arena.play.tally import Tally, tallies
from arena.policy.artifact import Artifact
from arena.policy.loading import load
from arena.store import blocks, consistency, history, policies
from arena.store.database import Database
from arena.store.matches import MATCH_COLUMNS, SEAT_COLUMNS, Match, match_values, seat_values
from arena.tournament.rules import ANY_NO_MOVE, why_not_current
from arena.tournament.series import Conditions, scored_otherwise

_Page = tuple[Span, Games]


class Damage(NamedTuple):
    """A fault. If it is in a match, `match` is that as it was read."""

    where: str
    what: str
    match: Match | None = None


class Verification(NamedTuple):
    """The damage that was found, and how many policies, matches and games were checked.

    `unchecked` counts the matches that could not be put through their rules, by the reason.
    """

    damage: list[Damage]
    policies: int
    matches: int
    games: int
    unchecked: Mapping[str, int]


def verify(db: Database, progress: Progress) -> Verification:
    """Check every hash, key, count and exact figure, and put every game through the rules.

    No transaction stays open meanwhile. If another command drops the games of a match that seems
    damaged, the check is made again.
    """
    while True:
        found = _check_all(db, progress)
        suspects = [damage.match for damage in found.damage if damage.match]
        if not suspects:
            return found
        with db.read() as connection:
            drops = consistency.drops(connection)
        if all(drops.get(match.id) == match.drops for match in suspects):
            return found


def _check_records(db: Database) -> list[Damage]:
    """The damage to the view, the tournaments' settings and the number of exact values."""
    damage = []
    with db.read() as connection:
        if consistency.lacks_view(connection):
            advice = "`arena copy FILE` makes a database that has it"
            damage.append(Damage("database", f"its view of games is missing; {advice}"))
        for number, problem in consistency.changed_settings(connection):
            damage.append(Damage(f"tournament {number}", problem))
        for match in consistency.lacking_exact_values(connection):
            damage.append(_in_match(match, "some of its exact figures have been lost"))
    return damage


def _check_all(db: Database, progress: Progress) -> Verification:
    damage = [Damage("database", problem) for problem in db.problems()]
    damage += _check_records(db)
    with db.read() as connection:
        versions = policies.versions(connection)
        orphans = blocks.orphans(connection)
    artifacts: dict[str, Artifact] = {}
    for version in versions:
        try:
            with db.read() as connection:
                [artifacts[version.hash]] = policies.contents(connection, [version])
        except DatabaseError:
            damage.append(Damage(f"policy {version}", "its stored copy does not match its hash"))
    damage += [Damage(f"series {key}", "its games belong to no match") for key in orphans]
    matches = []
    refresh()
    reasons = cache(why_not_current)
    unchecked: Counter[str] = Counter()
    for match in history.find(db, history.Filter()):
        reason = reasons(match.tournament)
        problem = _malformed(match, is_current=not reason)
        if problem:
            damage.append(_in_match(match, problem))
        elif reason:
            unchecked[reason] += 1
            damage += _check_blocks(db, match)
        else:
            matches.append(match)
    damage += _check_exact_results(matches, artifacts)
    series: dict[str, list[Match]] = defaultdict(list)
    for match in sorted(matches, key=lambda match: (match.tournament.env, match.result.games)):
        series[match.series].append(match)
    games = sum(own[-1].result.games for own in series.values())
    damage += _check_games(db, series, lambda done: progress("Checking", done, games))
    return Verification(damage, len(versions), len(matches), games, unchecked)


def _in_match(match: Match, what: str) -> Damage:
    return Damage(f"match {match.id} ({' v '.join(map(str, match.lineup))})", what, match)


def _check_blocks(db: Database, match: Match) -> Iterator[Damage]:
    """All that can be checked without the rules: that its games are there, and unchanged."""
    try:
        for _ in blocks.read(db, match.series, 0, match.result.games, ANY_NO_MOVE):
            pass
    except blocks.GamesGoneError:
        return
    except blocks.DamagedBlockError as error:
        yield _in_match(match, error.damage)


def _malformed(match: Match, is_current: bool) -> str | None:
    """Why a match cannot be checked any further, if it cannot."""
    values = _values(match.result, match.exact)
    numbers = [value for name, value in values.items() if not name.endswith("forfeits")]
    if not all(isinstance(value, float | int | None) for value in numbers):
        return "one of its figures is not a number"
    tournament = match.tournament
    if not is_available(tournament.env):
        return None
    env = make(tournament.env)
    conditions = Conditions.of(env, tournament.seed, tournament.openings_key)
    if not is_current:
        mislabelled = conditions.allow(match)
        return "its tournament names other rules than those of its games" if mislabelled else None
    if not (conditions.allow(match) or scored_otherwise(env, match)):
        return "its games are not those of its policies, seed and rules"
    return None


def _check_exact_results(
    matches: list[Match], artifacts: Mapping[str, Artifact]
) -> Iterator[Damage]:
    by_env: dict[Environment, list[Match]] = defaultdict(list)
    for match in matches:
        env = make(match.tournament.env)
        loadable = all(entrant.hash in artifacts for entrant in match.lineup)
        if match.exact and loadable and not scored_otherwise(env, match):
            by_env[env].append(match)
    for env, own in by_env.items():
        hashes = dict.fromkeys(entrant.hash for match in own for entrant in match.lineup)
        places = {one: place for place, one in enumerate(hashes)}
        sampler = MatchSampler(env, [load(artifacts[one], env) for one in hashes])
        lineups = [tuple(places[entrant.hash] for entrant in match.lineup) for match in own]
        for match, exact in zip(own, sampler.exact(lineups), strict=True):
            yield from _differences(match, match.result, exact, "the rules")


def _check_games(
    db: Database, series: Mapping[str, list[Match]], progress: Callable[[int], None]
) -> list[Damage]:
    """Each of `series` has its matches from the shortest to the longest."""
    damage: list[Damage] = []
    for match in (match for own in series.values() for match in own if not match.result.games):
        unplayed = MatchResult.unplayed(len(match.lineup))
        damage += _differences(match, unplayed, match.exact, "its games")
    counted: dict[str, Tally] = {}
    done = 0
    for env, pages in _batches(db, series.values(), damage):
        spans = [span for span, _ in pages]
        games = Games.joined([games for _, games in pages])
        sizes = [span.games for span in spans]
        broken = np.split(breaks_rules(env, games, luck_of(spans)), np.cumsum(sizes)[:-1])
        for span, wrong, tally in zip(spans, broken, tallies(env, games, sizes), strict=True):
            including = [one for one in series[span.series] if one.result.games >= span.stop]
            if wrong.any() and not scored_otherwise(env, including[0]):
                what = f"game {span.start + wrong.argmax()} does not follow the rules"
                damage.append(_in_match(including[0], what))
            if span.series in counted:
                tally = counted.pop(span.series).joined(tally)
            if span.stop < including[-1].result.games:
                counted[span.series] = tally
            for match in including:
                if match.result.games == span.stop:
                    damage += _differences(match, tally.result, match.exact, "its games")
        done += len(games)
        progress(done)
    return damage


def _batches(
    db: Database, series: Iterable[list[Match]], damage: list[Damage]
) -> Iterator[tuple[Environment, list[_Page]]]:
    """The pages of all series, joined into batches that are quick to check."""
    for spec, its_series in groupby(series, lambda matches: matches[0].tournament.env):
        env = make(spec)
        batch: list[_Page] = []
        size = 0
        for matches in its_series:
            for span, games in _pages(db, env, matches, damage):
                batch.append((span, games))
                size += span.games
                if 2 * size >= env.batch_games:
                    yield env, batch
                    batch = []
                    size = 0
        if batch:
            yield env, batch


def _pages(
    db: Database, env: Environment, matches: list[Match], damage: list[Damage]
) -> Iterator[_Page]:
    """A series' games once, cut where each of its matches ends."""
    start = 0
    for match in matches:
        try:
            for span, games in blocks.read(
                db, match.series, start, match.result.games, env.no_move
            ):
                yield span, games
                start = span.stop
        except blocks.GamesGoneError:
            return
        except blocks.DamagedBlockError as error:
            damage.append(_in_match(match, error.damage))


def _differences(
    match: Match, result: MatchResult, exact: ExactResult | None, source: str
) -> Iterator[Damage]:
    """Where the stored match differs from the `result` and `exact` result that `source` gives."""
    if (match.result, match.exact) == (result, exact):
        return
    stored = _values(match.result, match.exact)
    for name, value in _values(result, exact).items():
        never_stored = stored[name] is None and name == "the second seat's exact_return"
        if not (never_stored or _agree(stored[name], value)):
            yield _in_match(match, f"{name} is stored as {stored[name]}, but {source} give {value}")


def _values(result: MatchResult, exact: ExactResult | None) -> dict[str, Any]:
    values: dict[str, Any] = dict(zip(MATCH_COLUMNS, match_values(result, exact), strict=True))
    for seat in range(len(result.seats)):
        for name, value in zip(SEAT_COLUMNS, seat_values(result, exact, seat), strict=True):
            values[f"the {SEATS[seat]} seat's {name}"] = value
    return values


def _agree(stored: object, value: object) -> bool:
    if isinstance(stored, float | int) and isinstance(value, float | int):
        return math.isclose(stored, value, rel_tol=1e-10, abs_tol=1e-8)
    return stored == value
