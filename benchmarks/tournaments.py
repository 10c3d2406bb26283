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
    medians,
    mixed_tables,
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
    """Games a second, at pgx's best batch size."""
    options = ["--games", WARM_GAMES, "--repeats", 3, "--batch", 1024, 4096, 16384]
    return peer("peer_pgx.py", "--players", players, *options)["games_per_s"]


def round_robin_of_four(folder, games):
    """The `Cost` of a whole `arena run` of four registered policies, and its database."""
    db = folder / f"four-{games}.db"
    names = database(db, [greedy_table(0), varied_table(1), varied_table(2), network()])
    return arena(db, "run", *names, "--games", games), db


def seconds_for_four(folder, games):
    cost, _ = round_robin_of_four(folder, games)
    return cost.seconds


def cold(folder):
    ours, theirs = medians(
        lambda: seconds_for_four(folder, 10_000),
        lambda: process(PEERS / "pgx_cold.py").seconds,
        repeats=5,
    )
    job = "160,000 games played and stored, whole process"
    yield Row(job, ours, "pgx, storing nothing", theirs, target=3)


def warm_seconds(artifact):
    """Seconds to play against random, storing nothing."""
    sampler = MatchSampler(TTT, [load(artifact, TTT), load(baseline("random"), TTT)])
    spans = [Span("5eed" * 8, (0, 1), 0, WARM_GAMES)]
    return seconds(lambda: list(in_order(sampler.play, sampler.batches(spans))), repeats=9)


def warm(folder):
    entrants = [
        ("random", "random", baseline("random"), 2.5),
        ("table", "table", greedy_table(0), 2.5),
        ("network", "mlp", network(), 15),
    ]
    for name, pgx_name, artifact, target in entrants:
        ours = warm_seconds(artifact)
        theirs = WARM_GAMES / pgx_rate(pgx_name)
        yield Row(f"1,000,000 games, {name} v random, warm", ours, "pgx", theirs, target)


def large(folder):
    costs = []
    for _ in range(3):
        cost, large_db = round_robin_of_four(folder, 625_000)
        costs.append(cost)
    ours = median(cost.seconds for cost in costs)
    peak = max(cost.megabytes for cost in costs)
    note = f"{peak:.0f} MB of memory, {large_db.stat().st_size / 1e7:.1f} bytes a game"
    theirs = 1e7 / max(pgx_rate("random"), pgx_rate("table"))
    job = "10,000,000 games played and stored, whole process"
    yield Row(job, ours, "pgx, warm, storing nothing", theirs, target=1, note=note)

    _, small_db = round_robin_of_four(folder, 10_000)
    yield reading("matrix", large_db, small_db)
    yield reading("history", large_db, small_db)


def reading(command, large_db, small_db):
    on_large, on_small = medians(
        lambda: arena(large_db, command).seconds,
        lambda: arena(small_db, command).seconds,
        repeats=5,
    )
    job = f"`arena {command}` on 10,000,000 games"
    return Row(job, on_large, "itself on 160,000", on_small, target=None)


def crowd(folder):
    def seconds_for_a_hundred():
        db = folder / "crowd.db"
        names = database(db, mixed_tables(100))
        return arena(db, "run", *names, "--games", 1000).seconds + arena(db, "ratings").seconds

    hundred, four = medians(
        seconds_for_a_hundred, lambda: seconds_for_four(folder, 625_000), repeats=3
    )
    job = "100 policies, 10,000 matches of 1,000 games: `run`, then `ratings`"
    yield Row(job, hundred, "itself with 4 policies", four, target=1 / 3)
