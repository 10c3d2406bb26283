"""A class in one table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from arena.core.table import Record, Table
from arena.envs.base import Environment
from arena.envs.compiled import compiled
from arena.play.field import Field, Span
from arena.policy.base import Policy
from arena.policy.baselines import baseline_policy, same_play
from arena.reports.comparisons import against_panel
from arena.reports.listings import seats_of
from arena.reports.seatings import pooled
from arena.reports.standings import standings
from arena.stats.scores import Score
from arena.store.policies import Version

_PROBE_GAMES = 500


def grades(
    members: Mapping[str, Version | str],
    scores: Mapping[Version, Record],
    faults: Table,
    twins: Mapping[Version, Sequence[Version]],
    /,
    **about: object,
) -> Table:
    """A row for each member, who has a version or the reason for having none."""
    figures = list(next(iter(scores.values()), {"score": None}))
    fields = ("policy", "version", "seats", *figures, "forfeits", "faults", "identical_to", "refused")
    rows: list[Record] = []
    for name, version in members.items():
        rows.append({**dict.fromkeys(fields), "policy": name})
        if isinstance(version, str):
            rows[-1]["refused"] = version
            continue
        own = [row for row in faults.records() if (row["policy"], row["version"]) == (name, version.version)]
        rows[-1] |= {
            **{"version": version.version, "seats": seats_of(version), **scores[version]},
            "forfeits": sum(row["games"] for row in own),
            "faults": "; ".join(f"{row['kind']} x{row['games']}: {row['cause']}" for row in own) or None,
            "identical_to": ", ".join(twin.name for twin in twins.get(version, ())) or None,
        }
    return Table.of(fields, rows, **about)


def panel_scores(
    entrants: Sequence[Version], panel: Sequence[Version], gauntlet: Sequence[Record], league: Sequence[Record]
) -> dict[Version, Record]:
    seatings, places = pooled(gauntlet), {(row["policy"], row["version"]): row for row in standings(league).records()}
    scores = {}
    for version in entrants:
        each, place = against_panel(seatings, version, panel), places.get((version.name, version.version), {})
        whole = Score.average(each)
        scores[version] = {
            **{"score": whole.mean, "low": whole.low, "high": whole.high},
            **{f"vs_{other}": score.mean for other, score in zip(panel, each, strict=True)},
            **{"class_score": place.get("score"), "class_rank": place.get("rank")},
        }
    return scores


def solo_scores(entrants: Sequence[Version], leaderboard: Table) -> dict[Version, Record]:
    scores = {}
    for version, row in zip(entrants, leaderboard.records(), strict=True):
        exact = [row["exact_return"]] * 3
        sampled = [row["mean_return"], *(row[end] or row["mean_return"] for end in ("return_low", "return_high"))]
        scores[version] = dict(zip(("score", "low", "high"), sampled if None in exact else exact, strict=True))
    return scores


def identical(env: Environment, players: Mapping[Version, Policy]) -> dict[Version, list[Version]]:
    """Those that play the same games against random when given the same luck, and whose tables, if any, agree."""
    field = Field(env, [*players.values(), baseline_policy("random", env)])
    alike: dict[bytes, list[Version]] = defaultdict(list)
    for place, version in enumerate(players):
        lineups = [((place, -1), (-1, place))[seat][: env.seats] for seat in range(env.seats) if version.plays(seat)]
        games = [field.play([Span("0" * 32, lineup, 0, _PROBE_GAMES)]) for lineup in lineups]
        alike[np.concatenate([played.fingerprints() for played in games]).tobytes()].append(version)
    twins: dict[Version, list[Version]] = defaultdict(list)
    for one, other in (pair for group in alike.values() for pair in combinations(group, 2)):
        if one.hash == other.hash or _tables_agree(env, players[one], players[other], one):
            twins[one].append(other)
            twins[other].append(one)
    return twins


def _tables_agree(env: Environment, one: Policy, other: Policy, version: Version) -> bool:
    if not ((tables := compiled(env)) and one.positional and other.positional):
        return True
    ours, theirs = one.probabilities(tables.states), other.probabilities(tables.states)
    return all(same_play(tables, ours, theirs, seat) for seat in range(env.seats) if version.plays(seat))
