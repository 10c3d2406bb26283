"""Checking the value of each layout option, from the command line, TOML or Python."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from arena.core.errors import require, unknown
from arena.envs.base import SEATS
from arena.importers.marks import Marks, symbol
from arena.policy.network import ACTIVATIONS

# Takes the value as text, and the option's flag for use in messages.
_Parser = Callable[[str, str], Any]


def parse_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The checked values of `options`, by field of `Layout`. Those that are None are left out."""
    parsed = {}
    for name, value in options.items():
        field = name.lower().replace("-", "_")
        if field not in _PARSERS:
            raise unknown("layout option", name, _PARSERS, f"Choose from {', '.join(_PARSERS)}.")
        if value is not None:
            parsed[field] = _PARSERS[field](_as_text(value), flag_of(field))
    return parsed


def flag_of(field: str) -> str:
    """The command line's spelling of a field of `Layout`."""
    return "--" + field.replace("_", "-")


def _as_text(value: object) -> str:
    """A value as it would be typed on the command line."""
    if isinstance(value, Mapping):
        return ",".join(f"{name}={item}" for name, item in value.items())
    if isinstance(value, list | tuple) and not isinstance(value, Marks):
        return ",".join(map(str, value))
    return str(value)


def _one_of(*choices: str) -> Callable[[str, str], str]:
    def parse(text: str, flag: str) -> str:
        choice = text.strip().lower()
        require(choice in choices, f"{flag} takes one of {', '.join(choices)}, not {text!r}.")
        return choice

    return parse


def _between(low: float, high: float, convert: Callable[[float], float]) -> _Parser:
    def parse(text: str, flag: str) -> float:
        wanted = f"a number from {low:,} to {high:,}"
        number = _finite_number(text, flag, wanted)
        require(low <= number <= high, f"{flag} takes {wanted}, not {text}.")
        return convert(number)

    return parse


def _finite_number(text: str, flag: str, wanted: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    require(math.isfinite(number), f"{flag} takes {wanted}, not {text!r}.")
    return number + 0.0  # turns -0.0 into 0.0, so that both give one hash


def _temperature(text: str, flag: str) -> float:
    temperature = _finite_number(text, flag, "a temperature")
    require(temperature > 0, f"{flag} takes a temperature above 0.")
    return temperature


def _missing(text: str, flag: str) -> float | str:
    if text.strip().lower() == "skip":
        return "skip"
    return _finite_number(text, flag, "a number or skip")


def _marks(text: str, flag: str) -> Marks:
    assignments = text.split(",")
    symbols = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if equals:
            symbols[name.strip().lower()] = symbol(value)
    relative = "own" in symbols
    one, two = ("own", "other") if relative else SEATS
    all_named = len(assignments) == 3 and symbols.keys() == {"empty", one, two}
    require(
        all_named and len(set(symbols.values())) == 3,
        f"{flag} takes three different symbols, "
        f"as empty=0,own=1,other=-1 or empty=-,first=x,second=o, not {text!r}.",
    )
    return Marks(symbols["empty"], symbols[one], symbols[two], relative)


def _planes(text: str, flag: str) -> str:
    parse_plane = _one_of("own", "other", "empty", "turn", *SEATS)
    planes = [parse_plane(plane, flag) for plane in text.split(",")]
    require(
        len(planes) > 1 and len(set(planes)) == len(planes),
        f"{flag} takes two or more different planes, such as own,other.",
    )
    return ",".join(planes)


def _activations(text: str, flag: str) -> str:
    text = re.sub(r"leaky.?relu", "leaky_relu", text.lower())
    text = text.replace("none", "linear")
    parse_activation = _one_of(*ACTIVATIONS)
    return ",".join(parse_activation(name, flag) for name in text.split(","))


_PARSERS: dict[str, _Parser] = {
    "key": lambda text, _: text,
    "marks": _marks,
    "planes": _planes,
    "channels": _one_of("first", "last"),
    "rows": _one_of("top", "bottom"),
    "activation": _activations,
    "digits": _one_of("big", "little"),
    "actions": _one_of("from-0", "from-1", "row-column", "column-row"),
    "symmetry": _one_of("none", "rotations", "all"),
    "seats": _one_of(*SEATS, "both"),
    "values_for": _one_of("mover", "first"),
    "ties": _one_of("random", "first", "last"),
    "softmax": _temperature,
    "missing": _missing,
    "illegal": _one_of("mask", "random", "forfeit", "allow"),
    "move_seconds": _between(0.01, 3600, float),
    "memory_mb": _between(64, 1_000_000, int),
}
