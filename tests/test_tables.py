"""Every way of saving a table must give the same play, or a question, or a clear refusal."""

import pickle
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from table_forms import (
    DIGITS,
    FORMS,
    LETTERS,
    as_tuple,
    best_move,
    board_value,
    entries,
    joined,
    q_table,
    q_values,
    row_and_column,
)

from arena import AmbiguousFileError, PolicyFileError
from arena.core.messages import for_http, for_terminal
from arena.importers.layout import Layout
from arena.importers.marks import symbol
from arena.importers.read import from_files
from arena.importers.request import Request
from arena.importers.structure.tables.boards import board_tables
from arena.importers.structure.tables.records import from_tree
from arena.policy.q_policy import QPolicy

from support import TABLES, TTT, arbitrary, as_table, boards, free, mover, put, result, write_csv


def read(*contents, **options):
    return from_files(contents, Request(None, Layout.of(options)))


def probabilities(imported):
    return QPolicy(TTT, imported.artifact).probabilities(TABLES.states)


@cache
def expected_probabilities():
    return as_table(lambda board: [best_move(board)])


def candidates_for(contents, **options):
    with pytest.raises(AmbiguousFileError) as raised:
        read(contents, **options)
    return raised.value.candidates


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_play(form):
    make_file, options = FORMS[form]
    imported = read(make_file(), **options)
    assert np.array_equal(probabilities(imported), expected_probabilities())


def test_a_file_for_each_seat():
    files = [pickle.dumps(q_table(as_tuple, mark)) for mark in "XO"]
    assert np.array_equal(probabilities(read(*files, **DIGITS)), expected_probabilities())


def test_a_python_2_pickle():
    # {("X........", 4): 0.5, ("X........", 8): 0.25}
    contents = b"(dp0\n(S'X........'\np1\nI4\ntp2\nF0.5\ns(g1\nI8\ntp3\nF0.25\ns."
    imported = read(contents, **LETTERS, ties="random", actions="from-0")
    [reply] = QPolicy(TTT, imported.artifact).probabilities(TTT.position("1"))
    assert reply[4] == 1


def test_piece_counts_settle_the_second_seat_but_not_the_first():
    second_seat = q_table(lambda board: as_tuple(board, (7, 0, 5)), "O")
    imported = read(pickle.dumps(second_seat))
    assert imported.layout.seats == "second"
    its_turns = TABLES.movers == 1
    assert np.array_equal(probabilities(imported)[its_turns], expected_probabilities()[its_turns])

    first_seat = q_table(as_tuple, "X")
    marks = {candidate["marks"] for candidate in candidates_for(pickle.dumps(first_seat))}
    assert marks == {"empty=0,first=1,second=2", "empty=0,first=2,second=1"}


def test_the_classic_csv_is_not_assumed_when_one_seat_could_be_either_mark(tmp_path):
    player = arbitrary(0)

    def first_seat_only(board):
        return player(board) if mover(board) == "X" else []

    path = write_csv(tmp_path / "table.csv", first_seat_only)
    marks = {candidate["marks"] for candidate in candidates_for(path.read_bytes())}
    assert len(marks) == 2


def file_with_ties():
    table = {}
    for board in boards():
        table[as_tuple(board)] = {cell: round(value) for cell, value in q_values(board).items()}
    return pickle.dumps(table)


def test_every_candidate_can_be_pasted_and_plays_differently():
    contents = file_with_ties()
    candidates = candidates_for(contents)
    assert len(candidates) == 6
    assert {name for candidate in candidates for name in candidate} == {"marks", "ties"}
    plays = {probabilities(read(contents, **candidate)).tobytes() for candidate in candidates}
    assert len(plays) == 6


def test_a_question_is_worded_for_whoever_gets_it():
    with pytest.raises(AmbiguousFileError) as raised:
        read(file_with_ties())
    message = raised.value.message
    assert "  --marks empty=0,first=1,second=2\n" in for_terminal(message)
    assert "  `marks='empty=0,first=1,second=2'`\n" in str(raised.value)
    assert "  `marks=empty=0,first=1,second=2`\n" in for_http(message, {})


def test_a_refusal_quotes_marks_for_whoever_gets_it():
    table = {" " * 9: q_values("." * 9)}
    with pytest.raises(PolicyFileError) as raised:
        read(pickle.dumps(table), marks="empty=X,first= ,second=O")
    assert "with --marks 'empty=X,first= ,second=O'." in for_terminal(raised.value.message)
    assert "with `marks='empty=X,first= ,second=O'`." in str(raised.value)


def test_it_asks_which_table():
    visits = {board: {cell: cell + 1 for cell in free(board)} for board in boards()}
    contents = pickle.dumps({"q": q_table(), "visits": visits})
    keys = [candidate["key"] for candidate in candidates_for(contents, **LETTERS)]
    assert keys == ["q", "visits"]
    imported = read(contents, key="q", **LETTERS)
    assert np.array_equal(probabilities(imported), expected_probabilities())


def test_it_asks_whose_values():
    first_seat_rewards = {"first": 1, "second": -1}
    table = {}
    for board, cell, value in entries():
        after = put(board, cell)
        table[after] = first_seat_rewards.get(result(after), 0) + value / 10
    answers = {candidate.get("values_for") for candidate in candidates_for(pickle.dumps(table))}
    assert {"first", "mover"} <= answers


def images(board, symmetry):
    grid = np.array(list(board)).reshape(3, 3)
    sides = [grid, grid.T] if symmetry == "all" else [grid]
    return ["".join(np.rot90(side, turns).flat) for side in sides for turns in range(4)]


@pytest.mark.parametrize("symmetry", ["rotations", "all"])
def test_a_table_of_one_board_from_each_family(symmetry):
    @cache
    def symmetric_value(board):
        return board_value(min(images(board, symmetry)))

    def move_values(board):
        return {cell: symmetric_value(put(board, cell)) for cell in free(board)}

    def best_moves(board):
        values = move_values(board)
        return [cell for cell, value in values.items() if value == max(values.values())]

    canonical = [board for board in boards() if board == max(images(board, symmetry))]
    table = {board: move_values(board) for board in canonical}
    imported = read(pickle.dumps(table), **LETTERS, ties="random")
    assert imported.layout.symmetry == symmetry
    assert np.allclose(probabilities(imported), as_table(best_moves))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text.replace(",0.5", ",high", 1), "line 2 has 'high'"),
        (lambda text: text.replace(",0.5", "", 1), "line 2 has 2 fields"),
        (lambda text: text.replace("[0, 0, 0]]", "[0, 0]]", 1), "not like the others"),
        (lambda text: text.replace("'X'", "'Y'", 1), "three are expected"),
        (lambda text: text + text.splitlines()[1].replace("0.5", "0.7"), "appears again"),
        (lambda text: text.replace('",1,', '",12,', 1), "not actions"),
        (lambda text: text.splitlines()[0], "no rows"),
        (lambda text: text.encode("utf-16").decode("latin1"), "save it as UTF-8"),
    ],
)
def test_a_flawed_csv_is_refused_with_the_cause(tmp_path, spoil, message):
    text = write_csv(tmp_path / "table.csv", lambda board: free(board)[:1]).read_text()
    with pytest.raises(PolicyFileError, match=message):
        read(spoil(text).encode("latin1"))


def as_array(cells):
    return np.array(cells, object if None in cells else None)


MARKS = [
    (0, 1, 2),
    (0, 1, -1),
    (0.0, 1.0, -1.0),
    (" ", "X", "O"),
    ("-", "x", "o"),
    ("_", "X", "O"),
    (2, 0, 1),
    (None, "X", "O"),
    (0, "X", "O"),
]
STATE_SPELLINGS = {
    "tuple": tuple,
    "printed list": lambda cells: str(list(cells)),
    "printed rows": lambda cells: str([cells[:3], cells[3:6], cells[6:]]),
    "run on": lambda cells: joined("", cells).replace(".0", ""),
    "bars": lambda cells: joined("|", cells),
    "printed grid": lambda cells: str(as_array(cells).reshape(3, 3)),
    "printed numpy scalars": lambda cells: repr(tuple(as_array(cells))),
}
KEY_SPELLINGS = {
    "pair": lambda state, cell: (state, cell),
    "colon": lambda state, cell: f"{state}:{cell}",
    "printed pair": lambda state, cell: str((state, row_and_column(cell))),
}


@given(
    marks=st.sampled_from(MARKS),
    state_spelling=st.sampled_from(list(STATE_SPELLINGS)),
    key_spelling=st.sampled_from(list(KEY_SPELLINGS)),
    rng=st.randoms(use_true_random=True),
)
def test_keys_survive_any_spelling(marks, state_spelling, key_spelling, rng):
    written = rng.sample(entries(), 150)
    table = {}
    for board, cell, value in written:
        state = STATE_SPELLINGS[state_spelling](as_tuple(board, marks))
        table[KEY_SPELLINGS[key_spelling](state, cell)] = value

    [found] = board_tables(from_tree(table, 9), TTT).values()
    values = found.values["row-column" if key_spelling == "printed pair" else "from-0"]
    mark_of = dict(zip(map(symbol, marks), ".XO", strict=True))
    read_back = set()
    for row, cell in np.argwhere(~np.isnan(values)):
        board = "".join(mark_of[found.symbols[code]] for code in found.boards[row])
        read_back.add((board, cell, values[row, cell]))
    assert read_back == set(written)
