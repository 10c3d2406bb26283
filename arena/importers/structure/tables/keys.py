"""Splitting a table's keys into columns of symbols.

All the keys of a table have one form, so they are split together: the right way is the one that
splits them all alike.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from arena.core.arrays import Ints
from arena.importers.formats.text import WRAPPERS
from arena.importers.limits import MAX_DEPTH, MAX_KEY_LENGTH, check_limit
from arena.importers.marks import NUMBER, symbol
from arena.importers.structure.tables.refusals import NotATableError, short_repr

_PLAIN_TYPES = {int, float, str, tuple, type(None)}
_PRINTED_TOKEN = re.compile(
    r"""
    '[^']*' | "[^"]*"
    | (?<![\w)\]])-\d+\.?\d*    # a negative number, unless the dash joins two things
    | \d+\.?\d*
    | [A-Za-z]+
    | [^\s,;:|/()\[\]{}]        # any other character but a separator or a bracket
    """,
    re.VERBOSE,
)
_RUN_ON_TOKEN = re.compile(r"-1|None|.", re.DOTALL)
_SAMPLE_KEYS = 50


@dataclass(frozen=True)
class Column:
    """One part of every key. Row `i` holds `symbols[codes[i]]`.

    `starts_board` marks the first column of a part of the key that is as long as a board.
    """

    symbols: list[str]
    codes: Ints
    starts_board: bool = False

    @classmethod
    def of(cls, values: Sequence[Any]) -> "Column":
        """The column that holds `values`, each in its one spelling."""
        symbol_of = {value: symbol(value) for value in set(values)}
        symbols = sorted(set(symbol_of.values()))
        index_of = {text: index for index, text in enumerate(symbols)}
        code_of = {value: index_of[text] for value, text in symbol_of.items()}
        codes = np.fromiter(map(code_of.__getitem__, values), np.int32, len(values))
        return cls(symbols, codes)

    @property
    def varies(self) -> bool:
        return len(self.symbols) > 1

    def take(self, rows: Ints) -> "Column":
        """The column of the given `rows`."""
        return replace(self, codes=self.codes[rows])

    def integers(self) -> Ints | None:
        """Each row's integer, or None if any symbol is not one."""
        if not all(re.fullmatch(r"-?\d{1,18}", text) for text in self.symbols):
            return None
        numbers: Ints = np.array([int(text) for text in self.symbols])[self.codes]
        return numbers


def split_keys(keys: Sequence[Any], cells: int, depth: int = 0) -> list[Column]:
    """The columns of `keys`.

    Args:
        keys: Numbers, strings, bytes, or nested sequences of those.
        cells: How many cells a board has.
        depth: How deeply these keys are nested in the table's own.
    """
    check_limit(depth, MAX_DEPTH, "levels of nesting")
    if not set(map(type, keys)) <= _PLAIN_TYPES:
        keys = [_plain_key(key, cells) for key in keys]
    types = set(map(type, keys))
    if tuple in types:
        columns = _split_tuples(keys, cells, depth)
    elif types == {str}:
        columns = _split_strings(keys, cells, depth)
    else:
        columns = [Column.of(keys)]
    if len(columns) == cells:
        columns[0] = replace(columns[0], starts_board=True)
    return columns


def _plain_key(key: Any, cells: int) -> Any:
    """`key` as a number, a string or a tuple."""
    if isinstance(key, np.ndarray | np.generic):
        key = key.tolist()
    if isinstance(key, dict):
        # An unpickled object: a named tuple, a member of an enum, or a state with attributes.
        return tuple(getattr(key, "arguments", ()) or key.values())
    if isinstance(key, bytes):
        return _decode_bytes(key, cells)
    if isinstance(key, set | frozenset):
        raise NotATableError(
            "its keys are sets, which have no order. Save each board as a tuple or a string."
        )
    if isinstance(key, list | tuple):
        return tuple(key)
    return key


def _decode_bytes(key: bytes, cells: int) -> str | tuple[float, ...]:
    """The cells of an array's `tobytes()`, or else the bytes as text."""
    itemsize, remainder = divmod(len(key), cells)
    is_text = key.isascii() and key.decode().isprintable()
    if is_text or remainder or itemsize not in (1, 2, 4, 8):
        return key.decode("latin1")
    numbers = np.frombuffer(key, f"<i{itemsize}")
    if itemsize > 1 and np.abs(numbers).max() >= 256:  # too large for marks, so they are floats
        numbers = numbers.view(f"<f{itemsize}")
    return tuple(numbers.tolist())


def _split_tuples(keys: Sequence[Any], cells: int, depth: int) -> list[Column]:
    _check_same_length(keys, [len(key) if isinstance(key, tuple) else -1 for key in keys])
    columns = []
    for items in zip(*keys, strict=True):
        columns += split_keys(items, cells, depth + 1)
        check_limit(len(columns), MAX_KEY_LENGTH, "parts in a key")
    return columns


def _split_strings(keys: Sequence[str], cells: int, depth: int) -> list[Column]:
    """Each distinct string is split once, however many rows have it."""
    index_of = {key: index for index, key in enumerate(dict.fromkeys(keys))}
    rows = np.fromiter(map(index_of.__getitem__, keys), np.intp, len(keys))
    columns = _split_distinct_strings(list(index_of), cells, depth)
    return [column.take(rows) for column in columns]


def _printed_tokens(key: str) -> list[str]:
    """Splits what Python prints, such as "((0, 1, -1), 'X')"."""
    tokens = _PRINTED_TOKEN.findall(WRAPPERS.sub("", key))
    # Printing a tuple escapes the line breaks of a string in it, such as a printed 2-D array.
    return [token.strip("'\"").replace("\\n", "\n") for token in tokens]


def _delimited_tokens(key: str) -> list[str]:
    """Splits "X,,O", in which a cell may be blank."""
    return re.split(r"[,;|/]", key)


def _characters(key: str) -> list[str]:
    return list(key)


def _run_on_tokens(key: str) -> list[str]:
    """Splits "01-10", in which a cell may take several characters."""
    return _RUN_ON_TOKEN.findall(key)


def _stripped_characters(key: str) -> list[str]:
    return list(key.strip())


_Tokenizer = Callable[[str], list[str]]
_TOKENIZERS: list[_Tokenizer] = [
    _printed_tokens,
    _delimited_tokens,
    _characters,
    _run_on_tokens,
    _stripped_characters,
]


def _split_distinct_strings(keys: list[str], cells: int, depth: int) -> list[Column]:
    """The first split that is long enough to hold a board, or else the first that works at all."""
    longest = max(map(len, keys))
    check_limit(longest, MAX_KEY_LENGTH, "characters in a key")
    if _are_single_values(keys, longest, cells):
        if longest > 1:
            keys = [key.strip("()[],") or key for key in keys]
        return [Column.of(keys)]

    fallback = None
    for tokenize in _TOKENIZERS:
        tokens = _tokenize_alike(keys, tokenize)
        if tokens is None:
            continue
        columns = _without_separators(split_keys(tokens, cells, depth + 1), cells)
        if len(columns) >= cells:
            return columns
        fallback = fallback or columns
    if fallback:
        return fallback
    if len(keys) <= 2:
        return [Column.of(keys)]

    # Name the odd key out, under the split that suits the most keys.
    token_counts = [
        [len(tokenize(key)) for key in keys]
        for tokenize in (_printed_tokens, _characters, _stripped_characters)
    ]
    _check_same_length(keys, min(token_counts, key=_count_unusual))
    raise NotATableError(
        f"its keys, such as {keys[0][:60]!r}, have no form that arena knows. Save boards as tuples."
    )


def _are_single_values(keys: list[str], longest: int, cells: int) -> bool:
    """Whether the keys are words too short to be boards, or whole numbers of varying length."""
    if longest < cells and not any(map(_has_several_words, keys)):
        return True
    lengths_vary = len(set(map(len, keys))) > 1
    return lengths_vary and all(re.fullmatch(r"\d+(\.0*)?", key.strip()) for key in keys)


def _has_several_words(key: str) -> bool:
    return bool(re.search(r"\w\W+\w", key)) and not NUMBER.fullmatch(key.strip())


def _tokenize_alike(keys: list[str], tokenize: _Tokenizer) -> list[tuple[str, ...]] | None:
    """Each key's tokens, or None unless `tokenize` splits every key into the same number."""
    sample = keys[:: 1 + len(keys) // _SAMPLE_KEYS]
    if len({len(tokenize(key)) for key in sample}) > 1:
        return None
    tokens = [tuple(tokenize(key)) for key in keys]
    if len(set(map(len, tokens))) > 1:
        return None
    nothing_split = tokens[0] in ((), (keys[0],))
    return None if nothing_split else tokens


def _without_separators(columns: list[Column], cells: int) -> list[Column]:
    """Drop the columns that always hold one punctuation mark.

    A cell that never changes looks the same. So if too few columns would be left for a board,
    marks that occur in other columns are kept, and then the usual marks for an empty cell too.
    """
    if len(columns) == cells:
        return columns
    in_use = {text for column in columns if column.varies for text in column.symbols}
    for cell_marks in (set(), in_use, in_use | set(" -._")):
        kept = [column for column in columns if not _is_separator(column, cell_marks)]
        if len(kept) >= min(cells, len(columns) - 1):
            break
    return kept


def _is_separator(column: Column, cell_marks: set[str]) -> bool:
    text = column.symbols[0]
    return not (column.varies or text in cell_marks or text.lstrip("-").isalnum())


def _usual(lengths: list[int]) -> int:
    return max(set(lengths), key=lengths.count)


def _count_unusual(lengths: list[int]) -> int:
    return len(lengths) - lengths.count(_usual(lengths))


def _check_same_length(keys: Sequence[Any], lengths: list[int]) -> None:
    """Refuse the first key whose length is not the usual one."""
    if len(set(lengths)) <= 1:
        return
    usual = _usual(lengths)
    usual_key = keys[lengths.index(usual)]
    odd_key = next(key for key, length in zip(keys, lengths, strict=True) if length != usual)
    raise NotATableError(
        f"the key {short_repr(odd_key)} is not like the others, such as {short_repr(usual_key)}. "
        "Mend or remove it."
    )
