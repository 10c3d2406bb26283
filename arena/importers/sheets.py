"""From rows with or without a header to records. A row holds one value (long), or one for each action (wide)."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from arena.core.arrays import Floats
from arena.importers.keys import WRAPPERS, Column, NotATableError, brief, columns
from arena.importers.layout import Layout
from arena.importers.records import Records, from_tree

Rows = list[tuple[int, list[str]]]

CLASSIC = Layout.of({"marks": "empty=0,own=X,other=O", "ties": "random"})
"""How `state,action,q_value` rows with 0, 'X' and 'O' are meant: the agent is X whoever starts."""

_ROLES = {
    "state": r"(board|game)?(state|board|key|obs|observation)(action|key|hash|str|string|id|index)?|s",
    "action": r"(action|move|cell|position|pos|square)(id|index|taken)?|a|(action|move)?(row|col|column)",
    "value": r"q|v|qsa|(q|action|state)?(val|value)s?|score",
    "seat": r"(current)?(player|turn|seat|mover)",
    "layout": r"layout",
}
_ABSENT = {"", "-", "none", "null", "na", "n/a"}
_NUMERIC = re.compile(
    r"[-+\N{MINUS SIGN}]?([\d.,]*\d[\d.,]*(e[-+]?\d+)?|inf(inity)?|nan)", re.IGNORECASE
)


def role(name: str) -> str | None:
    word = re.sub(r"[\W_]", "", name.lower())
    return next((found for found, pattern in _ROLES.items() if re.fullmatch(pattern, word)), None)


def from_objects(objects: Sequence[dict[str, Any]], cells: int) -> Records:
    """A list of records such as {"state": ..., "action": ..., "value": ...}."""
    roles = {name: role(str(name)) for name in objects[0]}
    keys = [
        name
        for wanted in ("state", "seat", "action")
        for name, found in roles.items()
        if found == wanted
    ]
    values = [name for name, found in roles.items() if found == "value"]
    if (
        not keys
        or len(values) != 1
        or any(not isinstance(one, dict) or one.keys() != roles.keys() for one in objects)
    ):
        raise NotATableError(
            'its records do not all have the same "state", "action" and "value". Give them those.'
        )
    return from_tree(
        [(tuple(one[name] for name in keys), one[values[0]]) for one in objects], cells
    )


def from_rows(rows: Rows, cells: int, actions: int) -> Iterator[Records]:
    """The ways to read `rows`: one if a header names the columns, else wide and then long."""
    header, fields, lines = _table(rows, actions)
    roles = [role(name) for name in header] if header else [None] * len(fields)
    places = {
        name: [place for place, found in enumerate(roles) if found == name] for name in _ROLES
    }
    stated = _stated(fields[places["layout"][0]][0]) if places["layout"] else Layout()
    if len(places["value"]) == 1 and len(places["state"]) == 1:
        action = sorted(places["action"], key=lambda place: "col" in header[place].lower())
        [state] = places["state"]
        others = any(name.strip() and not found for name, found in zip(header, roles, strict=True))
        if (
            not action
            and "action" not in header[state].lower()
            and (others or len(set(fields[state])) < len(lines))
        ):
            raise NotATableError(
                'no column is headed "action". Head the columns state, action and value.'
            )
        keys = [
            found
            for place in (state, *places["seat"], *action)
            for found in columns(fields[place], cells)
        ]
        classic = _is_classic(header, fields[state], keys[-1])
        yield Records(
            keys,
            _values(fields[places["value"][0]], lines),
            stated,
            CLASSIC if classic else Layout(),
        )
        return
    used = list(range(len(fields)))
    numbered = [place for place, name in enumerate(header) if re.search(r"\d", name)]
    if places["state"] and len(numbered) == actions:  # any other column is a remark
        used = [*places["state"], *places["seat"], *numbered]
    used.sort(key=lambda place: roles[place] != "state")
    for width in (actions, 1):
        keyed, valued = (
            [fields[place] for place in used[:-width]],
            [fields[place] for place in used[-width:]],
        )
        if len(valued) == width and all(
            _is_value(own[0]) or " " in own[0].strip() for own in valued
        ):
            values = np.hstack([_values(own, lines) for own in valued])
            order = _order([header[place] for place in used[-width:]]) if header else slice(None)
            yield Records(_keys(keyed, cells), values[:, order], stated)


def _table(rows: Rows, actions: int) -> tuple[list[str], list[list[str]], list[int]]:
    """The header, if any, and the fields of the columns that hold something, and each row's line number."""
    header, body = _header_and_body(rows, actions)
    fields = [list(column) for column in zip(*(row for _, row in body), strict=True)]
    kept = [
        place for place, own in enumerate(fields) if (header and header[place].strip()) or any(own)
    ]
    if (
        header
        and len(kept) > 2
        and not header[0].strip()
        and fields[0] == [str(n) for n in range(len(body))]
    ):
        kept = (
            kept if len(kept) == actions + 1 and all(map(_is_value, body[0][1])) else kept[1:]
        )  # pandas's index
    return (
        header and [header[place] for place in kept],
        [fields[place] for place in kept],
        [line for line, _ in body],
    )


def _is_classic(header: list[str], states: list[str], actions: Column) -> bool:
    """Its very header, nested boards, actions from 1, and an X that has both started and followed."""
    named = {"state", "action", "qvalue"} <= {re.sub(r"[\W_]", "", name.lower()) for name in header}
    boards = {state.upper() for state in states}
    nested = all(re.fullmatch(r"\s*\[\[[][0XO', ]+\s*", board) for board in boards)
    return (
        named
        and nested
        and "0" not in actions.symbols
        and {0, -1} <= {b.count("X") - b.count("O") for b in boards}
    )


def _stated(text: str) -> Layout:
    try:
        return Layout.of(json.loads(text))
    except (ValueError, AttributeError):
        raise NotATableError(
            "its layout column is not as arena wrote it. Remove that column."
        ) from None


def _keys(fields: list[list[str]], cells: int) -> list[Column]:
    if fields and fields[0][0].count("(") + fields[0][0].count("[") > fields[0][0].count(
        ")"
    ) + fields[0][0].count("]"):
        fields = [
            [",".join(parts) for parts in zip(*fields, strict=True)]
        ]  # a printed tuple that was not quoted
    return [column for own in fields for column in columns(own, cells)]


def _order(names: list[str]) -> list[int]:
    """Columns headed by their actions' numbers go in the order of those."""
    numbers = [tuple(map(int, re.findall(r"\d+", name))) for name in names]
    return sorted(
        range(len(names)), key=numbers.__getitem__ if len(set(numbers)) == len(names) else int
    )


def _is_value(text: str) -> bool:
    return text.strip().lower() in _ABSENT or bool(_NUMERIC.fullmatch(text.strip().strip("[]()")))


def _header_and_body(rows: Rows, actions: int) -> tuple[list[str], Rows]:
    """Titles and notes above the table are passed over, but never a line that looks like data."""
    if not rows:
        raise NotATableError("its lines are not rows of a table. Save it as CSV.")
    width = Counter(len(row) for _, row in rows[len(rows) // 2 :]).most_common(1)[0][0]
    alphabet = set("".join(field for _, row in rows[len(rows) // 2 :][:200] for field in row[:1]))
    counting = [[str(n + first) for n in range(actions)] for first in (0, 1)]

    def heads(row: list[str]) -> bool:
        names = [field.strip() for field in row]
        unnamed = (
            len(names) > 1 and not names[0] and names[-1] in ("0", str(len(names) - 2))
        )  # as pandas heads them
        roles = list(map(role, names))
        return (
            unnamed
            or sum(map(bool, roles)) >= 2
            or names[-actions:] in counting
            or roles[0] == "state"
        )

    def is_data(row: list[str]) -> bool:
        if len(row) < width or heads(row):
            return len(row[0]) >= actions and set(row[0]) <= alphabet
        values = sum(_is_value(field) and bool(field.strip()) for field in row[1:])
        return values * 2 >= width - 1 or (bool(row[0]) and set(row[0]) <= alphabet)

    named = next(
        (place for place, (_, row) in enumerate(rows[:20]) if len(row) >= width and heads(row)),
        None,
    )
    if named is not None and any(
        len(row) == width and set(row[0]) <= alphabet and row[0] for _, row in rows[:named]
    ):
        named = None
    start = (
        named + 1
        if named is not None
        else next((p for p, (_, row) in enumerate(rows) if is_data(row)), len(rows))
    )
    if start == len(rows):
        raise NotATableError("it has no rows of values. Save the table after training.")
    for line, row in rows[start:]:
        if len(row) < width or "".join(row[width:]).strip():
            raise NotATableError(
                f"line {line} has {len(row)} fields where the others have {width}. Mend or remove it."
            )
    header = rows[start - 1][1] if start else []
    if (
        len(header) < width
        and not "".join(field for _, row in rows[start:] for field in row[len(header) :]).strip()
    ):
        width = len(header)  # a separator ends each row but the header
    return header[:width] if len(header) >= width else [], [
        (line, row[:width]) for line, row in rows[start:]
    ]


def _values(texts: list[str], lines: list[int]) -> Floats:
    """[rows, numbers in a field]"""
    try:
        return np.array(texts, np.float64)[:, None]
    except ValueError:
        pass
    if texts[0].strip().startswith("[") and texts[0].strip().endswith("]"):
        lists = [re.split(r"[\s,()]+", WRAPPERS.sub("", text).strip("[]() \n")) for text in texts]
        if len(set(map(len, lists))) == 1:
            return np.hstack([_values(list(column), lines) for column in zip(*lists, strict=True)])
    # A comma is a decimal point only where it cannot be separating thousands.
    commas = not any("." in text for text in texts) and any(
        re.search(r"(\b0,|,(\d{1,2}|\d{4,})\b)", text) for text in texts
    )
    values = []
    for line, text in zip(lines, texts, strict=True):
        plain = text.strip().replace("\N{MINUS SIGN}", "-")
        plain = plain if re.fullmatch(r"\(.*\)", plain) else plain.strip("[])")
        try:
            values.append(
                math.nan
                if plain.lower() in _ABSENT
                else float(plain.replace(",", ".") if commas else plain)
            )
        except ValueError:
            raise NotATableError(
                f"line {line} has {brief.repr(text)} as a value. Write a plain number, such as -0.25."
            ) from None
    return np.array(values)[:, None]
