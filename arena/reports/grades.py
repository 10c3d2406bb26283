"""A class in one table."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from statistics import fmean

import numpy as np

from arena.core.errors import require
from arena.core.table import Record, ResultTable
from arena.envs.base import Environment
from arena.envs.tabular import tabular
from arena.play.sampler import MatchSampler, Span
from arena.policy.base import Policy
from arena.policy.baselines import baseline_policy, same_play
from arena.reports.listings import seats_of
from arena.reports.matches import described
from arena.reports.seatings import pooled
from arena.stats.intervals import Z
from arena.stats.scores import Score
from arena.store.policies import Version

_PROBE_GAMES = 500


def grades(
    members: Mapping[str, Version | str],
    scores: Mapping[Version, Record],
    faults: ResultTable,
    twins: Mapping[Version, Sequence[Version]],
    /,
    **about: object,
) -> ResultTable:
    """A row for each member, who has a version or the reason for having none."""
    figures = list(next(iter(scores.values()), {"score": None}))
    fields = (
        "policy",
        "version",
        "seats",
        *figures,
        "forfeits",
        "faults",
        "identical_to",
        "refused",
    )
    rows: list[Record] = []
    for name, version in members.items():
        rows.append({**dict.fromkeys(fields), "policy": name})
        if isinstance(version, str):
            rows[-1]["refused"] = version
            continue
        own = [
            row
            for row in faults.records()
            if (row["policy"], row["version"]) == (name, version.version)
        ]
        rows[-1] |= {
            **{"version": version.version, "seats": seats_of(version), **_rounded(scores[version])},
            "forfeits": sum(row["games"] for row in own),
            "faults": "; ".join(f"{row['kind']} x{row['games']}: {row['cause']}" for row in own)
            or None,
            "identical_to": ", ".join(twin.name for twin in twins.get(version, ())) or None,
        }
    return ResultTable.of(fields, rows, **about)


def _rounded(figures: Record) -> Record:
    return {name: figure and round(figure, 6) for name, figure in figures.items()}


def panel_scores(
    env: Environment,
    entrants: Sequence[Version],
    panel: Sequence[Version],
    seats: Sequence[int],
    gauntlet: Sequence[Record],
    league: Sequence[Record],
) -> dict[Version, Record]:
    """Over `seats`. One that an entrant does not play counts as forfeited, or else leaving it out would pay."""
    known = _scores(env, league) | _scores(env, gauntlet)

    def against(version: Version, others: Sequence[Version]) -> list[Score]:
        scores = []
        for other, seat in product(others, seats):
            if not version.plays(seat):
                scores.append(
                    Score(0.0 if env.won_or_lost else float(env.forfeit_rewards[seat, seat]))
                )
            elif seat == 0 and other.plays(1):
                scores.append(known[version.hash, other.hash])
            elif seat == 1 and other.plays(0):
                theirs = known[other.hash, version.hash]
                scores.append(
                    theirs.opposite() if env.won_or_lost else replace(theirs, mean=-theirs.mean)
                )
        return scores

    rows: dict[Version, Record] = {}
    for version in entrants:
        require(
            each := against(version, panel),
            "None of the panel plays the other seat. Change --against.",
        )
        whole, rivals = Score.average(each), [one for one in entrants if league and one != version]
        margin = Z * math.sqrt(whole.variance)
        low, high = (
            (whole.low, whole.high)
            if env.won_or_lost
            else (whole.mean - margin, whole.mean + margin)
        )
        rows[version] = {
            **{"score": whole.mean, "low": low, "high": high},
            **{f"vs_{other}": _mean(against(version, [other])) for other in panel},
            "class_score": _mean(against(version, rivals)),
        }
    ranked = sorted(
        (row["class_score"] for row in rows.values() if row["class_score"] is not None),
        reverse=True,
    )
    for row in rows.values():
        row["class_rank"] = (
            None if row["class_score"] is None else ranked.index(row["class_score"]) + 1
        )
    return rows


def _scores(env: Environment, matches: Sequence[Record]) -> dict[tuple[str, str], Score]:
    if env.won_or_lost:
        return {lineup: seating.score for lineup, seating in pooled(matches).items()}
    return {(match["first_hash"], match["second_hash"]): _return(match) for match in matches}


def _mean(scores: Sequence[Score]) -> float | None:
    return round(fmean(score.mean for score in scores), 12) if scores else None


def _return(match: Record) -> Score:
    """The first seat's mean return, in a game that is won by more or less."""
    row = described(dict(match))
    return Score(row["first_mean_return"], ((row["return_error"] or 0) / Z) ** 2)


def solo_scores(entrants: Sequence[Version], matches: Iterable[Record]) -> dict[Version, Record]:
    scores = {}
    for version, row in zip(entrants, matches, strict=True):
        exact = [row["exact_return"]] * 3
        sampled = [
            row["mean_return"],
            *(row[end] or row["mean_return"] for end in ("return_low", "return_high")),
        ]
        scores[version] = dict(
            zip(("score", "low", "high"), sampled if None in exact else exact, strict=True)
        )
    return scores


def identical(env: Environment, players: Mapping[Version, Policy]) -> dict[Version, list[Version]]:
    """Those that play the same games against random when given the same luck, and whose tables, if any, agree."""
    sampler = MatchSampler(env, [*players.values(), baseline_policy("random", env)])
    alike: dict[bytes, list[Version]] = defaultdict(list)
    for place, version in enumerate(players):
        lineups = [
            ((place, -1), (-1, place))[seat][: env.seats]
            for seat in range(env.seats)
            if version.plays(seat)
        ]
        games = [sampler.play([Span("0" * 32, lineup, 0, _PROBE_GAMES)]) for lineup in lineups]
        alike[np.concatenate([played.fingerprints() for played in games]).tobytes()].append(version)
    twins: dict[Version, list[Version]] = defaultdict(list)
    for one, other in (pair for group in alike.values() for pair in combinations(group, 2)):
        if one.hash == other.hash or _tables_agree(env, players[one], players[other], one):
            twins[one].append(other)
            twins[other].append(one)
    return twins


def _tables_agree(env: Environment, one: Policy, other: Policy, version: Version) -> bool:
    if not ((tables := tabular(env)) and one.positional and other.positional):
        return True
    ours, theirs = one.probabilities(tables.states), other.probabilities(tables.states)
    return all(
        same_play(tables, ours, theirs, seat) for seat in range(env.seats) if version.plays(seat)
    )
