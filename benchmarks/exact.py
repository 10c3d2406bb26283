"""Exact figures for tic-tac-toe, beside OpenSpiel's fastest way to each."""

import numpy as np
import pyspiel
from harness import TTT, Row, seconds

from arena.envs.tabular import tabular
from arena.exact.forward import evaluate
from arena.exact.weaknesses import best_response
from arena.policy.baselines import baseline
from arena.policy.loading import load, tabulate


def solving(folder):
    """Uniform play, where nothing can be pruned. Neither side is charged for building its policy's table."""
    env, game = tabular(TTT), pyspiel.load_game("tic_tac_toe")
    tables, lineups = tabulate([load(baseline("random"), TTT)], env), np.zeros((1, 2), int)
    uniform, listed = pyspiel.UniformPolicy(), pyspiel.UniformRandomPolicy(game)

    def their_pair(policy, by_information_state):
        return pyspiel.expected_returns(
            game.new_initial_state(), [policy] * 2, -1, by_information_state
        )[0]

    def their_response():
        return pyspiel.TabularBestResponse(game, 1, listed).value_from_state(
            game.new_initial_state()
        )

    assert np.isclose(evaluate(env, tables, lineups).returns[0, 0], their_pair(uniform, False))
    assert np.isclose(best_response(env, tables[0], 0), their_response())
    theirs = min(
        seconds(lambda: their_pair(uniform, False), 3),
        seconds(lambda: their_pair(listed, True), 1),
    )
    yield Row(
        "One exact pair",
        seconds(lambda: evaluate(env, tables, lineups), 101),
        "OpenSpiel, C++",
        theirs,
        50,
    )
    ours = seconds(lambda: best_response(env, tables[0], 0), 101)
    yield Row("One best response", ours, "OpenSpiel, C++", seconds(their_response, 1), 1000)
