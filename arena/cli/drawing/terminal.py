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
_UNBOUNDED = 1000  # a width at which nothing is folded
_MOST_RICH_ROWS = 60
_RULED = box.Box("    \n    \n ── \n    \n    \n    \n    \n    \n")


def console(width: int | None = None) -> Console:
    """A console that prints text as it is."""
    return Console(markup=False, highlight=False, emoji=False, width=width)


def width() -> int:
    """The terminal's width, in characters."""
    return shutil.get_terminal_size().columns


def say(text: Cell = "", style: str | None = None) -> None:
    """Print `text` in one of rich's styles, wrapped to the terminal."""
    _print(text, width(), style)


def grid(
    headers: Sequence[Cell], rows: Iterable[Sequence[Cell]], align: str = "l", gap: int = 2
) -> None:
    """Print a table. Rows that go to a pipe are never folded.

    Args:
        headers: The columns' headings.
        rows: The cells of each row.
        align: "l" or "r" for each column. The last letter holds for any further ones.
        gap: The spaces between columns.
    """
    align = align.ljust(len(headers), align[-1])
    paged = pages(rows)
    first = next(paged, [])
    if len(first) > _MOST_RICH_ROWS:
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
    """Print a long table as it comes, with the widths that its `first` page needs.

    Rich measures every cell before it prints one, which takes too long and too much memory.
    """
    titles = [str(header).replace("\n", " ") for header in headers]
    columns = zip(titles, *first, strict=True)
    widths = [max(len(str(cell)) for cell in column) for column in columns]
    fields = []
    for size, side in zip(widths, align, strict=True):
        direction = ">" if side == "r" else "<"
        fields.append("{!s:" + direction + str(size) + "}")
    line = "  ".join(fields)
    top: list[Sequence[Cell]] = [titles, ["─" * size for size in widths]]
    for page in chain([top, first], rest):
        sys.stdout.write("".join(line.format(*row).rstrip() + "\n" for row in page))


def _print(thing: Cell | Grid, columns: int, style: str | None = None) -> None:
    """Print without the spaces that rich leaves at the ends of lines."""
    screen = console(columns)
    with screen.capture() as captured:
        screen.print(thing, style=style)
    sys.stdout.write("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))


def side_by_side(pictures: Sequence[Cell], gap: int = 3) -> None:
    """Print blocks of text next to each other, `gap` spaces apart, in as few rows as fit."""
    texts = [Text(picture) if isinstance(picture, str) else picture for picture in pictures]
    blocks = [text.split("\n") for text in texts]
    size = max(line.cell_len for block in blocks for line in block) + gap
    across = max(1, (width() + gap) // size)
    for start in range(0, len(blocks), across):
        for parts in zip_longest(*blocks[start : start + across], fillvalue=Text()):
            padded = [part + " " * (size - part.cell_len) for part in parts]
            _print(Text().join(padded), _UNBOUNDED)
        say()
