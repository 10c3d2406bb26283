"""Finding the board, the action and the seat among a table's key columns."""

from dataclasses import dataclass

import numpy as np

from arena.core.arrays import Floats, Ints
from arena.envs.board import BoardGame
from arena.importers.keys import Column, NotATableError
from arena.importers.records import Records

_HOW = "docs/policy-files.md shows the forms that arena reads."


@dataclass(frozen=True)
class BoardTable:
    """`boards` [boards, cells] are indices into `symbols`.

    `values` is [boards, actions] under each way of numbering actions that fits, or [boards, 1] for values of the
    board after a move. `coded` boards were base-3 numbers, read here with cell 0 as the leading digit.
    """

    symbols: list[str]
    boards: Ints
    values: dict[str | None, Floats]
    coded: bool
    records: Records

    @property
    def after_move(self) -> bool:
        return bool(next(iter(self.values.values())).shape[1] == 1)


def board_tables(records: Records, env: BoardGame) -> dict[str, BoardTable]:
    """One table under the name "", or one for each of the two values of a column that says whose turn it is."""
    keys, values = (
        (records.keys, records.values) if records.keys else _numbered(records.values, env)
    )
    if (
        values.shape[1] == 2
        and not np.isnan(values).any()
        and set(values.ravel()) <= set(range(max(env.shape)))
    ):
        keys, values = (
            [*keys, *(Column.of(part) for part in values.T.tolist())],
            np.ones((len(values), 1)),
        )
    if values.shape[1] == env.actions + 1 and len(set(np.nan_to_num(values[:, 0]).tolist())) == 1:
        values = values[:, 1:]  # actions from 1, with the first slot never used
    if values.shape[1] not in (1, env.actions):
        raise NotATableError(
            f"it has {values.shape[1]} values for each state, but {env.spec} has {env.actions} actions. "
            "If it was trained on another environment, name that with --env."
        )
    symbols, boards, rest, coded = _board(keys, env)
    numberings: dict[str | None, Ints] = {}
    if values.shape[1] == 1:
        numberings, rest = _actions(rest, boards, env)
        if not numberings and (moves := _moves(values[:, 0], boards, env)):
            numberings, values = moves, np.ones_like(values)
    rest = [column for column in rest if len(column.symbols) > 1]
    if len(rest) > 1 or (rest and len(rest[0].symbols) > 2):
        found = ", ".join(rest[-1].symbols[:10])
        raise NotATableError(
            f"beside the board its keys hold {found}, which are not actions or seats of {env.spec}. {_HOW}"
        )
    tags = (
        {text: rest[0].codes == code for code, text in enumerate(rest[0].symbols)}
        if rest
        else {"": slice(None)}
    )
    tables = {}
    for tag, rows in tags.items():
        distinct, index = _distinct(boards[rows])
        own = values[rows]
        numbered = {
            name: spread(index, actions[rows], own, env.actions)
            for name, actions in numberings.items()
        }
        tables[tag] = BoardTable(
            symbols, distinct, numbered or {None: spread(index, None, own, 0)}, coded, records
        )
    return tables


def _numbered(array: Floats, env: BoardGame) -> tuple[list[Column], Floats]:
    """A dense array has a row for every base-3 number, and perhaps a first axis for the seats."""
    rows, seats = 3**env.cells, 2 if array.shape[:1] == (2,) else 1
    if array.shape in ((env.actions, rows), (env.actions, *[3] * env.cells)):
        array = np.moveaxis(array, 0, -1)
    leading = np.cumprod(array.shape).tolist()
    if seats * rows not in leading:
        raise NotATableError(
            f"it holds an array of shape {array.shape}, but a table for {env.spec} has {rows:,} rows, one a board. "
            "If the rows follow a list of states, save a dict of state to row. For another environment, give --env."
        )
    seat, number = np.divmod(np.arange(seats * rows), rows)
    keys = [Column([str(n) for n in range(rows)], number), Column(["0", "1"][:seats], seat)]
    return keys, array.reshape(seats * rows, -1)


def _board(keys: list[Column], env: BoardGame) -> tuple[list[str], Ints, list[Column], bool]:
    starts = [start for start in range(len(keys) - env.cells + 1) if keys[start].opens]
    windows = []
    boards: Ints
    for start in starts or range(len(keys) - env.cells + 1):
        cells = _unnumbered(keys[start : start + env.cells])
        symbols = sorted({text for column in cells for text in column.symbols})
        if len(symbols) <= 3:
            boards = np.column_stack(
                [np.array([symbols.index(s) for s in c.symbols], np.int8)[c.codes] for c in cells]
            )
            fair = max((np.abs(lead) <= 1).mean() for lead in leads(boards))
            windows.append((len(symbols), fair, -start, symbols, boards))
        elif starts and start == starts[-1] and not windows:
            raise NotATableError(
                f"its boards use the symbols {symbols[:8]}, where three are expected. Mend the odd ones."
            )
    if windows:
        _, _, start, symbols, boards = max(windows, key=lambda window: window[:3])
        return symbols, boards, keys[:-start] + keys[-start + env.cells :], False
    numbers = {
        place: found
        for place, column in enumerate(keys)
        if (found := column.integers()) is not None
    }
    place = max(numbers, key=lambda place: np.abs(numbers[place]).max(), default=None)
    if (
        place is None
        or len(keys) >= env.cells
        or env.cells > 18
        or np.abs(numbers[place]).max() <= env.cells
    ):
        example = " ".join(column.symbols[column.codes[-1]] for column in keys[:20])
        raise NotATableError(
            f"its keys, such as {example!r}, do not hold a board of {env.cells} cells. {_HOW}"
        )
    symbols, boards, coded = _digits(numbers[place], env.cells)
    return symbols, boards, keys[:place] + keys[place + 1 :], coded


def leads(boards: Ints) -> list[Ints]:
    """For each of the three symbols, how many more cells it has than the symbol before it [boards]."""
    counts = [(boards == code).sum(axis=1) for code in range(3)]
    return [counts[code] - counts[code - 1] for code in range(3)]


def _unnumbered(cells: list[Column]) -> list[Column]:
    """Some programs show an empty cell as its own number."""
    for first in (0, 1):
        own = [str(first + place) for place in range(len(cells))]
        if all(
            {s for s in cell.symbols if s.isdigit()} == {name}
            for cell, name in zip(cells, own, strict=True)
        ):
            return [
                Column([" " if s.isdigit() else s for s in cell.symbols], cell.codes)
                for cell in cells
            ]
    return cells


def _digits(numbers: Ints, cells: int) -> tuple[list[str], Ints, bool]:
    """Base 3, base 3 with digits -1 to 1, or a string of digits that has lost its leading zeros."""
    powers = np.arange(cells)[::-1]
    shifted = numbers + (3**cells // 2 if numbers.min() < 0 else 0)
    decimal = numbers[:, None] // 10**powers % 10
    spelled = numbers.min() >= 0 and numbers.max() < 10**cells and decimal.max() <= 2
    if spelled and (len(numbers) > 20 or numbers.max() >= 3**cells):
        return ["0", "1", "2"], decimal, False
    if shifted.min() < 0 or shifted.max() >= 3**cells:
        raise NotATableError(
            "its keys are numbers, but not base-3 boards. A hash cannot be undone: save the boards themselves."
        )
    return (
        ["-1", "0", "1"] if numbers.min() < 0 else ["0", "1", "2"],
        shifted[:, None] // 3**powers % 3,
        True,
    )


def _actions(
    rest: list[Column], boards: Ints, env: BoardGame
) -> tuple[dict[str | None, Ints], list[Column]]:
    """Each row's action under every numbering that fits, and the columns left over."""
    numbers = [column.integers() for column in rest]
    varied = [len(column.symbols) for column in rest]
    for width in (env.actions, 2, 1):
        for start in sorted(
            range(len(rest) - width + 1), key=lambda start: -sum(varied[start : start + width])
        ):
            parts = [part for part in numbers[start : start + width] if part is not None]
            found = _numberings(np.column_stack(parts), env) if len(parts) == width else {}
            # A column of one or two values is more likely a seat, unless it always names an empty cell.
            if found and (
                width > 1
                or varied[start] > 2
                or any(_legal(boards, actions) for actions in found.values())
            ):
                return found, rest[:start] + rest[start + width :]
    return {}, rest


def _numberings(parts: Ints, env: BoardGame) -> dict[str | None, Ints]:
    found: dict[str | None, Ints] = {}
    if parts.shape[1] == 1 and parts.max() > max(
        10, env.actions
    ):  # a row and a column run together, as in "21"
        parts = (
            np.hstack(np.divmod(parts, 10))
            if set(parts.ravel().tolist()) & {10, 11, 20, 21}
            else parts
        )
    if parts.shape[1] == 1:
        found = {f"from-{first}": parts[:, 0] - first for first in (0, 1)}
    elif parts.shape[1] > 2:
        return {None: (parts != 0).argmax(axis=1)} if ((parts != 0).sum(axis=1) == 1).all() else {}
    elif env.actions == env.cells:
        parts = parts - (parts.max() == max(env.shape))
        pairs = {"row-column": parts, "column-row": parts[:, ::-1]}
        found = {
            name: pair @ [env.shape[1], 1]
            for name, pair in pairs.items()
            if ((pair >= 0) & (pair < env.shape)).all()
        }
    return {
        name: actions
        for name, actions in found.items()
        if actions.min() >= 0 and actions.max() < env.actions
    }


def _legal(boards: Ints, actions: Ints) -> bool:
    """Whether the cells that the actions name all hold one symbol, as they do if they are all empty."""
    return len(set(boards[np.arange(len(boards)), actions].tolist())) == 1


def _moves(values: Floats, boards: Ints, env: BoardGame) -> dict[str | None, Ints]:
    """A table of the move to make, not of values."""
    if (
        len(set(values.tolist())) <= 3
        or not (np.abs(values) <= env.actions).all()
        or (values % 1).any()
    ):
        return {}
    numberings = _numberings(values[:, None].astype(int), env)
    return {name: moves for name, moves in numberings.items() if _legal(boards, moves)}


def _distinct(boards: Ints) -> tuple[Ints, Ints]:
    rows = np.ascontiguousarray(boards, np.int8)
    _, firsts, index = np.unique(
        rows.view(f"V{rows.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    return rows[firsts], index


def spread(index: Ints, actions: Ints | None, values: Floats, width: int) -> Floats:
    table = np.full((index.max() + 1, values.shape[1] if actions is None else width), np.nan)
    places = index if actions is None else (index[:, None], actions[:, None])
    table[places] = values
    if not np.array_equal(table[places], values, equal_nan=True):
        first = int(((table[places] != values) & ~np.isnan(values)).any(axis=1).argmax())
        raise NotATableError(
            f"entry {first + 1} appears again with another value. Keep one value for each state and action."
        )
    return table
