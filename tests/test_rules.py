"""Published counts of tic-tac-toe's games and positions."""

from collections import Counter

import numpy as np

from support import TABLES, TTT, boards, winner_of


def expand(states):
    rows, actions = np.nonzero(TTT.legal(states))
    after = TTT.outcomes(states[rows], actions)
    return after.states[:, 0], after.rewards[:, 0, 0], after.finished[:, 0]


def test_counts_of_games():
    states, by_depth, by_length, by_result = TTT.starts()[0], [1], {}, Counter()
    for length in range(1, 10):
        states, rewards, finished = expand(states)
        by_depth.append(len(states))
        by_length[length] = finished.sum()
        by_result.update(rewards[finished].tolist())
        states = states[~finished]
    assert by_depth == [1, 9, 72, 504, 3024, 15120, 54720, 148176, 200448, 127872]
    assert list(by_length.values()) == [0, 0, 0, 0, 1440, 5328, 47952, 72576, 127872]
    assert by_result == {1: 131184, -1: 77904, 0: 46080}


def test_counts_of_positions():
    states, rewards, finished = expand(TABLES.states)
    everything = np.unique(np.concatenate([TABLES.states, states]))
    cells = TTT.observe(everything)
    assert np.bincount((cells > 0).sum(axis=1)).tolist() == [
        1,
        9,
        72,
        252,
        756,
        1260,
        1520,
        1140,
        390,
        78,
    ]
    assert Counter(dict(zip(states[finished], rewards[finished], strict=True)).values()) == {
        1: 626,
        -1: 316,
        0: 16,
    }
    assert (
        len({*np.min([TTT.from_cells(cells[:, order]) for order in TTT.symmetries()], axis=0)})
        == 765
    )


def test_the_tables_hold_every_position_with_a_move_to_make():
    assert sorted(
        "".join(".XO"[cell] for cell in row) for row in TTT.observe(TABLES.states)
    ) == sorted(boards())
    assert TABLES.positions == 4520


def test_a_win_on_the_last_free_cell_is_a_win(api):
    api.run(["random"], games=2000)
    full = [game for game in api.iter_games() if len(game["actions"]) == 9]
    assert {game["winner"] for game in full} == {"first", "draw"}
    assert all(game["winner"] == winner_of(game["actions"]) for game in full)
