from functools import cache

import pytest

from support import (
    START,
    arbitrary,
    chances,
    first_free,
    free,
    mover,
    put,
    result,
    win_block_else_random,
    win_else_random,
    winner_of,
    write_csv,
)


@pytest.mark.parametrize(
    ("player", "exploitability", "worst_case_loss"),
    [
        (free, [874 / 945, 191 / 192], [887 / 945, 191 / 192]),
        (first_free, [1, 1], [1, 1]),
        (win_else_random, [866 / 945, 191 / 192], [58 / 63, 191 / 192]),
        (win_block_else_random, [2 / 5, 89 / 96], [7 / 15, 89 / 96]),
    ],
)
def test_best_responses_and_results_against_random(
    api, tmp_path, player, exploitability, worst_case_loss
):
    api.register("mine", write_csv(tmp_path / "mine.csv", player))
    audit = api.audit("mine")
    assert audit["exploitability"].tolist() == pytest.approx(exploitability)
    assert audit["worst_case_loss"].tolist() == pytest.approx(worst_case_loss)
    figures = audit[["win_vs_random", "draw_vs_random", "loss_vs_random"]].to_numpy().ravel()
    assert figures == pytest.approx([*chances(player, free), *chances(free, player)[::-1]])


def test_perfect_play_cannot_lose(cli):
    assert cli("audit", "perfect").stdout.startswith(
        "perfect cannot lose as X, and cannot lose as O."
    )
    assert {
        (row["worst_case_loss"], row["shortest_loss"], row["blunders"])
        for row in cli.json("audit", "perfect")
    } == {(0, None, 0)}


@cache
def value(board):
    """To the player who has just moved."""
    return (
        int(result(board) != "draw")
        if result(board)
        else -max(value(put(board, cell)) for cell in free(board))
    )


def test_the_shortest_loss_is_a_game_that_the_policy_plays(api, tmp_path):
    api.register("mine", write_csv(tmp_path / "mine.csv", player := win_block_else_random))
    for row, mark, winner, length in zip(
        api.audit("mine").itertuples(), "XO", ("second", "first"), (8, 7), strict=True
    ):
        board, chance = START, 1
        for action in row.shortest_loss:
            if mover(board) == mark:
                chance *= (action in player(board)) / len(player(board))
            board = put(board, action)
        assert winner_of(row.shortest_loss) == winner
        assert len(row.shortest_loss) <= length
        assert row.shortest_loss_chance == pytest.approx(chance)


def test_blunders_agree_with_a_tree_walk(api, tmp_path):
    api.register("mine", write_csv(tmp_path / "mine.csv", player := arbitrary(3)), seats="second")
    expected = {}

    def walk(board, chance):
        cells = [] if result(board) else player(board) if mover(board) == "O" else free(board)
        for cell in cells:
            if mover(board) == "O" and value(put(board, cell)) < -value(board):
                expected[board, cell] = expected.get((board, cell), 0) + chance
            walk(put(board, cell), chance / len(cells))

    walk(START, 1)
    blunders = api.blunders("mine")
    assert {
        ("".join(row.position.split()), row.action): row.frequency for row in blunders.itertuples()
    } == pytest.approx(expected)
    assert blunders["frequency"].is_monotonic_decreasing
    board = "".join(blunders["position"][0].split())
    assert blunders["better_actions"][0] == [
        cell for cell in free(board) if value(put(board, cell)) == -value(board)
    ]


def test_unseen_states_and_twins(api, tmp_path):
    api.register(
        "opener",
        write_csv(tmp_path / "a.csv", lambda board: [4] * (board == START)),
        seats="both",
        marks="empty=0,own=X,other=O",
        actions="from-1",
        ties="random",
    )
    api.register(
        "centre",
        write_csv(tmp_path / "b.csv", lambda board: [4] if board == START else free(board)),
    )
    first, second = api.audit("opener").to_dict("records")
    assert (first["identical_to"], second["identical_to"]) == ("centre@1", "centre@1, random")
    assert 1 - 1 / 3 < first["unseen_share"] < 1 - 1 / 5
    assert second["unseen_share"] == 1
    assert api.audit("centre")["unseen_share"].tolist() == [0, 0]


def test_inspect_shows_values_beside_perfect_moves(cli, tmp_path):
    cli("register", "low", write_csv(tmp_path / "low.csv", first_free))
    rows = cli.json("inspect", "low", "1")
    assert rows == cli.json("inspect", "low", "x../.../...")
    assert [(row["label"], row["value"]) for row in rows if row["probability"]] == [("2", 0.5)]
    assert [row["label"] for row in rows if row["perfect"]] == ["5"]
    assert cli("inspect", "low", "1").stdout.splitlines()[4].split()[-3:] == [
        "loss",
        "draw*",
        "loss",
    ]
    for position, message in {
        "1,1": "not legal",
        "XX.......": "No game reaches",
        "1 4 2 5 3": "over",
        "X.": "9 cells",
    }.items():
        assert message in cli.error("inspect", "low", position)
