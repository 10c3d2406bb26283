"""Code entrants, more processes, Dask, and the one writer that they all feed."""

import itertools
import json
import pickle
import random
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import pyspiel
from harness import TTT, Row, arena, seconds

from arena.api.faces import Rows
from arena.play.sampler import Span
from arena.policy.baselines import baseline
from arena.tournament import runner
from arena.workers.executor import Executor
from arena.workers.plan import Plan, Task

AGENT = """
def act(observation, legal):
    for cell in (4, 0, 2, 6, 8):
        if observation[cell] == 0:
            return cell
    return legal[0]
"""
GAMES = 50_000


def their_loop(games):
    """The same agent against random. The loop keeps the board itself, which is faster than asking for a tensor."""
    names = {}
    exec(AGENT, names)
    act, game, choice, results = names["act"], pyspiel.load_game("tic_tac_toe"), random.choice, []
    for number in range(games):
        state, cells, seat = game.new_initial_state(), [0] * 9, 0
        while not state.is_terminal():
            legal = state.legal_actions()
            action = act(cells[:], legal) if seat == number % 2 else choice(legal)
            state.apply_action(action)
            cells[action], seat = seat + 1, 1 - seat
        results.append(state.returns())


def agents(folder):
    (folder / "agent.py").write_text(AGENT)
    with Rows(folder / "agents.db") as db:
        db.register("mine", folder / "agent.py", trust_code=True)
        seeds = itertools.count()
        ours = seconds(
            lambda: db.run(["mine"], against=["random"], games=GAMES, seed=next(seeds)), repeats=3
        )
    theirs = seconds(lambda: their_loop(2 * GAMES), repeats=3)
    yield Row(
        "100,000 games of a code agent v random, played and stored",
        ours,
        "OpenSpiel's Python loop",
        theirs,
        2,
    )


@contextmanager
def cluster(folder):
    with ExitStack() as stack:
        for role, *options in [["scheduler"], ["worker", "--nworkers", "2", "--nthreads", "1"]]:
            command = [
                sys.executable,
                "-m",
                f"distributed.cli.dask_{role}",
                "--scheduler-file",
                folder / "dask.json",
            ]
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = stack.enter_context(
                subprocess.Popen([*command, *local, *options], stderr=subprocess.DEVNULL)
            )
            stack.callback(process.terminate)
        time.sleep(5)
        yield json.loads(Path(folder, "dask.json").read_text())["address"]


def spreading(folder):
    seeds, entrants = itertools.count(), ("mcts:simulations=100", "mcts:simulations=150")

    def timed(*options, games=8000):
        job = "run", *entrants, "--env", "connect-four", "--games", games, "--seed", next(seeds)
        return arena(folder / "spread.db", *job, *options)[0]

    timed(games=10)  # compiles the search, which is cached
    one, two = timed("--workers", 1), timed("--workers", 2)
    yield Row(
        "Connect Four, 32,000 games of MCTS, `--workers 2`",
        two,
        "itself with `--workers 1`",
        one,
        1.7,
    )
    with cluster(folder) as address:
        dask = timed("--scheduler", address)
    yield Row("The same on a Dask cluster of two", dask, "itself with `--workers 2`", two, 1 / 1.15)


def writer(folder):
    """The coordinator alone, with every batch played beforehand."""

    class Prepared(Executor):
        def play(self, plan, tasks, games):
            batches = [pickle.dumps(plan.play(task)) for task in tasks]
            times.append(-time.perf_counter())
            yield from map(pickle.loads, batches)

    times = []
    for attempt in range(3):
        with Rows(folder / f"writer-{attempt}.db") as db:
            tournament = db._open(["random", "naive"], (), None, 2_500_000, 0, None, None)
            runner.finish(db._db, tournament, Prepared(), lambda *_: None)
            times[-1] += time.perf_counter()
    plan = Plan(TTT.spec, None, [baseline("random")], None, None)
    one = 10 * seconds(
        lambda: [
            plan.play(Task(batch, {}))
            for batch in plan.sampler.batches([Span("5eed" * 8, (0, 0), 0, 10**6)])
        ]
    )
    yield Row(
        "The one writer storing 10,000,000 games",
        median(times),
        "one worker playing them",
        one,
        None,
    )
