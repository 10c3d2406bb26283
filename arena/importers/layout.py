"""What a file cannot say about itself."""

import math
import os
import re
import shlex
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from arena.core.errors import ArenaError, require, unknown
from arena.core.files import small_text
from arena.envs.base import SEATS
from arena.importers.keys import symbol
from arena.policy.network import ACTIVATIONS
from arena.policy.selection import ActionSelection

NUMBERINGS = ("from-0", "from-1", "row-column", "column-row")
FORM_OPTIONS = (
    "marks",
    "planes",
    "channels",
    "activation",
    "digits",
    "symmetry",
)  # each fits only some kinds of file


class Marks(NamedTuple):
    """`one` and `two` are the mover's and the other's if `relative`, and else the first seat's and the second's."""

    empty: str
    one: str
    two: str
    relative: bool

    def __str__(self) -> str:
        one, two = ("own", "other") if self.relative else SEATS
        return f"empty={self.empty},{one}={self.one},{two}={self.two}"

    def seen_by(self, seat: int) -> tuple[str, str, str]:
        """What stands for an empty cell, the first seat's and the second's, when `seat` moves."""
        return (
            (self.empty, self.two, self.one)
            if self.relative and seat
            else (self.empty, self.one, self.two)
        )


@dataclass(frozen=True)
class Layout:
    """The layout options of `arena register`. `None` is not stated."""

    key: str | None = None
    marks: Marks | None = None
    planes: str | None = None
    channels: str | None = None
    activation: str | None = None
    digits: str | None = None
    actions: str | None = None
    symmetry: str | None = None
    seats: str | None = None
    values_for: str | None = None
    ties: str | None = None
    softmax: float | None = None
    missing: float | str | None = None
    illegal: str | None = None
    move_seconds: float | None = None
    memory_mb: int | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Layout":
        checked = {}
        for name, value in options.items():
            if (field := name.lower().replace("-", "_")) not in _PARSERS:
                raise unknown(
                    "layout option", name, _PARSERS, f"Choose from {', '.join(_PARSERS)}."
                )
            if value is not None:
                checked[field] = _PARSERS[field](_text(value), "--" + field.replace("_", "-"))
        return cls(**checked)

    @classmethod
    def given(cls, options: Mapping[str, Any], file: str | os.PathLike[str] | None) -> "Layout":
        """`options` take precedence over the TOML `file`."""
        return cls.of(options).over(
            cls.from_toml(small_text(Path(file)), str(file)) if file else cls()
        )

    @classmethod
    def from_toml(cls, text: str, name: str) -> "Layout":
        try:
            return cls.of(tomllib.loads(text))
        except (ValueError, RecursionError) as error:
            raise ArenaError(
                f'{name} is not a layout: {error}. It takes TOML lines such as ties = "first".'
            ) from error

    def options(self) -> dict[str, str]:
        """What is stated, as `of` takes it."""
        return {name: str(value) for name, value in vars(self).items() if value is not None}

    def over(self, other: "Layout") -> "Layout":
        """This layout, with its gaps filled from `other`."""
        return replace(other, **{name: getattr(self, name) for name in self.options()})

    def without(self, *names: str) -> "Layout":
        gaps: dict[str, Any] = dict.fromkeys(names)
        return replace(self, **gaps)

    def rule(self, ties: str = "random") -> ActionSelection:
        stated = (
            self.over(Layout(ties=ties)) if self.softmax is None else replace(self, ties="random")
        )
        return ActionSelection(
            **{
                field.name: value
                for field in fields(ActionSelection)
                if (value := getattr(stated, field.name)) is not None
            }
        )

    def seat_numbers(self, seats: int) -> list[int]:
        numbers = (
            list(range(seats)) if self.seats in (None, "both") else [SEATS.index(str(self.seats))]
        )
        require(numbers[-1] < seats, "This environment has one seat. Leave out --seats.")
        return numbers


def command_line(options: Mapping[str, str]) -> str:
    return " ".join(
        f"--{name.replace('_', '-')} {shlex.quote(value)}" for name, value in options.items()
    )


def _text(value: object) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{name}={part}" for name, part in value.items())
    return (
        ",".join(map(str, value))
        if isinstance(value, list | tuple) and not isinstance(value, Marks)
        else str(value)
    )


def _choice(*choices: str) -> Callable[[str, str], str]:
    def parse(text: str, option: str) -> str:
        require(
            text.strip().lower() in choices,
            f"{option} takes one of {', '.join(choices)}, not {text!r}.",
        )
        return text.strip().lower()

    return parse


def _number(text: str, option: str, wanted: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    require(math.isfinite(number), f"{option} takes {wanted}, not {text!r}.")
    return number + 0.0


def _temperature(text: str, option: str) -> float:
    require(
        (temperature := _number(text, option, "a temperature")) > 0,
        f"{option} takes a temperature above 0.",
    )
    return temperature


def _between(low: float, high: float, kind: type) -> Callable[[str, str], Any]:
    def parse(text: str, option: str) -> Any:
        wanted = f"a number from {low:,} to {high:,}"
        require(
            low <= (number := _number(text, option, wanted)) <= high,
            f"{option} takes {wanted}, not {text}.",
        )
        return kind(number)

    return parse


def _missing(text: str, option: str) -> float | str:
    return "skip" if text.strip().lower() == "skip" else _number(text, option, "a number or skip")


def _marks(text: str, option: str) -> Marks:
    parts = [part.partition("=") for part in text.split(",")]
    marks = {name.strip().lower(): symbol(value) for name, equals, value in parts if equals}
    names = ("empty", "own", "other") if "own" in marks else ("empty", *SEATS)
    require(
        len(parts) == 3 and marks.keys() == set(names) and len(set(marks.values())) == 3,
        f"{option} takes three different symbols, as empty=0,own=1,other=-1 or empty=-,first=x,second=o, not {text!r}.",
    )
    return Marks(marks[names[0]], marks[names[1]], marks[names[2]], relative="own" in marks)


def _planes(text: str, option: str) -> str:
    planes = [_choice("own", "other", "empty", *SEATS)(plane, option) for plane in text.split(",")]
    require(
        len(set(planes)) == len(planes) > 1,
        f"{option} takes two or more different planes, such as own,other.",
    )
    return ",".join(planes)


def _activation(text: str, option: str) -> str:
    names = re.sub(r"leaky.?relu", "leaky_relu", text.lower()).replace("none", "linear").split(",")
    return ",".join(_choice(*ACTIVATIONS)(name, option) for name in names)


_PARSERS: dict[str, Callable[[str, str], Any]] = {
    "key": lambda text, _: text,
    "marks": _marks,
    "planes": _planes,
    "channels": _choice("first", "last"),
    "activation": _activation,
    "digits": _choice("big", "little"),
    "actions": _choice(*NUMBERINGS),
    "symmetry": _choice("none", "rotations", "all"),
    "seats": _choice(*SEATS, "both"),
    "values_for": _choice("mover", "first"),
    "ties": _choice("random", "first", "last"),
    "softmax": _temperature,
    "missing": _missing,
    "illegal": _choice("mask", "random", "forfeit"),
    "move_seconds": _between(0.01, 3600, float),
    "memory_mb": _between(64, 1_000_000, int),
}
