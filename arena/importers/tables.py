"""What a table of boards means. Readings are ruled out by what the file holds, never by how well they play."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations, product

import numpy as np

from arena.core.arrays import Floats, Ints, Mask, find
from arena.core.errors import PolicyFileError
from arena.envs.base import SEATS, States
from arena.envs.board import FIRST, SECOND, BoardGame
from arena.envs.tabular import tabular
from arena.importers.boards import BoardTable
from arena.importers.layout import Layout, Marks
from arena.policy.artifact import Artifact
from arena.policy.network import after_move_values
from arena.policy.q_policy import table_artifact

_USUAL_EMPTY = ["0", " ", "-", ".", "_", "None"]
_USUAL_MARKS = ["X", "1", "O", "-1", "2"]


@dataclass(frozen=True)
class _Reading:
    """`used` says which trained boards of each table it plays in each seat. `fit` is the share of them whose
    entries for occupied cells are only filler."""

    layout: Layout
    names: tuple[str, ...]
    used: list[Mask]
    fit: float

    def among(self, tables: Mapping[str, BoardTable]) -> Mask:
        """`used`, over the boards of all the tables."""
        none = {name: np.zeros(len(table.boards), bool) for name, table in tables.items()}
        for name, used in zip(self.names, self.used, strict=True):
            none[name] = none[name] | used
        return np.concatenate(list(none.values()))


def readings(
    tables: Mapping[str, BoardTable],
    lineups: Sequence[tuple[str, ...]],
    told: Layout,
    env: BoardGame,
) -> Iterator[tuple[Layout, Artifact]]:
    """Every reading that the file allows. Each of `lineups` names the table that each seat might play from."""
    sample = next(iter(tables.values()))
    if (
        told.actions == "column-row"
        and None in sample.values
        and not sample.after_move
        and env.actions == env.cells
    ):
        turned = np.arange(env.cells).reshape(env.shape[::-1]).T.ravel()
        tables = {
            name: replace(t, values={told.actions: t.values[None][:, turned]})
            for name, t in tables.items()
        }
        sample = next(iter(tables.values()))
    symbols = sorted({text for table in tables.values() for text in table.symbols})
    numberings = [
        name for name in sample.values if all(name in table.values for table in tables.values())
    ]
    if told.actions and numberings != [None] and told.actions not in numberings:
        raise PolicyFileError(f"its actions are not numbered {told.actions}. Leave out --actions.")
    trained = {name: _trained(table) for name, table in tables.items()}

    @cache
    def evidence(
        name: str, contents: tuple[str, ...], digits: str | None, actions: str | None, seat: int
    ) -> tuple[Mask, int]:
        return _evidence(tables[name], trained[name][actions], contents, digits, actions, seat, env)

    found = []
    digit_orders: list[str | None] = [told.digits] if told.digits else ["big", "little"]
    orders = digit_orders if sample.coded else [None]
    if told.actions and told.actions in numberings:
        numberings = [told.actions]
    for names, marks, digits, actions in product(
        lineups, _marks(symbols, told.marks), orders, numberings
    ):
        each = (
            evidence(name, marks.seen_by(seat), digits, actions, seat)
            for seat, name in enumerate(names)
        )
        used, fitting = zip(*each, strict=True)
        if total := sum(mask.sum() for mask in used):
            layout = Layout(
                ",".join(names) if len(lineups) > 1 else None, marks, digits=digits, actions=actions
            )
            found.append(_Reading(layout, names, list(used), sum(fitting) / total))
    if not found:
        cause = (
            f"with --marks {told.marks}. Check the marks"
            if told.marks
            else "however its marks are read. Check --env"
        )
        raise PolicyFileError(f"none of its boards is a position of {env.spec} {cause}.")
    for reading in _conventional(_best_supported(found, tables), sample.records.customary):
        seats = [name for name, used in zip(SEATS, reading.used, strict=True) if used.any()]
        layout = replace(
            reading.layout, seats=told.seats or (seats[0] if len(seats) == 1 else "both")
        )
        for symmetry in [told.symmetry] if told.symmetry else _symmetries(reading, tables, env):
            whole = replace(layout, symmetry=symmetry).over(told.without("digits", "actions"))
            if any(reading.used[seat].any() for seat in whole.seat_numbers(env.seats)):
                yield whole, _artifact([tables[name] for name in reading.names], whole, env)


def _marks(symbols: list[str], told: Marks | None) -> list[Marks]:
    """The usual ones first."""
    if told:
        if strange := [text for text in symbols if text not in told[:3]]:
            raise PolicyFileError(
                f"its boards use {symbols}, and --marks does not say what {strange[0]!r} is. Name all three."
            )
        return [told]
    if len(symbols) > 3:
        raise PolicyFileError(
            f"its tables use different symbols, {symbols}. Register each alone, with --seats."
        )
    spare = ["O", "X", "-"] if set(symbols) & {"X", "O"} else ["1", "2", "0"]
    symbols = list(dict.fromkeys([*symbols, *spare]))[:3]

    def oddness(marks: Marks) -> tuple[bool, int]:
        return marks.empty not in _USUAL_EMPTY, [*_USUAL_MARKS, marks.one].index(marks.one)

    every = (
        Marks(e, a, b, relative) for e, a, b in permutations(symbols) for relative in (False, True)
    )
    return sorted(every, key=oddness)


def _trained(table: BoardTable) -> dict[str | None, Mask]:
    """The entries that differ from what the table started with, under each numbering."""
    values = next(iter(table.values.values()))
    level = values[np.ptp(values, axis=1) == 0, 0]
    starts, counts = np.unique(level, return_counts=True)
    initial = [0.0, *starts[counts * 2 > len(values)]]
    if (np.isnan(values) | np.isin(values, initial)).all():
        initial = []
    return {name: ~np.isnan(own) & ~np.isin(own, initial) for name, own in table.values.items()}


def _positions(
    table: BoardTable,
    boards: Ints,
    contents: Sequence[str],
    digits: str | None,
    seat: int,
    env: BoardGame,
) -> tuple[Ints, Ints]:
    """Which of `boards` come up when `seat` moves, and their cells."""
    boards = boards[:, ::-1] if digits == "little" else boards
    cells = np.array([contents.index(text) for text in table.symbols], np.int8).take(boards)
    lead = (cells == FIRST).sum(axis=1) - (cells == SECOND).sum(axis=1)
    rows = np.flatnonzero(lead == seat ^ table.after_move)
    states = env.from_cells(cells[rows])
    if table.after_move:
        possible = find(_after_moves(env), env.key(states))[1]
    else:
        possible = (
            ~env.won(states) & ~env.full(states) & (env.observe(states) == cells[rows]).all(axis=1)
        )
    return rows[possible], cells[rows[possible]]


@cache
def _after_moves(env: BoardGame) -> Ints:
    """The sorted keys of the boards that a move can make."""
    if (tables := tabular(env)) is None:
        raise PolicyFileError(
            f"it values boards, and {env.spec} has too many to list. Save a value for each action."
        )
    rows, actions = np.nonzero(tables.allowed)
    return np.sort(env.key(env.place(tables.states[rows], actions)))


def _evidence(
    table: BoardTable,
    trained: Mask,
    contents: Sequence[str],
    digits: str | None,
    actions: str | None,
    seat: int,
    env: BoardGame,
) -> tuple[Mask, int]:
    candidates = np.flatnonzero(trained.any(axis=1))
    rows, cells = _positions(table, table.boards[candidates], contents, digits, seat, env)
    rows, used = candidates[rows], np.zeros(len(trained), bool)
    if table.after_move:
        used[rows] = True
        return used, len(rows)
    legal, values = env.legal(env.from_cells(cells)), table.values[actions][rows]
    used[rows] = (trained[rows] & legal).any(axis=1)
    suspect = trained[rows] & ~legal
    fillers, counts = np.unique(values[suspect], return_counts=True)
    if len(fillers) and np.isin(values[legal], fillers[counts.argmax()]).mean() < 0.01:
        suspect &= values != fillers[counts.argmax()]
    return used, int((used[rows] & ~suspect.any(axis=1)).sum())


def _best_supported(found: list[_Reading], tables: Mapping[str, BoardTable]) -> list[_Reading]:
    """Drop readings that leave far more of the table unexplained than another, or that value occupied cells where
    another does not."""
    masks = [reading.among(tables) for reading in found]
    most = max(mask.sum() for mask in masks)
    ample = [
        (reading, mask) for reading, mask in zip(found, masks, strict=True) if mask.sum() * 2 > most
    ]
    if max(reading.fit for reading, _ in ample) > 0.99:
        ample = [(reading, mask) for reading, mask in ample if reading.fit > 0.9]

    def outdone(mask: Mask, by: Mask) -> bool:
        return bool(
            (mask & ~by).sum() <= 0.01 * mask.sum() and (by & ~mask).sum() > 0.05 * by.sum()
        )

    return [
        reading for reading, mask in ample if not any(outdone(mask, other) for _, other in ample)
    ]


def seat_of(name: str) -> int | None:
    """The seat that a table's name points to."""
    words = set(
        re.findall(
            r"(?:player|agent|p)\W?_?\d|[a-z]+", re.sub(r"(?<=[a-zQ])(?=[XO]\b)", " ", name).lower()
        )
    )
    words = {word[-1] if word[-1].isdigit() else word for word in words}
    seats = [
        seat
        for seat, signs in enumerate(({"x", "first", "1"}, {"o", "second", "2"}))
        if words & signs
    ]
    return seats[0] if len(seats) == 1 else None


def _conventional(found: list[_Reading], customary: Layout) -> list[_Reading]:
    """Narrow down by what the file says in words: its format's custom, and tables named for a mark or a seat."""

    def named_for_marks(reading: _Reading) -> bool:
        marks = reading.layout.marks
        own = [marks.seen_by(seat)[1 + seat] for seat in (0, 1)] if marks else []
        return [name.rpartition("/")[2].upper() for name in reading.names] == own

    for holds in (
        lambda reading: reading.layout.marks == customary.marks,
        lambda reading: reading.layout.actions == "from-1" and customary.marks,
        named_for_marks,
        lambda reading: list(map(seat_of, reading.names)) == [0, 1],
    ):
        found = [reading for reading in found if holds(reading)] or found
    return found


def _orders(env: BoardGame, symmetry: str | None) -> Ints:
    orders = env.symmetries()
    return orders[: {"all": len(orders), "rotations": len(orders) // 2}.get(symmetry or "none", 1)]


def _symmetries(reading: _Reading, tables: Mapping[str, BoardTable], env: BoardGame) -> list[str]:
    """A table keeps one board of each family if no two are images of each other, and that is no accident: because
    there are many, or because each is the first of its family in some order of the symbols."""
    seats = [
        tables[name].boards[used] for name, used in zip(reading.names, reading.used, strict=True)
    ]
    size, weights = sum(map(len, seats)), 3 ** np.arange(env.cells, dtype=np.uint64)[::-1]
    for symmetry in ("all", "rotations"):
        orders = _orders(env, symmetry)
        families = [(boards[:, orders].astype(np.uint64) @ weights).min(axis=1) for boards in seats]
        if (
            size < 20
            or len(orders) == 1
            or sum(len(set(family.tolist())) for family in families) < 0.99 * size
        ):
            continue
        images = np.concatenate(seats)[:, orders]
        ordered = any(
            not (np.array(ranks, np.uint64)[images] @ weights).argmin(axis=1).any()
            for ranks in permutations(range(3))
        )
        if ordered or size >= 60:
            return [symmetry] if ordered or size >= 150 else ["none", symmetry]
    return ["none"]


def _artifact(seated: Sequence[BoardTable], layout: Layout, env: BoardGame) -> Artifact:
    seats = layout.seat_numbers(env.seats)
    states, values = zip(
        *(_entries(seated[seat], layout, seat, env) for seat in seats), strict=True
    )
    return table_artifact(env, np.concatenate(states), np.concatenate(values), layout.rule(), seats)


def _entries(table: BoardTable, layout: Layout, seat: int, env: BoardGame) -> tuple[States, Floats]:
    assert layout.marks
    rows, cells = _positions(
        table, table.boards, layout.marks.seen_by(seat), layout.digits, seat, env
    )
    values = table.values[layout.actions][rows]
    # A position is looked up under the first of its images that the table has, and the action is turned back.
    undone = [order.argsort() for order in _orders(env, layout.symmetry)]
    states = np.concatenate([env.from_cells(cells[:, order]) for order in undone])
    values = np.concatenate(
        [values if table.after_move else values[:, order[: env.actions]] for order in undone]
    )
    keys, firsts = np.unique(env.key(states), return_index=True)
    states, values = states[firsts], values[firsts]
    if not table.after_move:
        return states, values
    if not (len(keys) and (tables := tabular(env))):
        return states, np.empty((0, env.actions))

    def value(after: Ints, _: Ints) -> Floats:
        places, known = find(keys, env.key(env.from_cells(after)))
        return np.where(known, values[places, 0], np.nan)

    before = tables.states[tables.movers == seat]
    return before, after_move_values(env, before, value)
