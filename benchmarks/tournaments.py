"""Playing and storing tic-tac-toe, beside pgx."""

from functools import cache
from statistics import median

from harness import (
    PEERS,
    TTT,
    Row,
    arena,
    database,
    greedy_table,
    network,
    peer,
    process,
    seconds,
    varied_table,
)

from arena.core.parallel import in_order
from arena.play.sampler import MatchSampler, Span
from arena.policy.baselines import baseline
from arena.policy.loading import load

WARM_GAMES = 1_000_000


@cache
def pgx_rate(players):
    options = "--games", WARM_GAMES, "--repeats", 3, "--batch", 1024, 4096, 16384
    return peer("peer_pgx.py", "--players", players, *options)["games_per_s"]


def four(folder, games):
    """Seconds and megabytes of a whole `arena run` of four registered policies, and its database."""
    db = folder / f"four-{games}.db"
    names = database(db, [greedy_table(0), varied_table(1), varied_table(2), network()])
    return (*arena(db, "run", *names, "--games", games), db)


def cold(folder):
    pairs = [(four(folder, 10_000)[0], process(PEERS / "pgx_cold.py")[0]) for _ in range(5)]
    ours, theirs = map(median, zip(*pairs, strict=True))
    yield Row(
        "160,000 games played and stored, whole process", ours, "pgx, storing nothing", theirs, 3
    )


def warm(folder):
    entrants = {
        "random": (baseline("random"), 2.5),
        "table": (greedy_table(0), 2.5),
        "mlp": (network(), 15),
    }
    for players, (artifact, target) in entrants.items():
        field = MatchSampler(TTT, [load(artifact, TTT), load(baseline("random"), TTT)])
        spans = [Span("5eed" * 8, (0, 1), 0, WARM_GAMES)]
        ours = seconds(
            lambda field=field, spans=spans: list(in_order(field.play, field.batches(spans))),
            repeats=9,
        )
        job = f"1,000,000 games, {players.replace('mlp', 'network')} v random, warm"
        yield Row(job, ours, "pgx", WARM_GAMES / pgx_rate(players), target)


def large(folder):
    runs = [four(folder, 625_000) for _ in range(3)]
    ours, peak, db = median(run[0] for run in runs), max(run[1] for run in runs), runs[-1][2]
    note = f"{peak:.0f} MB of memory, {db.stat().st_size / 1e7:.1f} bytes a game"
    fastest = max(pgx_rate("random"), pgx_rate("table"))
    yield Row(
        "10,000,000 games played and stored, whole process",
        ours,
        "pgx, warm, storing nothing",
        1e7 / fastest,
        1,
        note,
    )
    small = four(folder, 10_000)[2]
    for command in ("matrix", "history"):
        pairs = [(arena(db, command)[0], arena(small, command)[0]) for _ in range(5)]
        big, little = map(median, zip(*pairs, strict=True))
        yield Row(f"`arena {command}` on 10,000,000 games", big, "itself on 160,000", little, None)


def crowd(folder):
    def hundred():
        names = database(
            db := folder / "crowd.db", [(greedy_table, varied_table)[n % 2](n) for n in range(100)]
        )
        return arena(db, "run", *names, "--games", 1000)[0] + arena(db, "ratings")[0]

    ours, theirs = map(
        median, zip(*((hundred(), four(folder, 625_000)[0]) for _ in range(3)), strict=True)
    )
    yield Row(
        "100 policies, 10,000 matches of 1,000 games: `run`, then `ratings`",
        ours,
        "itself with 4 policies",
        theirs,
        1 / 3,
    )
