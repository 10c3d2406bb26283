"""Tables and boards for people to read. Text from users is never read as markup."""

import shutil
import sys
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from arena.cli.formats import pages

Cell = str | Text
_UNBOUNDED = 1000
_RULED = box.Box("    \n    \n ── \n    \n    \n    \n    \n    \n")


def console(width: int | None = None) -> Console:
    return Console(markup=False, highlight=False, emoji=False, width=width)


def width() -> int:
    return shutil.get_terminal_size().columns


def say(text: Cell = "", style: str | None = None) -> None:
    _print(text, width(), style)


def grid(
    headers: Sequence[Cell], rows: Iterable[Sequence[Cell]], align: str = "l", gap: int = 2
) -> None:
    """`align` has "l" or "r" for each column, and its last holds for the rest. Piped rows are never folded."""
    align = align.ljust(len(headers), align[-1])
    paged = pages(rows)
    first = next(paged, [])
    if len(first) > 60:
        _plain(headers, first, paged, align)
        return
    table = Grid(
        box=_RULED, show_edge=False, pad_edge=False, padding=(0, gap - 1, 0, 0), header_style="bold"
    )
    for header, side in zip(headers, align, strict=True):
        table.add_column(header, justify="right" if side == "r" else "left", overflow="fold")
    for row in first:
        table.add_row(*row)
    _print(table, width() if sys.stdout.isatty() else _UNBOUNDED)


def _plain(
    headers: Sequence[Cell],
    first: list[Sequence[Cell]],
    rest: Iterable[list[Sequence[Cell]]],
    align: str,
) -> None:
    """Rich measures every cell before it prints one, which takes too long and too much memory for long tables."""
    top: list[Sequence[Cell]] = [[str(header).replace("\n", " ") for header in headers]]
    widths = [max(len(str(cell)) for cell in column) for column in zip(*top, *first, strict=True)]
    line = "  ".join(
        f"{{!s:{'>' if side == 'r' else '<'}{size}}}"
        for size, side in zip(widths, align, strict=True)
    )
    top.append(["─" * size for size in widths])
    for page in chain([top, first], rest):
        sys.stdout.write("".join(line.format(*row).rstrip() + "\n" for row in page))


def _print(thing: Cell | Grid, columns: int, style: str | None = None) -> None:
    screen = console(columns)
    with screen.capture() as captured:
        screen.print(thing, style=style)
    sys.stdout.write("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))


def side_by_side(pictures: Sequence[Cell], gap: int = 3) -> None:
    """Print blocks of text in as few rows as fit."""
    blocks = [
        (Text(picture) if isinstance(picture, str) else picture).split("\n") for picture in pictures
    ]
    size = max(line.cell_len for block in blocks for line in block) + gap
    across = max(1, (width() + gap) // size)
    for start in range(0, len(blocks), across):
        for line in zip_longest(*blocks[start : start + across], fillvalue=Text()):
            _print(Text().join(part + " " * (size - part.cell_len) for part in line), _UNBOUNDED)
        say()
