"""Splitting a table's keys into columns of symbols.

All the keys of a table have one form, so they are split together: the right way is the one that splits them all alike.
"""

import re
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from arena.core.arrays import Ints
from arena.core.errors import PolicyFileError
from arena.importers.limits import MAX_DEPTH, MAX_KEY_LENGTH, within

WRAPPERS = re.compile(r"\b(?:(?:np|numpy)\.\w+|array|tensor)(?=\()|,\s*dtype=['\"]?[\w.<|]+['\"]?")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_PRINTED = re.compile(
    r"""'[^']*'|"[^"]*"|(?<![\w)\]])-\d+\.?\d*|\d+\.?\d*|[A-Za-z]+|[^\s,;:|/()\[\]{}]"""
)


class NotATableError(PolicyFileError):
    """This part of a file is not a table. Another part may be."""


brief = reprlib.Repr()
brief.maxtuple = brief.maxlist = 9
brief.maxstring, brief.maxlevel, brief.maxdict = 60, 1, 2


def symbol(value: object) -> str:
    """One spelling for each value: 1, 1.0 and "1" are "1", letters are capitals, and any blank is a space."""
    text = str(int(value) if isinstance(value, bool) else value).strip().lower()
    if _NUMBER.fullmatch(text) and len(text) < 30:
        return str(int(text)) if text.lstrip("+-").isdigit() else f"{float(text) + 0.0:.15g}"
    return "None" if text in ("none", "null") else text.upper() or " "


@dataclass(frozen=True)
class Column:
    """Row `i` holds `symbols[codes[i]]`. `opens` marks where a part of the key begins that is as long as a board."""

    symbols: list[str]
    codes: Ints
    opens: bool = False

    @classmethod
    def of(cls, values: Sequence[Any]) -> "Column":
        spelled = {value: symbol(value) for value in set(values)}
        places = {text: place for place, text in enumerate(sorted(set(spelled.values())))}
        codes = {value: places[text] for value, text in spelled.items()}
        return cls(list(places), np.fromiter(map(codes.__getitem__, values), np.int32, len(values)))

    def take(self, rows: Ints) -> "Column":
        return replace(self, codes=self.codes[rows])

    def integers(self) -> Ints | None:
        if not all(re.fullmatch(r"-?\d{1,18}", text) for text in self.symbols):
            return None
        numbers: Ints = np.array([int(text) for text in self.symbols])[self.codes]
        return numbers


def columns(keys: Sequence[Any], cells: int, depth: int = 0) -> list[Column]:
    """The columns of `keys`, which may be numbers, strings, bytes and nested sequences of those."""
    within(depth, MAX_DEPTH, "levels of nesting")
    if not set(map(type, keys)) <= {int, float, str, tuple, type(None)}:
        keys = [_plain(key, cells) for key in keys]
    kinds = set(map(type, keys))
    if tuple in kinds:
        _alike(keys, [len(key) if isinstance(key, tuple) else -1 for key in keys])
        found = []
        for part in zip(*keys, strict=True):
            found += columns(part, cells, depth + 1)
            within(len(found), MAX_KEY_LENGTH, "parts in a key")
    elif kinds == {str}:
        distinct = {key: place for place, key in enumerate(dict.fromkeys(keys))}
        rows = np.fromiter(map(distinct.__getitem__, keys), np.intp, len(keys))
        found = [column.take(rows) for column in _from_text(list(distinct), cells, depth)]
    else:
        found = [Column.of(keys)]
    return [replace(found[0], opens=True), *found[1:]] if len(found) == cells else found


def _plain(key: Any, cells: int) -> Any:
    if isinstance(key, np.ndarray | np.generic):
        key = key.tolist()
    if isinstance(
        key, dict
    ):  # an object: a named tuple, a member of an enum, or a state with attributes
        return tuple(getattr(key, "arguments", ()) or key.values())
    if isinstance(key, bytes):  # an array's tobytes()
        size = len(key) // cells
        if (
            len(key) != size * cells
            or size not in (1, 2, 4, 8)
            or (key.isascii() and key.decode().isprintable())
        ):
            return key.decode("latin1")
        integers = np.frombuffer(key, f"<i{size}")
        return tuple(
            (
                integers
                if size == 1 or np.abs(integers).max() < 256
                else integers.view(f"<f{size}")
            ).tolist()
        )
    if isinstance(key, set | frozenset):
        raise NotATableError(
            "its keys are sets, which have no order. Save each board as a tuple or a string."
        )
    return tuple(key) if isinstance(key, list | tuple) else key


def _printed(key: str) -> list[str]:
    tokens = _PRINTED.findall(WRAPPERS.sub("", key))
    # Printing a tuple escapes the line breaks of a string in it, such as a printed 2-D array.
    return [token.strip("'\"").replace("\\n", "\n") for token in tokens]


def _delimited(key: str) -> list[str]:
    return re.split(r"[,;|/]", key)


_SPLITTERS: list[Callable[[str], list[str]]] = [
    _printed,
    _delimited,
    list,
    re.compile(r"-1|None|.", re.DOTALL).findall,
    lambda key: list(key.strip()),
]


def _from_text(keys: list[str], cells: int, depth: int) -> list[Column]:
    longest = max(map(len, keys))
    within(longest, MAX_KEY_LENGTH, "characters in a key")
    short = longest < cells and not any(
        re.search(r"\w\W+\w", key) and not _NUMBER.fullmatch(key.strip()) for key in keys
    )
    if short or (
        len(set(map(len, keys))) > 1
        and all(re.fullmatch(r"\d+(\.0*)?", key.strip()) for key in keys)
    ):
        return [Column.of([key.strip("()[],") or key for key in keys] if longest > 1 else keys)]
    fallback = None
    for split in _SPLITTERS:
        if len({len(split(key)) for key in keys[:: 1 + len(keys) // 50]}) > 1:
            continue
        tokens = list(map(split, keys))
        if len(set(map(len, tokens))) == 1 and tokens[0] not in ([], [keys[0]]):
            found = _without_separators(columns(list(map(tuple, tokens)), cells, depth + 1), cells)
            if len(found) >= cells:
                return found
            fallback = fallback or found
    if fallback or len(keys) <= 2:
        return fallback or [Column.of(keys)]
    _alike(
        keys, min(([len(split(key)) for key in keys] for split in _SPLITTERS[::2]), key=_misfits)
    )
    raise NotATableError(
        f"its keys, such as {keys[0][:60]!r}, have no form that arena knows. Save boards as tuples."
    )


def _without_separators(found: list[Column], cells: int) -> list[Column]:
    """Drop columns of one punctuation mark, unless they are needed to make a board whose cells never change."""
    in_use = {text for column in found if len(column.symbols) > 1 for text in column.symbols}
    for spared in (set(), in_use, in_use | set(" -._")):
        kept = [
            c
            for c in found
            if len(c.symbols) > 1 or c.symbols[0] in spared or c.symbols[0].lstrip("-").isalnum()
        ]
        if len(kept) >= min(cells, len(found) - 1):
            break
    return kept if len(found) != cells else found


def _misfits(sizes: list[int]) -> int:
    return len(sizes) - max(map(sizes.count, set(sizes)))


def _alike(keys: Sequence[Any], sizes: list[int]) -> None:
    if len(set(sizes)) > 1:
        usual = max(set(sizes), key=sizes.count)
        odd = next(key for key, size in zip(keys, sizes, strict=True) if size != usual)
        like = brief.repr(keys[sizes.index(usual)])
        raise NotATableError(
            f"the key {brief.repr(odd)} is not like the others, such as {like}. Mend or remove it."
        )
