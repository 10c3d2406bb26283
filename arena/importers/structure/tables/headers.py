"""Finding a sheet's header, and what each of its names stands for."""

import re
from collections import Counter

from arena.importers.formats.text import Rows
from arena.importers.structure.tables.fields import is_value
from arena.importers.structure.tables.refusals import NotATableError

_ROLE_PATTERNS = {
    "state": (
        r"(board|game)?(state|board|key|obs|observation)(action|key|hash|str|string|id|index)?|s"
    ),
    "action": (
        r"(action|move|cell|position|pos|square)(id|index|taken)?|a|(action|move)?(row|col|column)"
    ),
    "value": r"q|v|qsa|(q|action|state)?(val|value)s?|score",
    "seat": r"(current)?(player|turn|seat|mover)",
    "layout": r"layout",
}
_MAX_ROWS_TO_HEADER = 20
_SAMPLE_ROWS = 200


def plain_name(name: str) -> str:
    """A column's `name` in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def role_of(name: str) -> str | None:
    """What the column called `name` holds: "state", "action", "value", "seat" or "layout"."""
    word = plain_name(name)
    for role, pattern in _ROLE_PATTERNS.items():
        if re.fullmatch(pattern, word):
            return role
    return None


def split_header(rows: Rows, actions: int) -> tuple[list[str], Rows]:
    """The header, which is empty if there is none, and the rows of data below it.

    Titles and notes above the table are passed over, but never a line that looks like data.

    Args:
        rows: All of the sheet's rows.
        actions: The environment's number of actions, by which columns may be headed.
    """
    if not rows:
        raise NotATableError("its lines are not rows of a table. Save it as CSV.")
    # The lower half is surely data, and so shows what data looks like.
    lower_half = [fields for _, fields in rows[len(rows) // 2 :]]
    [(width, _)] = Counter(map(len, lower_half)).most_common(1)
    key_characters = set("".join(fields[0] for fields in lower_half[:_SAMPLE_ROWS]))

    start = _row_after_header(rows, width, key_characters, actions)
    if start is None:
        start = _first_data_row(rows, width, key_characters, actions)
    body = rows[start:]
    if not body:
        raise NotATableError("it has no rows of values. Save the table after training.")
    _check_width(body, width)

    header = rows[start - 1][1] if start else []
    if len(header) < width:
        if any("".join(fields[len(header) :]).strip() for _, fields in body):
            header = []  # it is only a title
        else:
            width = len(header)  # a separator ends each row but the header
    return header[:width], [(line_number, fields[:width]) for line_number, fields in body]


def _row_after_header(rows: Rows, width: int, key_characters: set[str], actions: int) -> int | None:
    """The index of the row below a recognisable header, unless data comes before any."""
    for index, (_, fields) in enumerate(rows[:_MAX_ROWS_TO_HEADER]):
        if len(fields) >= width and _is_header(fields, actions):
            return index + 1
        if len(fields) == width and _is_key(fields[0], key_characters):
            return None
    return None


def _first_data_row(rows: Rows, width: int, key_characters: set[str], actions: int) -> int:
    """The index of the first row that looks like data, or the number of rows if none does."""
    for index, (_, fields) in enumerate(rows):
        has_key = _is_key(fields[0], key_characters)
        if len(fields) < width or _is_header(fields, actions):
            is_data = has_key and len(fields[0]) >= actions  # a flawed row, to be refused
        else:
            values = [field for field in fields[1:] if field.strip() and is_value(field)]
            is_data = has_key or len(values) * 2 >= width - 1
        if is_data:
            return index
    return len(rows)


def _is_key(field: str, key_characters: set[str]) -> bool:
    return bool(field) and set(field) <= key_characters


def _is_header(fields: list[str], actions: int) -> bool:
    names = [field.strip() for field in fields]
    roles = [role_of(name) for name in names]
    known_roles = [role for role in roles if role]
    if roles[0] == "state" or len(known_roles) >= 2:
        return True
    for first in (0, 1):
        if names[-actions:] == [str(first + action) for action in range(actions)]:
            return True
    # pandas leaves the index without a name, and numbers unnamed columns from 0.
    return len(names) > 1 and not names[0] and names[-1] in ("0", str(len(names) - 2))


def _check_width(body: Rows, width: int) -> None:
    for line_number, fields in body:
        if len(fields) < width or "".join(fields[width:]).strip():
            raise NotATableError(
                f"line {line_number} has {len(fields)} fields where the others have {width}. "
                "Mend or remove it."
            )
