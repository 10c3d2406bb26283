"""One policy, saved in the ways that people save tables. Every way must give the same play."""

import gzip
import io
import json
import pickle
from collections import defaultdict, namedtuple
from enum import Enum
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena import AmbiguousFileError, PolicyFileError
from arena.importers.boards import board_tables
from arena.importers.keys import symbol
from arena.importers.layout import Layout
from arena.importers.read import from_files
from arena.importers.records import from_tree
from arena.importers.request import Request
from arena.policy.q_policy import QPolicy

from support import TABLES, TTT, arbitrary, as_table, boards, free, mover, put, result, write_csv

DIGITS = {"marks": "empty=0,first=1,second=2"}
SIGNS = {"marks": "empty=0,first=1,second=-1"}
LETTERS = {"marks": "empty=.,first=X,second=O"}
State = namedtuple("State", "cells")


class Mark(Enum):
    EMPTY, X, O = 0, 1, 2  # noqa: E741


class Agent:
    def __init__(self, table):
        self.epsilon, self.rewards, self.q = 0.1, [1, 0, -1] * 10, table


def ints(board, values=(0, 1, 2)):
    return tuple(values[".XO".index(mark)] for mark in board)


def digits(board):
    return "".join(map(str, ints(board)))


def worth(board):
    return (int(digits(board), 3) * 7919 % 10007 - 5000) / 8192 + 2**-14


@cache
def q(board):
    return {cell: worth(put(board, cell)) for cell in free(board)}


def vector(board, filler=0.0):
    return [q(board).get(cell, filler) for cell in range(9)]


def entries():
    return [(board, cell, value) for board in boards() for cell, value in q(board).items()]


def seat(mark):
    return [board for board in boards() if mover(board) == mark]


def dense(order=1, filler=0.0):
    array = np.zeros((3**9, 9))
    for board in boards():
        array[int(digits(board)[::order], 3)] = vector(board, filler)
    return array


def saved(save, value):

    save(buffer := io.BytesIO(), value)
    return buffer.getvalue()


def dumps(value):
    return json.dumps(value).encode()


def lines(rows, header=None):
    return "\n".join([*([header] if header else []), *rows]).encode()


@cache
def expected():
    return as_table(lambda board: [max(q(board), key=q(board).get)])


def read(*contents, **options):
    return from_files(contents, Request(None, Layout.of(options)))


def plays(imported):
    return QPolicy(TTT, imported.artifact).probabilities(TABLES.states)


P = pickle.dumps
FORMS = {
    "tuple to array": (lambda: P({ints(b): np.array(vector(b)) for b in boards()}), DIGITS),
    "protocol 0": (lambda: P({ints(b): vector(b, -np.inf) for b in boards()}, 0), DIGITS),
    "protocol 2, numpy": (
        lambda: P({tuple(np.array(ints(b))): np.float32(vector(b)) for b in boards()}, 2),
        DIGITS,
    ),
    "protocol 5, 3x3": (
        lambda: P({ints(b): np.reshape(vector(b, np.nan), (3, 3)) for b in boards()}, 5),
        DIGITS,
    ),
    "gzip": (lambda: gzip.compress(P({b: q(b) for b in boards()})), LETTERS),
    "defaultdicts": (
        lambda: P(
            defaultdict(
                partial(defaultdict, float), {b: defaultdict(float, q(b)) for b in boards()}
            )
        ),
        LETTERS,
    ),
    "agent": (lambda: P(Agent({(ints(b), c): v for b, c, v in entries()})), DIGITS),
    "table and settings": (lambda: P(({b: q(b) for b in boards()}, 0.1)), LETTERS),
    "two dumps": (lambda: P({"episodes": 5}) + P({b: q(b) for b in boards()}), LETTERS),
    "named tuples of enums": (
        lambda: P({State(tuple(map(Mark, ints(b)))): q(b) for b in boards()}),
        DIGITS,
    ),
    "nested tuples": (
        lambda: P(
            {
                (tuple(zip(*[iter(ints(b))] * 3, strict=True)), divmod(c, 3)): v
                for b, c, v in entries()
            }
        ),
        DIGITS,
    ),
    "column then row": (lambda: P({(b, divmod(c, 3)[::-1]): v for b, c, v in entries()}), LETTERS),
    "actions from 1": (lambda: P({(b, c + 1): v for b, c, v in entries()}), LETTERS),
    "one-hot actions": (
        lambda: P({(ints(b), tuple(int(c == n) for n in range(9))): v for b, c, v in entries()}),
        DIGITS,
    ),
    "end markers": (
        lambda: P({"terminal": 0, "XXXOO....": 0, **{b: q(b) for b in boards()}}),
        LETTERS,
    ),
    "no action at the end": (
        lambda: P({("XXXOO....", None): 0} | {(b, c): v for b, c, v in entries()}),
        LETTERS,
    ),
    "ten slots": (lambda: P({b: [0, *vector(b)] for b in boards()}), LETTERS),
    "columns first": (
        lambda: P({b: np.reshape(vector(b), (3, 3)).T for b in boards()}),
        LETTERS | {"actions": "column-row"},
    ),
    "run-on row and column": (
        lambda: dumps(
            {b: {"{}{}".format(*divmod(c, 3)): v for c, v in q(b).items()} for b in boards()}
        ),
        LETTERS,
    ),
    "two lists": (
        lambda: dumps({"states": boards(), "q_values": list(map(vector, boards()))}),
        LETTERS,
    ),
    "actions on the first axis": (
        lambda: saved(np.save, np.moveaxis(dense().reshape([3] * 9 + [9]), -1, 0)),
        DIGITS,
    ),
    "pandas, no names": (lambda: pd.DataFrame(entries()).to_csv().encode(), LETTERS),
    "pandas, a series": (
        lambda: pd.Series({(b, c): v for b, c, v in entries()}).to_csv().encode(),
        LETTERS,
    ),
    "pandas, a column a cell": (
        lambda: (
            pd.DataFrame([[*ints(b), *vector(b)] for b in boards()])
            .add_prefix("c")
            .to_csv()
            .encode()
        ),
        DIGITS,
    ),
    "pandas, numpy 2 lists": (
        lambda: (
            pd.DataFrame({"state": boards(), "q": [list(np.array(vector(b))) for b in boards()]})
            .to_csv()
            .encode()
        ),
        LETTERS,
    ),
    "action first": (
        lambda: P({c: {b: q(b)[c] for b in boards() if c in q(b)} for c in range(9)}),
        LETTERS,
    ),
    "None for empty": (
        lambda: P({ints(b, (None, "x", "o")): q(b) for b in boards()}),
        {"marks": "empty=None,first=X,second=O"},
    ),
    "numbered cells": (
        lambda: P(
            {
                "".join(m if m != "." else str(n + 1) for n, m in enumerate(b)): q(b)
                for b in boards()
            }
        ),
        {"marks": "empty= ,first=X,second=O"},
    ),
    "bytes": (
        lambda: P({np.array(ints(b, (0.0, 1, -1))).tobytes(): q(b) for b in boards()}),
        SIGNS,
    ),
    "turn in the key": (lambda: P({(b, mover(b)): q(b) for b in boards()}), {}),
    "turn in the string": (lambda: dumps({b + mover(b): vector(b) for b in boards()}), {}),
    "a table for each mark": (lambda: P({m.lower(): {b: q(b) for b in seat(m)} for m in "XO"}), {}),
    "a table for each player": (
        lambda: P(
            {f"player{n}": {ints(b): q(b) for b in seat(m)} for n, m in ((1, "X"), (2, "O"))}
        ),
        DIGITS,
    ),
    "own and other": (
        lambda: P({ints(b, (0, 1, -1) if mover(b) == "X" else (0, -1, 1)): q(b) for b in boards()}),
        {"marks": "empty=0,own=1,other=-1"},
    ),
    "boards after the move": (
        lambda: P({str(np.array(ints(put(b, c), (0.0, 1, -1)))): v for b, c, v in entries()}),
        {},
    ),
    "values for the first seat": (
        lambda: P({put(b, c): v if mover(b) == "X" else -v for b, c, v in entries()}),
        {"values_for": "first"},
    ),
    "base 3": (lambda: P({int(digits(b), 3): q(b) for b in boards()}), DIGITS),
    "the move itself": (lambda: dumps({b: max(q(b), key=q(b).get) for b in boards()}), LETTERS),
    "json, spaces": (
        lambda: dumps({b.replace(".", " "): q(b) for b in boards()}),
        {"marks": "empty= ,first=x,second=o"},
    ),
    "json, joined": (lambda: dumps({f"{digits(b)}_{c}": v for b, c, v in entries()}), DIGITS),
    "json, joined with spaces": (
        lambda: dumps({f"{b.replace('.', ' ')}|{c}": v for b, c, v in entries()}),
        {"marks": "empty= ,first=x,second=o"},
    ),
    "json, printed pair": (
        lambda: dumps({str((tuple(np.array(ints(b))), divmod(c, 3))): v for b, c, v in entries()}),
        DIGITS,
    ),
    "json, printed string": (lambda: dumps({str((b, c)): v for b, c, v in entries()}), LETTERS),
    "json, run-on signs": (
        lambda: dumps({"".join(map(str, ints(b, (0, 1, -1)))): vector(b, None) for b in boards()}),
        SIGNS,
    ),
    "json, blanks between commas": (
        lambda: dumps(
            {
                ",".join(ints(b, ("", "X", "O"))): {
                    "{},{}".format(*divmod(c, 3)): v for c, v in q(b).items()
                }
                for b in boards()
            }
        ),
        {"marks": "empty=,first=X,second=O"},
    ),
    "json, base 3": (
        lambda: dumps(
            {
                "q": {int(digits(b)[::-1], 3): vector(b) for b in boards()},
                "alpha": 0.1,
                "n": 3,
                "a": 1,
            }
        ),
        DIGITS,
    ),
    "json, records": (
        lambda: dumps([{"Action": c, "State": ints(b), "Q": v} for b, c, v in entries()]),
        DIGITS,
    ),
    "json, pairs": (lambda: dumps([[b, list(q(b).items())] for b in boards()]), LETTERS),
    "json, triples": (lambda: dumps([[ints(b), c, v] for b, c, v in entries()]), DIGITS),
    "json, rows": (lambda: dumps(dense().tolist()), DIGITS),
    "json, from Windows": (
        lambda: (
            json.dumps({b: q(b) for b in boards()}, indent=1)
            .replace("\n", "\r\n")
            .encode("utf-8-sig")
        ),
        LETTERS,
    ),
    "printed dict": (
        lambda: str({ints(b): np.array(vector(b)) for b in boards()}).encode(),
        DIGITS,
    ),
    "long": (lambda: lines(f"{digits(b)},{c},{v}" for b, c, v in entries()), DIGITS),
    "long, zeros lost": (
        lambda: lines((f"{int(digits(b))},{c},{v}" for b, c, v in entries()), "state,action,value"),
        DIGITS,
    ),
    "long, unquoted": (lambda: lines(f"{ints(b)},{c},{v}" for b, c, v in entries()), DIGITS),
    "long, shuffled": (
        lambda: lines(
            (f"{n}\t{v}\t{c}\t{b}\t7" for n, (b, c, v) in enumerate(entries())),
            "\tQ Value\tMove\tBoard\tvisits",
        ),
        LETTERS,
    ),
    "long, European": (
        lambda: lines(
            (f"{b};{c};{str(v).replace('.', ',')};" for b, c, v in entries()),
            "My table\r\n\r\nSTATE;ACTION;Q_VALUE;",
        ),
        LETTERS,
    ),
    "wide": (
        lambda: lines(
            (",".join([b, *map(str, vector(b, ""))]) for b in boards()), ",0,1,2,3,4,5,6,7,8"
        ),
        LETTERS,
    ),
    "wide, reversed": (
        lambda: lines(
            (",".join([b, *map(str, vector(b)[::-1])]) for b in boards()),
            "state," + ",".join(f"a{9 - n}" for n in range(9)),
        ),
        LETTERS,
    ),
    "wide, in groups": (
        lambda: lines(
            f"{b[:3]} {b[3:6]} {b[6:]}, " + ", ".join(map(str, vector(b, "  -  ")))
            for b in boards()
        ),
        LETTERS,
    ),
    "wide, a column a cell": (
        lambda: lines(" ".join(map(str, [*ints(b), *vector(b)])) for b in boards()),
        DIGITS,
    ),
    "wide, after a colon": (lambda: lines(f"{ints(b)}: {vector(b)}" for b in boards()), DIGITS),
    "wide, in one field": (
        lambda: lines((f'{b},"{vector(b)}"' for b in boards()), "state,q_values"),
        LETTERS,
    ),
    "savetxt": (lambda: saved(np.savetxt, dense()), DIGITS),
    "npy": (lambda: saved(np.save, dense(-1)), DIGITS),
    "npy, an axis a cell": (
        lambda: saved(np.save, dense(filler=-1e9).reshape([3] * 9 + [9])),
        DIGITS,
    ),
    "npy, dict": (lambda: saved(np.save, {b: q(b) for b in boards()}), LETTERS),
    "npz": (
        lambda: saved(
            lambda file, table: np.savez_compressed(file, q=table, rewards=np.ones(50)),
            dense(filler=np.nan),
        ),
        DIGITS,
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_play(form):
    contents, options = FORMS[form]
    assert np.array_equal(plays(read(contents(), **options)), expected())


def test_a_file_for_each_seat():
    files = [P({ints(b): q(b) for b in seat(mark)}) for mark in "XO"]
    assert np.array_equal(plays(read(*files, **DIGITS)), expected())


def test_a_python_2_pickle():
    table = b"(dp0\n(S'X........'\np1\nI4\ntp2\nF0.5\ns(g1\nI8\ntp3\nF0.25\ns."
    assert (
        plays(read(table, **LETTERS, ties="random", actions="from-0"))[
            TABLES.rows(TTT.position("1"))[0][0], 4
        ]
        == 1
    )


def question(contents, **options):
    with pytest.raises(AmbiguousFileError) as asked:
        read(contents, **options)
    return asked.value.candidates


def test_piece_counts_settle_the_second_seat_but_not_the_first():
    second = read(P({ints(b, (7, 0, 5)): q(b) for b in seat("O")}))
    assert second.layout.seats == "second"
    assert np.array_equal(plays(second)[TABLES.movers == 1], expected()[TABLES.movers == 1])
    marks = {candidate["marks"] for candidate in question(P({ints(b): q(b) for b in seat("X")}))}
    assert marks == {"empty=0,first=1,second=2", "empty=0,first=2,second=1"}


def test_the_classic_csv_is_not_assumed_when_one_seat_could_be_either_mark(tmp_path):
    player = arbitrary(0)
    path = write_csv(tmp_path / "table.csv", lambda board: player(board) * (mover(board) == "X"))
    assert len({candidate["marks"] for candidate in question(path.read_bytes())}) == 2


def test_every_candidate_can_be_pasted_and_plays_differently():
    contents = P({ints(b): {cell: round(value) for cell, value in q(b).items()} for b in boards()})
    candidates = question(contents)
    assert {name for candidate in candidates for name in candidate} == {"marks", "ties"}
    assert (
        len({plays(read(contents, **candidate)).tobytes() for candidate in candidates})
        == len(candidates)
        == 6
    )


def test_it_asks_which_table_and_whose_values():
    both = P(
        {
            "q": {b: q(b) for b in boards()},
            "visits": {b: {c: c + 1 for c in q(b)} for b in boards()},
        }
    )
    assert [candidate["key"] for candidate in question(both, **LETTERS)] == ["q", "visits"]
    assert np.array_equal(plays(read(both, key="q", **LETTERS)), expected())
    wins = {
        put(b, c): v / 10 + {"first": 1, "second": -1}.get(result(put(b, c)), 0)
        for b, c, v in entries()
    }
    assert {"first", "mover"} <= {candidate.get("values_for") for candidate in question(P(wins))}


@pytest.mark.parametrize("symmetry", ["rotations", "all"])
def test_a_table_of_one_board_from_each_family(symmetry):
    def images(board):
        grid = np.array(list(board)).reshape(3, 3)
        return [
            "".join(np.rot90(side, n).flat)
            for side in ([grid, grid.T] if symmetry == "all" else [grid])
            for n in range(4)
        ]

    value = cache(lambda board: worth(min(images(board))))
    imported = read(
        P({b: {c: value(put(b, c)) for c in free(b)} for b in boards() if b == max(images(b))}),
        **LETTERS,
        ties="random",
    )
    assert imported.layout.symmetry == symmetry
    best = as_table(
        lambda b: [
            c for c in free(b) if value(put(b, c)) == max(value(put(b, other)) for other in free(b))
        ]
    )
    assert np.allclose(plays(imported), best)


@pytest.mark.parametrize(
    ("change", "message"),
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
def test_a_flawed_csv_is_refused_with_the_cause(tmp_path, change, message):
    text = write_csv(tmp_path / "table.csv", lambda board: free(board)[:1]).read_text()
    with pytest.raises(PolicyFileError, match=message):
        read(change(text).encode("latin1"))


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
SPELLINGS = [
    tuple,
    lambda cells: str(list(cells)),
    lambda cells: str([cells[:3], cells[3:6], cells[6:]]),
    lambda cells: "".join(map(str, cells)).replace(".0", ""),
    lambda cells: "|".join(map(str, cells)),
    lambda cells: str(np.array(cells, object if None in cells else None).reshape(3, 3)),
    lambda cells: repr(tuple(np.array(cells, object if None in cells else None))),
]
JOINS = [
    lambda key, action: (key, action),
    "{}:{}".format,
    lambda key, action: str((key, divmod(action, 3))),
]


@given(
    st.sampled_from(MARKS),
    st.sampled_from(SPELLINGS),
    st.sampled_from(JOINS),
    st.randoms(use_true_random=True),
)
def test_keys_survive_any_spelling(marks, spell, join, rng):
    chosen = rng.sample(entries(), 150)
    table = {join(spell(ints(board, marks)), cell): value for board, cell, value in chosen}
    [found] = board_tables(from_tree(table, 9), TTT).values()
    values = found.values.get("from-0", found.values.get("row-column"))
    meaning = dict(zip(map(symbol, marks), ".XO", strict=True))
    texts = ["".join(meaning[found.symbols[code]] for code in board) for board in found.boards]
    assert {
        (texts[row], cell, values[row, cell]) for row, cell in np.argwhere(~np.isnan(values))
    } == set(chosen)
