"""Time commands, calls and routes at a usual size and at ten times it.

This finds what grows faster than its job. A scene fills a database, and gives the jobs to time.
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import httpx
import numpy as np
from harness import Cost, arena, database, mixed_tables, process, seconds
from service import fetch, serving

from arena import Arena
from arena.envs.registry import make

READS = [
    "matrix",
    "history --format csv",
    "games --limit 100",
    "ratings",
    "tournaments",
    "faults",
    "policies",
    "replay --policy p1 --result loss",
    "audit p1",
    "report --overwrite -o {out}.html",
    "verify",
    "standings",
    "envs",
    "play p1 random",
    "retire --undo p1",
    "copy {out}-copy.db",
    "backup --overwrite {out}.db",
    "Arena().history()",
    "Arena().games(limit=100_000)",
    "/pages/",
    "/pages/tournaments",
    "/pages/tournament?tournament=1",
    "/pages/audit?policy=p1",
    "/api/matrix",
    "/api/history",
    "/api/games?offset=5000",
    "/api/ratings",
    "/api/policies",
    "/api/move?policy=p1",
]


def tables(db, count):
    database(db, mixed_tables(count))


def entrants(db, count):
    tables(db, count)
    others = [
        "ratings --method nash",
        "ratings --method alpha-rank",
        "groups p1* p0*",
        "compare p0 p1",
        "progress p1",
    ]
    return [
        "run p* --games 100",
        *READS,
        *others,
        "matrix --plot {out}.png",
        "inspect p1",
        "delete 1 --yes",
    ]


def games(db, count):
    tables(db, 2)
    return [
        f"run p1 random --games {count // 4}",
        *READS,
        "games --policy p1 --opening 1,1",
        "resume",
    ]


def tournaments(db, count):
    tables(db, 10)
    with Arena(db) as api:
        for seed in range(count):
            api.run([f"p{(seed + step) % 10}" for step in range(4)], games=100, seed=seed)
    return ["run p0 p1 p2 --games 100", *READS]


def rows(db, count):
    """A Connect Four table, whose positions never run out."""
    env = make("connect-four")
    rng = np.random.default_rng(0)
    states = env.position("").repeat(count // 4, axis=0)
    for _ in range(14):
        random_moves = (rng.random((len(states), 7)) * env.legal(states)).argmax(axis=1)
        states = env.place(states, random_moves)
        states = states[~env.won(states)]
    marks = np.array([0, 1, -1])[env.observe(states)]
    boards = np.unique(marks, axis=0)[: count // 7].tolist()
    lines = (f'"{board}",{action},{rng.random():.4f}\n' for board in boards for action in range(7))
    db.with_suffix(".csv").write_text("state,action,q_value\n" + "".join(lines))
    options = "--env connect-four --marks empty=0,first=1,second=-1 --ties random"
    register = f"register big {db.with_suffix('.csv')} {options}"
    return [
        register,
        "run big random",
        "export big {out}.npz --overwrite",
        "export big {out}.csv --overwrite",
    ]


def environments(db, scale):
    sizes = {
        "connect-four": 20_000,
        "grid-world:size=8": 10_000,
        "cup-pong": 10_000,
        "gymnasium:Taxi-v4": 10_000,
        "gymnasium:CartPole-v1": 1000,
        "openspiel:kuhn_poker": 5000,
    }
    runs = [f"run random --env {env} --games {count * scale}" for env, count in sizes.items()]
    return [
        *runs,
        "verify",
        f"train q-table t --episodes {50_000 * scale}",
        "training t",
        "training t --format csv",
    ]


def submissions(db, count):
    folder = db.with_suffix("")
    folder.mkdir()
    for number in range(count):
        (folder / f"s{number}.py").write_text(
            f"def act(observation, legal):\n    return legal[{number} % len(legal)]"
        )
    return [f"enroll {folder} --trust-code", "grade --class-games 10"]


# A round robin's job grows with the square of its entrants.
SIZES = {
    entrants: (2, 20, 200),
    games: (100, 10_000_000, 100_000_000),
    tournaments: (100, 1000),
    rows: (100_000, 1_000_000),
    environments: (1, 10),
    submissions: (6, 60),
}


def measured(db, job):
    """The `Cost` of a job. For a route, the memory is the server's peak so far."""
    if job.startswith("Arena()"):
        call = job.removeprefix("Arena()")
        return process("-c", f"import arena; arena.Arena({str(db)!r}){call}")
    if not job.startswith("/"):
        return arena(db, *job.format(out=db.with_name("out")).split())
    with serving(db) as (settings, pid), httpx.Client(**settings) as client:
        elapsed = seconds(partial(fetch, client, job), repeats=1)
        status = Path(f"/proc/{pid}/status").read_text()
        peak_kilobytes = int(status.split("VmHWM:")[1].split()[0])
        return Cost(elapsed, peak_kilobytes / 1e3)


def costs_of(scene, size):
    """The `Cost` of each of the scene's jobs at one size."""
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "arena.db")
        return {job.replace(folder, "."): measured(db, job) for job in scene(db, size)}


def print_table(name, costs_by_size):
    """A row for each job and a column for each size. Jobs are worded as at the largest size."""
    print(f"\n{name:58}" + "".join(f"{size:20,}" for size in costs_by_size))
    jobs = costs_by_size[max(costs_by_size)].keys()
    columns = [costs.values() for costs in costs_by_size.values()]
    for job, *costs in zip(jobs, *columns, strict=True):
        cells = "".join(f"{cost.seconds:10.3f} s{cost.megabytes:5.0f} MB" for cost in costs)
        print(f"{job[:57]:58}{cells}", flush=True)


def main():
    scenes = {scene.__name__: scene for scene in SIZES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scenes", nargs="*", metavar="SCENE", help=f"any of {', '.join(scenes)}; all by default"
    )
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    results = []
    for name in options.scenes or scenes:
        scene = scenes[name]
        costs_by_size = {size: costs_of(scene, size) for size in SIZES[scene]}
        for size, costs in costs_by_size.items():
            results += [
                {"scene": name, "size": size, "job": job, "s": cost.seconds, "mb": cost.megabytes}
                for job, cost in costs.items()
            ]
        if not options.json:
            print_table(name, costs_by_size)
    if options.json:
        json.dump(results, sys.stdout, indent=1)


if __name__ == "__main__":
    main()
