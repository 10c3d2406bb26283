"""One tic-tac-toe policy, saved in the ways that people save tables."""

import gzip
import io
import json
import pickle
from collections import defaultdict, namedtuple
from enum import Enum
from functools import cache, partial

import numpy as np
import pandas as pd

from support import boards, free, mover, put

DIGITS = {"marks": "empty=0,first=1,second=2"}
SIGNS = {"marks": "empty=0,first=1,second=-1"}
LETTERS = {"marks": "empty=.,first=X,second=O"}
SPACES = {"marks": "empty= ,first=x,second=o"}
NO_OPTIONS = {}

# By name: a function that gives the file's bytes, and the options that it needs.
FORMS = {}


def form(options):
    def add(make_file):
        FORMS[make_file.__name__] = (make_file, options)
        return make_file

    return add


# The policy


def board_value(board):
    """An arbitrary value that is never 0, and that float32 holds exactly."""
    return (base_3(board) * 7919 % 10007 - 5000) / 8192 + 2**-14


@cache
def q_values(board):
    return {cell: board_value(put(board, cell)) for cell in free(board)}


def best_move(board):
    return max(q_values(board), key=q_values(board).get)


def q_row(board, filler=0.0):
    return [q_values(board).get(cell, filler) for cell in range(9)]


def q_table(key=str, mark=None):
    """A dict of dicts, keyed by `key(board)`. With a `mark`, only for that mark's turns."""
    return {key(board): q_values(board) for board in boards() if mark in (None, mover(board))}


def entries():
    return [(board, cell, value) for board in boards() for cell, value in q_values(board).items()]


def dense_array(filler=0.0, little_endian=False):
    array = np.zeros((3**9, 9))
    for board in boards():
        row = base_3(board[::-1] if little_endian else board)
        array[row] = q_row(board, filler)
    return array


# Ways to write a board, an action or a file


def as_tuple(board, marks=(0, 1, 2)):
    return tuple(marks[".XO".index(mark)] for mark in board)


def as_digits(board):
    return "".join(map(str, as_tuple(board)))


def base_3(board):
    return int(as_digits(board), 3)


def row_and_column(cell):
    return divmod(cell, 3)


def joined(separator, items):
    return separator.join(map(str, items))


def saved(save, value):
    """The bytes that `save(file, value)` writes."""
    file = io.BytesIO()
    save(file, value)
    return file.getvalue()


def as_json(value):
    return json.dumps(value).encode()


def as_lines(lines):
    return "\n".join(lines).encode()


def as_csv(frame):
    return frame.to_csv().encode()


# Pickles

State = namedtuple("State", "cells")
Mark = Enum("Mark", {"EMPTY": 0, "X": 1, "O": 2})


class Agent:
    def __init__(self, table):
        self.epsilon = 0.1
        self.rewards = [1, 0, -1] * 10
        self.q = table


@form(DIGITS)
def tuple_to_array():
    return pickle.dumps({as_tuple(board): np.array(q_row(board)) for board in boards()})


@form(DIGITS)
def protocol_0():
    table = {as_tuple(board): q_row(board, -np.inf) for board in boards()}
    return pickle.dumps(table, protocol=0)


@form(DIGITS)
def protocol_2_with_numpy_scalars():
    table = {tuple(np.array(as_tuple(board))): np.float32(q_row(board)) for board in boards()}
    return pickle.dumps(table, protocol=2)


@form(DIGITS)
def protocol_5_with_grids():
    table = {as_tuple(board): np.reshape(q_row(board, np.nan), (3, 3)) for board in boards()}
    return pickle.dumps(table, protocol=5)


@form(LETTERS)
def gzipped():
    return gzip.compress(pickle.dumps(q_table()))


@form(LETTERS)
def defaultdicts():
    rows = {board: defaultdict(float, q_values(board)) for board in boards()}
    return pickle.dumps(defaultdict(partial(defaultdict, float), rows))


@form(DIGITS)
def whole_agent():
    table = {(as_tuple(board), cell): value for board, cell, value in entries()}
    return pickle.dumps(Agent(table))


@form(LETTERS)
def table_and_settings():
    return pickle.dumps((q_table(), 0.1))


@form(LETTERS)
def two_dumps():
    return pickle.dumps({"episodes": 5}) + pickle.dumps(q_table())


@form(DIGITS)
def named_tuples_of_enums():
    return pickle.dumps(q_table(lambda board: State(as_tuple(board, list(Mark)))))


@form(DIGITS)
def nested_tuples():
    table = {}
    for board, cell, value in entries():
        grid = (as_tuple(board[:3]), as_tuple(board[3:6]), as_tuple(board[6:]))
        table[grid, row_and_column(cell)] = value
    return pickle.dumps(table)


@form(LETTERS)
def column_then_row():
    table = {}
    for board, cell, value in entries():
        row, column = row_and_column(cell)
        table[board, (column, row)] = value
    return pickle.dumps(table)


@form(LETTERS)
def actions_from_1():
    return pickle.dumps({(board, cell + 1): value for board, cell, value in entries()})


@form(DIGITS)
def one_hot_actions():
    table = {}
    for board, cell, value in entries():
        one_hot = tuple(int(other == cell) for other in range(9))
        table[as_tuple(board), one_hot] = value
    return pickle.dumps(table)


@form(LETTERS)
def end_markers():
    return pickle.dumps({"terminal": 0, "XXXOO....": 0, **q_table()})


@form(LETTERS)
def no_action_at_the_end():
    table = {(board, cell): value for board, cell, value in entries()}
    return pickle.dumps({("XXXOO....", None): 0, **table})


@form(LETTERS)
def ten_slots():
    return pickle.dumps({board: [0, *q_row(board)] for board in boards()})


@form(LETTERS | {"actions": "column-row"})
def transposed_grids():
    return pickle.dumps({board: np.reshape(q_row(board), (3, 3)).T for board in boards()})


@form(LETTERS)
def action_then_board():
    table = {cell: {} for cell in range(9)}
    for board, cell, value in entries():
        table[cell][board] = value
    return pickle.dumps(table)


@form({"marks": "empty=None,first=X,second=O"})
def none_for_empty():
    return pickle.dumps(q_table(lambda board: as_tuple(board, (None, "x", "o"))))


@form(SPACES)
def numbered_cells():
    def key(board):
        return joined("", [cell if mark == "." else mark for cell, mark in enumerate(board, 1)])

    return pickle.dumps(q_table(key))


@form(SIGNS)
def bytes_of_floats():
    return pickle.dumps(q_table(lambda board: np.array(as_tuple(board, (0.0, 1, -1))).tobytes()))


@form(NO_OPTIONS)
def turn_in_the_key():
    return pickle.dumps(q_table(lambda board: (board, mover(board))))


@form(NO_OPTIONS)
def a_table_for_each_mark():
    return pickle.dumps({"x": q_table(mark="X"), "o": q_table(mark="O")})


@form(DIGITS)
def a_table_for_each_player():
    return pickle.dumps({"player1": q_table(as_tuple, "X"), "player2": q_table(as_tuple, "O")})


@form({"marks": "empty=0,own=1,other=-1"})
def own_and_other():
    marks = {"X": (0, 1, -1), "O": (0, -1, 1)}
    return pickle.dumps(q_table(lambda board: as_tuple(board, marks[mover(board)])))


@form(NO_OPTIONS)
def afterstates():
    table = {}
    for board, cell, value in entries():
        after = np.array(as_tuple(put(board, cell), (0.0, 1, -1)))
        table[str(after)] = value
    return pickle.dumps(table)


@form({"values_for": "first"})
def afterstates_valued_for_the_first_seat():
    signs = {"X": 1, "O": -1}
    table = {put(board, cell): signs[mover(board)] * value for board, cell, value in entries()}
    return pickle.dumps(table)


@form(DIGITS)
def base_3_keys():
    return pickle.dumps(q_table(base_3))


# JSON, and dicts as Python prints them


@form(LETTERS)
def json_with_run_on_row_and_column():
    table = defaultdict(dict)
    for board, cell, value in entries():
        table[board][joined("", row_and_column(cell))] = value
    return as_json(table)


@form(LETTERS)
def json_with_two_lists():
    return as_json({"states": boards(), "q_values": [q_row(board) for board in boards()]})


@form(NO_OPTIONS)
def json_with_the_turn_in_the_string():
    return as_json({board + mover(board): q_row(board) for board in boards()})


@form(LETTERS)
def json_with_the_move_itself():
    return as_json({board: best_move(board) for board in boards()})


@form(SPACES)
def json_with_spaces():
    return as_json(q_table(lambda board: board.replace(".", " ")))


@form(DIGITS)
def json_with_joined_keys():
    return as_json({f"{as_digits(board)}_{cell}": value for board, cell, value in entries()})


@form(SPACES)
def json_with_joined_keys_and_spaces():
    table = {f"{board}|{cell}".replace(".", " "): value for board, cell, value in entries()}
    return as_json(table)


@form(DIGITS)
def json_with_printed_numpy_scalars():
    table = {}
    for board, cell, value in entries():
        state = tuple(np.array(as_tuple(board)))
        table[str((state, row_and_column(cell)))] = value
    return as_json(table)


@form(LETTERS)
def json_with_a_printed_string():
    return as_json({str((board, cell)): value for board, cell, value in entries()})


@form(DIGITS)
def json_with_a_printed_grid_in_a_printed_pair():
    table = {}
    for board in boards():
        state = str(np.reshape(as_tuple(board), (3, 3)))
        table |= {str((state, cell)): value for cell, value in q_values(board).items()}
    return as_json(table)


@form(SIGNS)
def json_with_run_on_signs():
    table = {joined("", as_tuple(board, (0, 1, -1))): q_row(board, None) for board in boards()}
    return as_json(table)


@form({"marks": "empty=,first=X,second=O"})
def json_with_blanks_between_commas():
    table = defaultdict(dict)
    for board, cell, value in entries():
        state = joined(",", as_tuple(board, ("", "X", "O")))
        table[state][joined(",", row_and_column(cell))] = value
    return as_json(table)


@form(DIGITS)
def json_with_little_endian_base_3():
    table = {base_3(board[::-1]): q_row(board) for board in boards()}
    return as_json({"q": table, "alpha": 0.1, "n": 3, "a": 1})


@form(DIGITS)
def json_records():
    return as_json(
        [{"Action": cell, "State": as_tuple(board), "Q": value} for board, cell, value in entries()]
    )


@form(LETTERS)
def json_pairs():
    return as_json([[board, list(q_values(board).items())] for board in boards()])


@form(DIGITS)
def json_triples():
    return as_json([[as_tuple(board), cell, value] for board, cell, value in entries()])


@form(DIGITS)
def json_rows():
    return as_json(dense_array().tolist())


@form(LETTERS)
def json_from_windows():
    text = json.dumps(q_table(), indent=1)
    return text.replace("\n", "\r\n").encode("utf-8-sig")


@form(DIGITS)
def printed_dict():
    return str({as_tuple(board): np.array(q_row(board)) for board in boards()}).encode()


# Sheets


@form(LETTERS)
def pandas_with_no_names():
    return as_csv(pd.DataFrame(entries()))


@form(LETTERS)
def pandas_series():
    return as_csv(pd.Series({(board, cell): value for board, cell, value in entries()}))


@form(DIGITS)
def pandas_with_a_column_for_each_cell():
    rows = [[*as_tuple(board), *q_row(board)] for board in boards()]
    return as_csv(pd.DataFrame(rows).add_prefix("c"))


@form(LETTERS)
def pandas_with_lists_of_numpy_scalars():
    lists = [list(np.array(q_row(board))) for board in boards()]
    return as_csv(pd.DataFrame({"state": boards(), "q": lists}))


@form(DIGITS)
def long():
    return as_lines(f"{as_digits(board)},{cell},{value}" for board, cell, value in entries())


@form(DIGITS)
def long_with_leading_zeros_lost():
    rows = [f"{int(as_digits(board))},{cell},{value}" for board, cell, value in entries()]
    return as_lines(["state,action,value", *rows])


@form(DIGITS)
def long_with_unquoted_tuples():
    return as_lines(f"{as_tuple(board)},{cell},{value}" for board, cell, value in entries())


@form(LETTERS)
def long_with_shuffled_columns():
    lines = ["\tQ Value\tMove\tBoard\tvisits"]
    for index, (board, cell, value) in enumerate(entries()):
        lines.append(joined("\t", [index, value, cell, board, 7]))
    return as_lines(lines)


@form(LETTERS)
def long_with_a_title_and_decimal_commas():
    lines = ["My table\r", "\r", "STATE;ACTION;Q_VALUE;"]
    for board, cell, value in entries():
        number = str(value).replace(".", ",")
        lines.append(f"{board};{cell};{number};")
    return as_lines(lines)


@form(LETTERS)
def wide():
    rows = [joined(",", [board, *q_row(board, "")]) for board in boards()]
    return as_lines([",0,1,2,3,4,5,6,7,8", *rows])


@form(LETTERS)
def wide_with_reversed_columns():
    rows = [joined(",", [board, *reversed(q_row(board))]) for board in boards()]
    return as_lines(["state,a9,a8,a7,a6,a5,a4,a3,a2,a1", *rows])


@form(LETTERS)
def wide_with_cells_in_groups():
    lines = []
    for board in boards():
        state = f"{board[:3]} {board[3:6]} {board[6:]}"
        lines.append(joined(", ", [state, *q_row(board, "  -  ")]))
    return as_lines(lines)


@form(DIGITS)
def wide_with_a_column_for_each_cell():
    return as_lines(joined(" ", [*as_tuple(board), *q_row(board)]) for board in boards())


@form(DIGITS)
def wide_after_a_colon():
    return as_lines(f"{as_tuple(board)}: {q_row(board)}" for board in boards())


@form(LETTERS)
def wide_in_one_field():
    rows = [f'{board},"{q_row(board)}"' for board in boards()]
    return as_lines(["state,q_values", *rows])


# numpy's files


@form(DIGITS)
def savetxt():
    return saved(np.savetxt, dense_array())


@form(DIGITS)
def npy():
    return saved(np.save, dense_array(little_endian=True))


@form(DIGITS)
def npy_with_an_axis_for_each_cell():
    return saved(np.save, dense_array(filler=-1e9).reshape([3] * 9 + [9]))


@form(DIGITS)
def npy_with_actions_on_the_first_axis():
    array = dense_array().reshape([3] * 9 + [9])
    return saved(np.save, np.moveaxis(array, -1, 0))


@form(LETTERS)
def npy_of_a_dict():
    return saved(np.save, q_table())


@form(DIGITS)
def npz():
    file = io.BytesIO()
    np.savez_compressed(file, q=dense_array(filler=np.nan), rewards=np.ones(50))
    return file.getvalue()
