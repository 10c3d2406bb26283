"""A policy's view of a position."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from rich.text import Text

from arena.cli.drawing.terminal import console, grid, say, side_by_side, width
from arena.core.table import ResultTable
from arena.envs.base import SEATS, Environment
from arena.envs.registry import make
from arena.reports.position import tiles
from arena.reports.wording import entrant, number, percent

_WORTH = {1: "win", 0: "draw", -1: "loss"}
_SHADES = [
    "white on #2166ac",
    "black on #92c5de",
    "black on #e0e0e0",
    "black on #fdb863",
    "white on #b35806",
]


def draw(table: ResultTable) -> None:
    env = make(table.about["env"])
    if env.seats == 1:
        marks = "arrows are its moves" if "tile" in table.fields else "* marks its choice"
        say(f"{table.about['policy']} in {table.about['env']}: {marks}\n", "bold")
        side_by_side([_spatial(table)])
        return
    moves, diagram = list(table.records()), table.about["diagram"]
    say(
        f"{entrant(moves[0])} to move as {env.seat_labels[SEATS.index(table.about['seat'])]}\n",
        "bold",
    )
    if len(diagram) == 1:  # no board to draw the figures on
        say("\n".join(table.about["picture"]) + "\n")
        rows = [
            [move["label"], number(move["value"]), percent(move["probability"])] for move in moves
        ]
        grid([env.action_noun, "value", "% chosen"], rows, "r")
        return
    boards = []
    if values := {move["action"]: move["value"] for move in moves if move["value"] is not None}:
        texts = {action: f"{value:.3g}" for action, value in values.items()}
        boards.append(_board("Its values", diagram, values, texts))
    chances = {move["action"]: move["probability"] for move in moves}
    boards.append(
        _board(
            "Its moves, %", diagram, chances, {action: percent(p) for action, p in chances.items()}
        )
    )
    if worth := {
        move["action"]: move["perfect_value"] for move in moves if move["perfect"] is not None
    }:
        texts = {
            move["action"]: worth_of(move["perfect_value"], env) + "*" * move["perfect"]
            for move in moves
        }
        boards.append(_board("Perfect play (*)", diagram, worth, texts))
    side_by_side(boards, gap=2)
    if table.about["forfeit"]:
        say(f"It forfeits here {percent(table.about['forfeit'])}% of the time.")


@contextmanager
def watching() -> Iterator[Callable[[int, ResultTable], None]]:
    """Gives a function that redraws a learner's values in place."""
    from rich.live import Live

    with Live(console=console(), auto_refresh=False) as live:

        def frame(episodes: int, table: ResultTable) -> None:
            live.update(_spatial(table).append(f"\nafter {episodes:,} episodes\n"), refresh=True)
            time.sleep(0.12 * live.console.is_terminal)

        yield frame


def _spatial(table: ResultTable) -> Text:
    """A solo task's map or rack, coloured by value."""
    placed = tiles(table, make(table.about["env"]))
    figures = [value for *_, value in placed if value is not None] or [0.0]
    columns = 1 + max(x for _, x, *_ in placed)
    lines = [[caption, "" if value is None else f"{value:.4g}"] for *_, caption, value in placed]
    if columns * (max(len(text) for both in lines for text in both) + 1) > width():
        lines = [both[:1] for both in lines]
    size, height = (
        min(max(len(text) for both in lines for text in both) + 2, max(2, width() // columns)),
        len(lines[0]),
    )
    cells = [[Text(" " * size)] * columns for _ in range(height * (1 + placed[-1][0]))]
    for (y, x, _, value), texts in zip(placed, lines, strict=True):
        style = "bold" if value is None else _shade(value, min(figures), max(figures))
        for offset, text in enumerate(texts):
            cells[height * y + offset][x] = Text(text.center(size), style)
    return Text("\n").join(Text().join(row) for row in cells)


def _board(
    title: str,
    diagram: Sequence[Sequence[str | int]],
    figures: Mapping[int, float],
    texts: Mapping[int, str],
) -> Text:
    low, high, size = (
        min(figures.values()),
        max(figures.values()),
        max(3, *map(len, texts.values())) + 2,
    )
    board = Text(title)
    for row in diagram:
        board.append("\n")
        for cell in row:
            if isinstance(cell, str) or cell not in figures:
                board.append((cell if isinstance(cell, str) else "-").center(size), "bold")
            else:
                board.append(texts[cell].center(size), _shade(figures[cell], low, high))
    return board


def _shade(value: float, low: float, high: float) -> str:
    """Blue is high and orange is low."""
    return _SHADES[round(4 * (high - value) / (high - low)) if high > low else 2]


def worth_of(value: float, env: Environment) -> str:
    return _WORTH[int(value)] if env.seats == 2 and value in _WORTH else f"{value:.4g}"
