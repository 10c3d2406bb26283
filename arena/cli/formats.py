"""Tables as JSON, CSV and Markdown, written a page at a time."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pkgutil import resolve_name
from typing import Any

from arena.core.table import ResultTable

_PAGE = 1000


def show(table: ResultTable, form: str, drawing: str, **extra: Any) -> None:
    """Print `table` in one of the formats. `drawing` is the "module:function" in `arena.cli.drawing` that makes the one
    for people, and takes `extra`. Naming it spares --help and the other formats all that it imports."""
    if form == "table":
        resolve_name(f"arena.cli.drawing.{drawing}")(table, **extra)
    else:
        {"json": _json, "csv": _csv, "markdown": _markdown}[form](table)


def pages(rows: Iterable[Sequence[Any]]) -> Iterator[list[Sequence[Any]]]:
    remaining = iter(rows)
    while page := list(islice(remaining, _PAGE)):
        yield page


def _json(table: ResultTable) -> None:
    sys.stdout.write("[")
    for number, page in enumerate(pages(table.rows)):
        records = json.dumps(
            [dict(zip(table.fields, row, strict=True)) for row in page], allow_nan=False
        )[1:-1]
        # A quote inside a string is escaped, so this splits between records only.
        first = json.dumps(table.fields[0])
        sys.stdout.write(
            ("," if number else "") + "\n" + records.replace(f"}}, {{{first}:", f"}},\n{{{first}:")
        )
    sys.stdout.write("\n]\n")


def _csv(table: ResultTable) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerow(_inert(table.fields))
    for page in pages(table.rows):
        text = io.StringIO()
        columns = [_inert(column) for column in zip(*page, strict=True)]
        csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
        sys.stdout.write(text.getvalue())


def _inert(column: Sequence[Any]) -> Sequence[Any]:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if str not in set(map(type, column)):
        return column
    risky = {
        cell for cell in set(column) if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r"))
    }
    return [f"'{cell}" if cell in risky else cell for cell in column] if risky else column


def _markdown(table: ResultTable) -> None:
    heads = [name if name.isidentifier() else _escaped(name) for name in table.fields]
    sys.stdout.write(f"| {' | '.join(heads)} |\n|{' --- |' * len(table.fields)}\n")
    for page in pages(table.rows):
        sys.stdout.write("".join(f"| {' | '.join(map(_markdown_cell, row))} |\n" for row in page))


def _markdown_cell(value: object) -> str:
    if isinstance(value, str):
        return _escaped(value)
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


@lru_cache(maxsize=1024)
def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|~&$]", r"\\\g<0>", text).replace("<", "&lt;").replace("\n", "<br>")
