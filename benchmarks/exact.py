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
    """Uniform play, where nothing can be pruned. Building a policy's table is not timed."""
    env = tabular(TTT)
    tables = tabulate([load(baseline("random"), TTT)], env)
    lineups = np.zeros((1, 2), int)
    game = pyspiel.load_game("tic_tac_toe")
    uniform = pyspiel.UniformPolicy()
    listed = pyspiel.UniformRandomPolicy(game)

    def their_pair(policy, by_information_state):
        start = game.new_initial_state()
        return pyspiel.expected_returns(start, [policy] * 2, -1, by_information_state)[0]

    def their_response():
        response = pyspiel.TabularBestResponse(game, 1, listed)
        return response.value_from_state(game.new_initial_state())

    assert np.isclose(evaluate(env, tables, lineups).returns[0, 0], their_pair(uniform, False))
    assert np.isclose(best_response(env, tables[0], 0), their_response())

    theirs = min(
        seconds(lambda: their_pair(uniform, False), repeats=3),
        seconds(lambda: their_pair(listed, True), repeats=1),
    )
    ours = seconds(lambda: evaluate(env, tables, lineups), repeats=101)
    yield Row("One exact pair", ours, "OpenSpiel, C++", theirs, target=50)

    ours = seconds(lambda: best_response(env, tables[0], 0), repeats=101)
    theirs = seconds(their_response, repeats=1)
    yield Row("One best response", ours, "OpenSpiel, C++", theirs, target=1000)
