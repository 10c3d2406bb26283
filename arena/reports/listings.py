"""Lists of policies and tournaments."""

from collections.abc import Iterable

from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS
from arena.envs.registry import GYMNASIUM, OPENSPIEL, installed
from arena.reports.matches import iso
from arena.store import tournaments
from arena.store.database import Database
from arena.store.policies import Version

_POLICIES = (
    "name",
    "version",
    "env",
    "kind",
    "seats",
    "tags",
    "description",
    "origin",
    "hash",
    "registered_at",
    "retired",
)
_TOURNAMENTS = (
    *(
        "tournament_id",
        "name",
        "env",
        "seed",
        "matches",
        "games",
        "planned_games",
        "finished",
        "status",
        "error",
    ),
    "started_at",
)


def seats_of(version: Version) -> str:
    seats = [name for seat, name in enumerate(SEATS) if version.plays(seat)]
    return seats[0] if len(seats) == 1 else "both"


def policy_list(versions: Iterable[Version]) -> ResultTable:
    def row(version: Version) -> dict[str, object]:
        derived = {"seats": seats_of(version), "tags": ",".join(version.tags)}
        return {**vars(version), **derived, "registered_at": iso(version.registered_at)}

    return ResultTable.of(_POLICIES, map(row, versions))


def tournament_list(
    db: Database, only: int | None = None, latest: int | None = None
) -> ResultTable:
    with db.read() as connection:
        rows = tournaments.summaries(connection, only, latest)
    return ResultTable.of(_TOURNAMENTS, map(_tournament, rows))


def _tournament(summary: Record) -> Record:
    planned = summary["matches"] * summary["games"]
    finished = summary["played"] == planned
    return summary | {
        "tournament_id": summary["id"],
        "games": summary["played"],
        "planned_games": planned,
        "finished": finished,
        "status": "finished" if finished else summary["state"] or "unfinished",
        "error": None if finished else summary["error"],
        "started_at": iso(summary["started_at"]),
    }


def environment_list() -> ResultTable:
    simple = "random, naive, perfect (if it can be listed)"
    rows = [
        [
            name,
            rules.seats,
            rules.usage,
            simple + ", mcts:simulations=N, minimax:depth=N" * (rules.seats - 1),
        ]
        for name, rules in installed().items()
    ]
    rows.append(
        [f"{GYMNASIUM}:ID", 1, "the task's own, as in gymnasium:FrozenLake-v1,map_name=8x8", simple]
    )
    rows.append(
        [f"{OPENSPIEL}:NAME", 2, "the game's own, as in openspiel:breakthrough,rows=6", "random"]
    )
    return ResultTable(("env", "seats", "settings", "baselines"), rows)
