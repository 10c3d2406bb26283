"""Text files: JSON, a printed dict, or rows with a separator."""

import ast
import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from arena.core.errors import PolicyFileError
from arena.importers.keys import WRAPPERS

_SAMPLE = 200
# Each with whether the spaces after it are dropped.
_SEPARATORS = [
    ("\t", False),
    (";", False),
    (",", False),
    (",", True),
    ("|", False),
    (":", False),
    (" ", True),
]


@dataclass(frozen=True)
class Sheet:
    """Text in rows, not yet split, since the right separator is the one that gives a table."""

    text: str

    def splits(self) -> Iterator[list[tuple[int, list[str]]]]:
        """Line numbers and fields under each separator that fits most lines. Blank and comment lines are left out."""
        sample = "\n".join(self.text.split("\n", _SAMPLE)[:_SAMPLE])
        for separator, trim in _SEPARATORS:
            widths = Counter(len(fields) for _, fields in _rows(sample, separator, trim))
            if sum(count for width, count in widths.items() if width > 1) * 2 > widths.total():
                yield _rows(self.text, separator, trim)
        # A key of any form, then a list of values.
        lines = self.text.split("\n")
        pairs = [re.fullmatch(r"(.*?)(?::|=|->|\t)\s*\[?([^:=\t]*?)\]?\s*", line) for line in lines]
        if sum(map(bool, pairs)) * 2 > sum(bool(line.strip()) for line in lines):
            yield [
                (number, [pair[1], *re.split(r"\s*,\s*|\s+", pair[2].strip())] if pair else [line])
                for number, (pair, line) in enumerate(zip(pairs, lines, strict=True), 1)
                if line.strip()
            ]


def _rows(text: str, separator: str, trim: bool) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=trim)
    try:
        return [
            (reader.line_num, row)
            for row in reader
            if "".join(row).strip() and not row[0].startswith("# ")
        ]
    except csv.Error:
        return []


def parse(data: bytes) -> tuple[str, Any]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise PolicyFileError(
            "it is neither UTF-8 text nor a format that arena reads. If it is text, save it as UTF-8."
        )
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if re.match(r"\s*(<!doctype|<html)", text, re.IGNORECASE):
        raise PolicyFileError("it is a web page. Download the raw file instead.")
    if re.match(r'\s*\{\s*"(cells|nbformat)":', text):
        raise PolicyFileError(
            "it is a Jupyter notebook. Run it, and save the table or the weights to a file."
        )
    try:
        return "JSON", json.loads(text)
    except json.JSONDecodeError as error:
        if not re.match(r"\s*(\{|\[\s*\{|\[\s*\n|defaultdict\()", text):
            return "text", Sheet(text)
        if error.msg == "Extra data":
            return "JSON lines", [json.loads(line) for line in text.splitlines() if line.strip()]
        printed = WRAPPERS.sub("", re.sub(r"defaultdict\(<[^{]*>, ", "(", text.strip()))
        try:
            return "a printed dict", ast.literal_eval(printed)
        except (ValueError, SyntaxError):
            raise PolicyFileError(
                f"its JSON breaks at line {error.lineno} ({error.msg}). Save it again."
            ) from None
