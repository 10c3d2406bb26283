"""Text files: JSON, a printed dict, or rows with a separator."""

import ast
import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from arena.core.errors import PolicyFileError

# The line number and the fields of each row.
Rows = list[tuple[int, list[str]]]

# What numpy and torch print around their values, as in np.int64(1) or array([1], dtype=int8).
WRAPPERS = re.compile(r"\b(?:(?:np|numpy)\.\w+|array|tensor)(?=\()|,\s*dtype=['\"]?[\w.<|]+['\"]?")

_SAMPLE_LINES = 200
_KEY_AND_VALUES = re.compile(r"(.*?)(?::|=|->|\t)\s*\[?([^:=\t]*?)\]?\s*")
_STARTS_LIKE_JSON = re.compile(r"\s*(\{|\[\s*\{|\[\s*\n|defaultdict\()")


class _Dialect(NamedTuple):
    separator: str
    skip_spaces: bool = False


_DIALECTS = [
    _Dialect("\t"),
    _Dialect(";"),
    _Dialect(","),
    _Dialect(",", skip_spaces=True),
    _Dialect("|"),
    _Dialect(":"),
    _Dialect(" ", skip_spaces=True),
]


@dataclass(frozen=True)
class Sheet:
    """Text in rows. It is not yet split, since the right separator is one that gives a table."""

    text: str

    def splits(self) -> Iterator[Rows]:
        """The rows under each way of splitting that fits most lines."""
        first_lines = self.text.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
        sample = "\n".join(first_lines)
        for dialect in _DIALECTS:
            if _splits_most(_delimited_rows(sample, dialect)):
                yield _delimited_rows(self.text, dialect)
        rows = _key_value_rows(self.text)
        if _splits_most(rows):
            yield rows


def _splits_most(rows: Rows) -> bool:
    split_rows = sum(len(fields) > 1 for _, fields in rows)
    return split_rows * 2 > len(rows)


def _delimited_rows(text: str, dialect: _Dialect) -> Rows:
    """The rows of CSV, without blank lines and comments."""
    reader = csv.reader(
        io.StringIO(text), delimiter=dialect.separator, skipinitialspace=dialect.skip_spaces
    )
    try:
        return [
            (reader.line_num, fields)
            for fields in reader
            if "".join(fields).strip() and not fields[0].startswith("# ")
        ]
    except csv.Error:
        return []


def _key_value_rows(text: str) -> Rows:
    """The rows of lines such as `KEY: [1, 2, 3]`, whose keys may have any form."""
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        match = _KEY_AND_VALUES.fullmatch(line)
        if match:
            key, values = match.groups()
            rows.append((number, [key, *re.split(r"\s*,\s*|\s+", values.strip())]))
        else:
            rows.append((number, [line]))
    return rows


def parse(data: bytes) -> tuple[str, Any]:
    """The name of the format of the text in `data`, and its dicts and lists, or a `Sheet`."""
    text = _decode(data)
    if re.match(r"\s*(<!doctype|<html)", text, re.IGNORECASE):
        raise PolicyFileError("it is a web page. Download the raw file instead.")
    if re.match(r'\s*\{\s*"(cells|nbformat)":', text):
        raise PolicyFileError(
            "it is a Jupyter notebook. Run it, and save the table or the weights to a file."
        )
    try:
        return "JSON", json.loads(text)
    except json.JSONDecodeError as error:
        json_error = error
    if not _STARTS_LIKE_JSON.match(text):
        return "text", Sheet(text)
    if json_error.msg == "Extra data":
        return "JSON lines", [json.loads(line) for line in text.splitlines() if line.strip()]
    try:
        return "a printed dict", _parse_printed(text)
    except (ValueError, SyntaxError):
        raise PolicyFileError(
            f"its JSON breaks at line {json_error.lineno} ({json_error.msg}). Save it again."
        ) from None


def _decode(data: bytes) -> str:
    """UTF-8 text, with every kind of line ending made a newline."""
    not_text = PolicyFileError(
        "it is neither UTF-8 text nor a format that arena reads. If it is text, save it as UTF-8."
    )
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise not_text from None
    if "\0" in text:
        raise not_text
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _parse_printed(text: str) -> Any:
    """The value that Python printed as `text`, with its defaultdicts and arrays made plain."""
    literal = re.sub(r"defaultdict\(<[^{]*>, ", "(", text.strip())
    return ast.literal_eval(WRAPPERS.sub("", literal))
