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
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def show(table: ResultTable, form: str, drawing: str, **extra: Any) -> None:
    """Print a table in one of the formats.

    Args:
        table: What to print.
        form: "table", which is for people, or else "json", "csv" or "markdown".
        drawing: The "module:function" in `arena.cli.drawing` that draws it for people. It is named
            and not passed, which spares --help and the other formats all that it imports.
        extra: Keywords for that function.
    """
    if form == "table":
        draw = resolve_name(f"arena.cli.drawing.{drawing}")
        draw(table, **extra)
    else:
        writers = {"json": _json, "csv": _csv, "markdown": _markdown}
        writers[form](table)


def pages(rows: Iterable[Sequence[Any]]) -> Iterator[list[Sequence[Any]]]:
    """The `rows` in lists of a thousand, read as they are needed."""
    remaining = iter(rows)
    while page := list(islice(remaining, _PAGE)):
        yield page


def _json(table: ResultTable) -> None:
    """An array with a record on each line. Encoding a page at once is faster than a record."""
    sys.stdout.write("[")
    separator = "\n"
    for page in pages(table.rows):
        records = [dict(zip(table.fields, row, strict=True)) for row in page]
        text = json.dumps(records, allow_nan=False)[1:-1]
        # A quote inside a string is escaped, so this splits between records only.
        record_start = "{" + json.dumps(table.fields[0]) + ":"
        sys.stdout.write(separator + text.replace("}, " + record_start, "},\n" + record_start))
        separator = ",\n"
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
    texts = {cell for cell in set(column) if isinstance(cell, str)}
    risky = {text for text in texts if text.startswith(_FORMULA_STARTS)}
    if not risky:
        return column
    return [f"'{cell}" if cell in risky else cell for cell in column]


def _markdown(table: ResultTable) -> None:
    headers = [name if name.isidentifier() else _escaped(name) for name in table.fields]
    sys.stdout.write(_markdown_line(headers))
    sys.stdout.write(_markdown_line(["---"] * len(headers)))
    for page in pages(table.rows):
        sys.stdout.write("".join(_markdown_line(map(_markdown_cell, row)) for row in page))


def _markdown_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def _markdown_cell(value: object) -> str:
    if isinstance(value, str):
        return _escaped(value)
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else str(value)


@lru_cache(maxsize=1024)
def _escaped(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]|~&$]", r"\\\g<0>", text)
    return text.replace("<", "&lt;").replace("\n", "<br>")
