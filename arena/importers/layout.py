"""What a file cannot say about itself."""

from dataclasses import dataclass, fields
from typing import Any

from arena.core.errors import require, unknown
from arena.envs.base import SEATS
from arena.policy.rule import Rule

_CHOICES = {"seats": (*SEATS, "both"), "ties": ("random", "first", "last")}


@dataclass(frozen=True)
class Layout:
    marks: str | None = None
    seats: str = "both"
    ties: str = "random"
    activation: str | None = None

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Layout":
        names = [field.name for field in fields(cls)]
        for name, value in options.items():
            if name not in names:
                raise unknown("layout option", name, names, f"Choose from {', '.join(names)}.")
            require(value in _CHOICES.get(name, [value]), f"--{name} takes one of {', '.join(_CHOICES.get(name, []))}.")
        return cls(**options)

    def rule(self) -> Rule:
        return Rule(ties=self.ties)  # type: ignore[arg-type]

    def seat_numbers(self) -> list[int]:
        return [0, 1] if self.seats == "both" else [SEATS.index(self.seats)]

    def symbols(self) -> list[list[str]]:
        """[mover's seat, cell's content]"""
        marks = dict(part.partition("=")[::2] for part in (self.marks or "").split(","))
        if marks.keys() == {"empty", "own", "other"}:
            return [[marks["empty"], marks["own"], marks["other"]], [marks["empty"], marks["other"], marks["own"]]]
        require(
            marks.keys() == {"empty", *SEATS}, "Give --marks as empty=0,own=1,other=-1 or empty=0,first=1,second=2."
        )
        return [[marks["empty"], marks["first"], marks["second"]]] * 2
