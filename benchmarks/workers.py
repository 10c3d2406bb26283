"""Code entrants, more processes, Dask, and the one writer that they all feed."""

import itertools
import json
import pickle
import random
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from statistics import median

import pyspiel
from harness import TTT, Row, arena, seconds

from arena import Arena
from arena.api.tournaments import start
from arena.api.workspace import Sampling, Workspace
from arena.core.progress import silent
from arena.play.sampler import Span
from arena.policy.baselines import baseline
from arena.tournament import runner
from arena.workers.executor import Executor
from arena.workers.plan import Plan

AGENT = """
def act(observation, legal):
    for cell in (4, 0, 2, 6, 8):
        if observation[cell] == 0:
            return cell
    return legal[0]
"""
GAMES = 50_000


def their_loop(games):
    """The same agent against random. It keeps its own board, which is faster than a tensor."""
    names = {}
    exec(AGENT, names)
    act = names["act"]
    choice = random.choice
    game = pyspiel.load_game("tic_tac_toe")
    results = []
    for number in range(games):
        state = game.new_initial_state()
        cells = [0] * 9
        seat = 0
        while not state.is_terminal():
            legal = state.legal_actions()
            action = act(cells[:], legal) if seat == number % 2 else choice(legal)
            state.apply_action(action)
            cells[action] = seat + 1
            seat = 1 - seat
        results.append(state.returns())


def agents(folder):
    (folder / "agent.py").write_text(AGENT)
    with Arena(folder / "agents.db") as db:
        db.register("mine", folder / "agent.py", trust_code=True)
        seeds = itertools.count()
        ours = seconds(
            lambda: db.run(["mine"], against=["random"], games=GAMES, seed=next(seeds)), repeats=3
        )
    theirs = seconds(lambda: their_loop(2 * GAMES), repeats=3)
    job = "100,000 games of a code agent v random, played and stored"
    yield Row(job, ours, "OpenSpiel's Python loop", theirs, target=2)


@contextmanager
def cluster(folder):
    """Run a Dask scheduler and two workers on this machine. Gives the scheduler's address."""
    scheduler_file = folder / "dask.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    roles = {"scheduler": [], "worker": ["--nworkers", "2", "--nthreads", "1"]}
    with ExitStack() as stack:
        for role, options in roles.items():
            program = [sys.executable, "-m", f"distributed.cli.dask_{role}"]
            command = [*program, "--scheduler-file", scheduler_file, *local, *options]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.terminate)
        time.sleep(5)
        yield json.loads(scheduler_file.read_text())["address"]


def spreading(folder):
    seeds = itertools.count()
    entrants = ["mcts:simulations=100", "mcts:simulations=150"]

    def timed(*options, games=8000):
        job = ["run", *entrants, "--env", "connect-four", "--games", games, "--seed", next(seeds)]
        return arena(folder / "spread.db", *job, *options).seconds

    timed(games=10)  # compiles the search, which is cached
    one = timed("--workers", 1)
    two = timed("--workers", 2)
    job = "Connect Four, 32,000 games of MCTS, `--workers 2`"
    yield Row(job, two, "itself with `--workers 1`", one, target=1.7)

    with cluster(folder) as address:
        dask = timed("--scheduler", address)
    job = "The same on a Dask cluster of two"
    yield Row(job, dask, "itself with `--workers 2`", two, target=1 / 1.15)


def writer(folder):
    """The coordinator alone, with every batch played beforehand."""

    class Prepared(Executor):
        def play(self, plan, tasks, games):
            batches = [pickle.dumps(plan.play(task)) for task in tasks]
            starts.append(time.perf_counter())
            yield from map(pickle.loads, batches)

    starts = []
    times = []
    for attempt in range(3):
        with closing(Workspace(folder / f"writer-{attempt}.db")) as space:
            tournament = start(space, ["random", "naive"], Sampling(2_500_000))
            runner.finish(space.db, tournament, Prepared(), silent, print)
            times.append(time.perf_counter() - starts[-1])
    plan = Plan(TTT.spec, None, [baseline("random")], None, None)

    def play_a_million():
        batches = plan.sampler.batches([Span("5eed" * 8, (0, 0), 0, 10**6)])
        return [plan.play(batch) for batch in batches]

    playing = 10 * seconds(play_a_million)
    job = "The one writer storing 10,000,000 games"
    yield Row(job, median(times), "one worker playing them", playing, target=None)
