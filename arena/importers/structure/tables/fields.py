"""Reading the numbers in a sheet's fields."""

import math
import re

import numpy as np

from arena.core.arrays import Floats
from arena.importers.formats.text import WRAPPERS
from arena.importers.structure.tables.refusals import NotATableError, short_repr

_ABSENT = {"", "-", "none", "null", "na", "n/a"}
_NUMERIC = re.compile(
    r"[-+\N{MINUS SIGN}]?([\d.,]*\d[\d.,]*(e[-+]?\d+)?|inf(inity)?|nan)", re.IGNORECASE
)
_CANNOT_BE_THOUSANDS = re.compile(r"\b0,|,(\d{1,2}|\d{4,})\b")


def is_value(field: str) -> bool:
    """Whether `field` looks like a number, or like the absence of one."""
    text = field.strip()
    return text.lower() in _ABSENT or bool(_NUMERIC.fullmatch(text.strip("[]()")))


def parse_values(fields: list[str], line_numbers: list[int]) -> Floats:
    """The numbers [rows, numbers in a field] in a column, with NaN for an absent one.

    Args:
        fields: The column's text. Each field is a number, or each is a printed list of them.
        line_numbers: Each row's line in the file, for messages.
    """
    try:
        return np.array(fields, np.float64)[:, None]
    except ValueError:
        pass
    first = fields[0].strip()
    if first.startswith("[") and first.endswith("]"):
        lists = [_split_list(field) for field in fields]
        if len(set(map(len, lists))) == 1:
            columns = zip(*lists, strict=True)
            return np.hstack([parse_values(list(column), line_numbers) for column in columns])

    decimal_comma = _has_decimal_commas(fields)
    values = []
    for line_number, field in zip(line_numbers, fields, strict=True):
        try:
            values.append(_parse_number(field, decimal_comma))
        except ValueError:
            raise NotATableError(
                f"line {line_number} has {short_repr(field)} as a value. "
                "Write a plain number, such as -0.25."
            ) from None
    return np.array(values)[:, None]


def _split_list(field: str) -> list[str]:
    items = WRAPPERS.sub("", field).strip("[]() \n")
    return re.split(r"[\s,()]+", items)


def _has_decimal_commas(fields: list[str]) -> bool:
    """A comma is a decimal point only if somewhere it cannot be separating thousands."""
    if any("." in field for field in fields):
        return False
    return any(_CANNOT_BE_THOUSANDS.search(field) for field in fields)


def _parse_number(field: str, decimal_comma: bool) -> float:
    text = field.strip().replace("\N{MINUS SIGN}", "-")
    # Brackets are left over from an unquoted list, but (1) may be an accountant's -1.
    if not re.fullmatch(r"\(.*\)", text):
        text = text.strip("[])")
    if text.lower() in _ABSENT:
        return math.nan
    if decimal_comma:
        text = text.replace(",", ".")
    return float(text)
