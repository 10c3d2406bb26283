"""Connect Four, beside pgx at its best and OpenSpiel's C++ search."""

import itertools
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median

import numpy as np
import pyspiel
from harness import Row, arena, database, peer, seconds
from peers.peer_pgx import mlp_weights

from arena.core.luck import Luck
from arena.core.parallel import in_order
from arena.envs.registry import make
from arena.policy.baselines import baseline_policy
from arena.policy.network import OWN_OTHER, dense_stack
from arena.policy.q_policy import network_artifact
from arena.policy.selection import ActionSelection

ENV = make("connect-four")
GAMES, SIMULATIONS, SEARCHES = 2_000_000, 1000, 400


def pgx_rate(players):
    return max(peer("pgx_reset.py", players, batch)["games_per_s"] for batch in (256, 1024))


def columns(folder):
    """Whole processes, with every move stored. pgx is warm, restarts finished games and keeps no moves."""
    db, seeds = folder / "columns.db", itertools.count()
    layers, arrays = dense_stack(
        [(weight.T, bias) for weight, bias in mlp_weights("connect_four")],
        ["relu", "relu", "linear"],
    )
    [network] = database(
        db, [network_artifact(ENV, layers, arrays, OWN_OTHER, ActionSelection(ties="first"), [0])]
    )

    def ours(*arguments, games=GAMES):
        runs = [
            arena(db, "run", *arguments, "--env", ENV.spec, "--games", games, "--seed", next(seeds))
            for _ in range(3)
        ]
        return median(run[0] for run in runs), f"{max(run[1] for run in runs):.0f} MB of memory"

    (elapsed, note), theirs = ours("random", games=5_000_000), 5_000_000 / pgx_rate("random")
    yield Row(
        "Connect Four, 5,000,000 random games stored, whole process",
        elapsed,
        "pgx, warm",
        theirs,
        5,
        note,
    )
    (elapsed, note), rate = ours(network, "--against", "random"), pgx_rate("mlp")
    yield Row(
        "Connect Four, 2,000,000 games of a network v random, likewise",
        elapsed,
        "pgx, warm",
        GAMES / rate,
        2,
        note,
    )
    arena(db, "train", "network", "trained", "--env", ENV.spec, "--episodes", 2000)
    elapsed, _ = ours("trained", "--against", "random", "--openings", 6, games=GAMES // 4)
    yield Row(
        "Connect Four, 1,000,000 games of a trained network from openings",
        elapsed,
        "pgx, warm",
        GAMES / 2 / rate,
        None,
    )


def their_bot(game, simulations, seed):
    return pyspiel.MCTSBot(
        game, pyspiel.RandomRolloutEvaluator(1, seed), 2, simulations, 1000, True, seed, False
    )


def their_searches(seed):
    game = pyspiel.load_game("connect_four")
    bot, start = their_bot(game, SIMULATIONS, seed), time.perf_counter()
    for _ in range(SEARCHES // 2):
        bot.step(game.new_initial_state())
    return time.perf_counter() - start


def score_against_openspiel(games=400, simulations=200):
    game, ours, points = (
        pyspiel.load_game("connect_four"),
        baseline_policy(f"mcts:simulations={simulations}", ENV),
        0,
    )
    for number in range(games):
        state, states, bot = (
            game.new_initial_state(),
            ENV.position(""),
            their_bot(game, simulations, number),
        )
        luck = Luck.of(np.zeros(1, np.uint64), np.array([number]))
        while not state.is_terminal():
            mine = state.current_player() == number % 2
            action = (
                int(ours.probabilities(states, luck.at(len(state.history()))).argmax())
                if mine
                else bot.step(state)
            )
            state.apply_action(action)
            states = ENV.place(states, np.array([action]))
        points += (state.returns()[number % 2] + 1) / 2
    return points / games


def search(folder):
    policy, states = (
        baseline_policy(f"mcts:simulations={SIMULATIONS}", ENV),
        ENV.position("").repeat(SEARCHES // 2, axis=0),
    )
    ours = seconds(lambda: list(in_order(policy.probabilities, [states, states], 2)))
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        theirs = min(max(pool.map(their_searches, (1, 2))) for _ in range(3))
    note = (
        f"scores {100 * score_against_openspiel():.0f}% against it in 400 games at 200 simulations"
    )
    yield Row(
        "400,000 MCTS simulations from the empty board",
        ours,
        "OpenSpiel, C++, two processes",
        theirs,
        2,
        note,
    )
