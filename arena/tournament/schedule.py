"""Who plays whom, and the key under which their games are stored."""

import itertools
import platform
from collections.abc import Sequence
from typing import Any

import numpy as np

from arena.core import VERSION
from arena.core.errors import ArenaError, require, whole
from arena.core.luck import check_seed, digest
from arena.envs.base import Environment
from arena.play.openings import Lines
from arena.policy.baselines import baseline
from arena.store import policies, tournaments
from arena.store.database import Database
from arena.store.policies import Version
from arena.store.tournaments import Tournament

MAX_GAMES = 10**9
MAX_ENTRANTS = 1000

Lineup = tuple[Version, ...]


def round_robin(entrants: Sequence[Version], env: Environment) -> list[Lineup]:
    """Every seating, self-play included, with each policy only in the seats that it was trained for."""
    require(
        len(entrants) <= MAX_ENTRANTS,
        f"A tournament takes up to {MAX_ENTRANTS:,} entrants. Enter fewer.",
    )
    return list(
        itertools.product(
            *([one for one in entrants if one.plays(seat)] for seat in range(env.seats))
        )
    )


def gauntlet(
    candidates: Sequence[Version], panel: Sequence[Version], env: Environment
) -> list[Lineup]:
    """Each candidate against each of the panel, in both seats."""
    require(
        len(candidates) * len(panel) <= MAX_ENTRANTS**2,
        f"A gauntlet takes up to {MAX_ENTRANTS**2:,} pairs. Enter fewer.",
    )
    seatings = [*itertools.product(candidates, panel), *itertools.product(panel, candidates)]
    return [
        lineup for lineup in dict.fromkeys(seatings) if lineup[0].plays(0) and lineup[1].plays(1)
    ]


def series_key(env: Environment, hashes: Sequence[str], seed: int, openings_key: str | None) -> str:
    """Everything that decides a series of games. It also seeds them, so names and other entrants play no part."""
    return digest(
        env.spec, env.version, env.step_limit, hashes, seed, *filter(None, [openings_key])
    )[:32]


def open_tournament(
    db: Database,
    env: Environment,
    lineups: Sequence[Lineup],
    games: int,
    seed: int,
    name: str | None,
    openings: Lines | None = None,
) -> Tournament:
    """Store a new tournament. If `name` is taken by one with the very same matches, give that one."""
    games, seed = whole(games, "The number of games"), whole(seed, "The seed")
    require(
        1 <= games <= MAX_GAMES,
        f"A match takes from 1 to {MAX_GAMES:,} games, not {games:,}. Change --games.",
    )
    require(
        lineups, "No entrant was trained for one of the seats. Add one that was, such as `random`."
    )
    check_seed(seed)
    policies.require_trust(
        {version for lineup in lineups for version in lineup if version.kind == "code"}
    )
    book_key = digest(openings) if openings else None
    keys = [
        series_key(env, [version.hash for version in lineup], seed, book_key) for lineup in lineups
    ]
    with db.write() as connection:
        ids = {
            version.name: policies.add(
                connection, version.name, baseline(version.name), version.origin, {}
            )[0].id
            for version in {
                one.name: one for lineup in lineups for one in lineup if one.id is None
            }.values()
        }
        schedule: list[dict[str, Any]] = []
        for key, lineup in zip(keys, lineups, strict=True):
            first, second, *_ = *(version.id or ids[version.name] for version in lineup), None
            schedule.append({"series": key, "first_id": first, "second_id": second})
        if name and (taken := tournaments.named(connection, name)):
            if taken.games != games or tournaments.schedule_of(connection, taken) != schedule:
                raise NameTakenError(
                    f"Tournament {taken} has other entrants or settings. Choose another --name."
                )
            return taken
        software = {"arena": VERSION, "numpy": np.__version__, "python": platform.python_version()}
        rules = {
            "env": env.spec,
            "rules_version": env.version,
            "openings": openings,
            "openings_key": book_key,
        }
        rules["opening_count"] = len(openings) if openings else None
        return tournaments.create(
            connection, schedule, name=name, seed=seed, games=games, software=software, **rules
        )


class NameTakenError(ArenaError):
    """Another tournament has that name."""
