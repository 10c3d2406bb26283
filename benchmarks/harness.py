"""Timing, and the policies that the benchmarks enter."""

import json
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from peers.peer_pgx import mlp_weights

from arena.envs.registry import make
from arena.envs.tabular import tabular
from arena.policy.network import Encoding, dense_stack
from arena.policy.q_policy import network_artifact, table_artifact
from arena.policy.selection import ActionSelection
from arena.store import policies
from arena.store.database import Database

PEERS = Path(__file__).parent / "peers"
TTT = make("tic-tac-toe")

# A process inherits its parent's peak memory, so a small one stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class Row:
    """Seconds for the same work. `target` is the least ratio of `peer_s` to `arena_s` that we aim for."""

    job: str
    arena_s: float
    peer: str
    peer_s: float
    target: float | None
    note: str = ""


def seconds(work, repeats=5):
    """The median of warm runs."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def process(*command):
    """Seconds and peak megabytes of a whole Python process."""
    arguments = [sys.executable, "-c", _MEASURE, sys.executable, *map(str, command)]
    elapsed, peak = subprocess.run(arguments, check=True, capture_output=True).stdout.split()
    return float(elapsed), int(peak) / (1e6 if sys.platform == "darwin" else 1e3)


def arena(db, *arguments):
    return process("-m", "arena", "--db", db, *arguments)


def peer(script, *arguments):
    command = [sys.executable, PEERS / script, *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def greedy_table(seed):
    """With seed 0, the table that the peers play."""
    states = tabular(TTT).states
    cells, movers = TTT.observe(states), TTT.seat(states)[:, None]
    relative = np.where((cells > 0) & (movers == 1), 3 - cells, cells)
    values = np.random.default_rng(seed).random((3**9, 9), dtype="f4")[relative @ 3 ** np.arange(9)]
    return table_artifact(TTT, states, values, ActionSelection(), [0, 1])


def varied_table(seed):
    """A table with many ties, so that its games vary."""
    states = tabular(TTT).states
    return table_artifact(
        TTT,
        states,
        np.random.default_rng(seed).integers(0, 3, (len(states), 9)) / 2,
        ActionSelection(),
        [0, 1],
    )


def network():
    """The network that the peers play."""
    weights = [(weight.T, bias) for weight, bias in mlp_weights("tic_tac_toe")]
    layers, arrays = dense_stack(weights, ["relu", "relu", "linear"])
    encoding = Encoding([[[0], [1], [-1]], [[0], [-1], [1]]])
    return network_artifact(TTT, layers, arrays, encoding, ActionSelection(ties="first"), [0, 1])


def database(path, artifacts):
    """A new database that holds `artifacts`. Gives their names."""
    path.unlink(missing_ok=True)
    db = Database(path)
    with db.write() as connection:
        for number, artifact in enumerate(artifacts):
            policies.add(connection, f"p{number}", artifact, "benchmark", {})
    db.close()
    return [f"p{number}" for number in range(len(artifacts))]
