from fractions import Fraction

import numpy as np
import pytest

from arena.exact.backward import perfect_values
from arena.exact.forward import evaluate

from support import (
    TABLES,
    arbitrary,
    as_table,
    chances,
    exact_of,
    first_free,
    free,
    win_block_else_random,
    win_else_random,
)

FRACTIONS = {
    ("random", "random"): "737/1260 8/63 121/420",
    ("random", "naive"): "617/1890 86/945 367/630",
    ("naive", "random"): "27/32 5/72 25/288",
    ("naive", "naive"): "1/2 2/9 5/18",
    ("perfect", "random"): "75257/77760 2503/77760 0",
    ("random", "perfect"): "0 757/3402 2645/3402",
    ("perfect", "perfect"): "0 1 0",
}


def test_baselines_score_the_known_fractions(api):
    matrix = api.run(["random", "naive", "perfect"], games=1).set_index(["first", "second"])
    for lineup, fractions in FRACTIONS.items():
        assert exact_of(matrix.loc[lineup]) == pytest.approx(
            [Fraction(x) for x in fractions.split()], abs=1e-13
        )


@pytest.mark.parametrize("repeats", [1, 6])
def test_a_batch_of_lineups_agrees_with_a_tree_walk(repeats):
    players = [free, first_free, win_else_random, win_block_else_random, arbitrary(1)]
    lineups = np.array([(a, b) for a in range(5) for b in range(5)]).repeat(repeats, axis=0)
    figures = evaluate(TABLES, [as_table(player) for player in players], lineups)
    expected = np.array([chances(a, b) for a in players for b in players]).repeat(repeats, axis=0)
    assert figures.outcomes == pytest.approx(expected, abs=1e-13)
    assert figures.returns[:, 0] == pytest.approx(expected[:, 0] - expected[:, 2], abs=1e-13)


def test_values_of_positions():
    for_x = perfect_values(TABLES).max(axis=1) * (1 - 2 * TABLES.movers)
    assert for_x[0] == 0
    assert [(for_x == value).sum() for value in (1, 0, -1)] == [2310, 1052, 1158]
