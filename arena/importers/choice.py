"""Settling on one reading of a file, or saying exactly what must be asked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from arena.core.arrays import Floats
from arena.core.errors import AmbiguousFileError, PolicyFileError
from arena.envs.base import SEATS, Environment
from arena.envs.tabular import TabularEnv, tabular
from arena.importers.layout import Layout, command_line
from arena.policy.artifact import Artifact
from arena.policy.baselines import against_random, same_play
from arena.policy.q_policy import QPolicy, revised

_POINT = 0.01
_LISTED = 24


@dataclass(frozen=True)
class Interpretation:
    layout: Layout
    artifact: Artifact
    env: Environment

    def but(self, change: Layout) -> "Interpretation":
        layout = change.over(self.layout)
        rule = layout.rule(self.artifact.settings["rule"]["ties"])
        return Interpretation(
            layout,
            revised(self.env, self.artifact, rule, layout.seat_numbers(self.env.seats)),
            self.env,
        )

    @property
    def seats(self) -> list[int]:
        return list(self.artifact.settings["seats"])

    @cached_property
    def table(self) -> Floats:
        return QPolicy(self.env, self.artifact).probabilities(self._tables.states)

    @cached_property
    def figures(self) -> Floats:
        """Its chances of a win, a draw and a loss against random [seats, 3], or its return in a solo task [1, 1]."""
        return np.array(
            [list(against_random(self._tables, self.table, seat).values()) for seat in self.seats]
        )

    def plays_like(self, other: "Interpretation") -> bool:
        if self.seats != other.seats or not np.allclose(self.figures, other.figures):
            return False
        return all(same_play(self._tables, self.table, other.table, seat) for seat in self.seats)

    def values_boards(self) -> bool:
        """Whether it values the board after a move, and so has nothing for an illegal one."""
        return bool(np.isnan(QPolicy(self.env, self.artifact).values(self._tables.states)).any())

    def upside_down(self, seat: int) -> bool:
        """Whether, where some moves win at once and others do not, a win is far more often lowest than highest."""
        env = self._tables
        wins = (env.rewards[: env.positions, :-1, 0, seat] > 0) & (env.movers == seat)[:, None]
        values = np.where(env.allowed, QPolicy(self.env, self.artifact).values(env.states), np.nan)
        lowest, highest = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
        known = ~np.isnan(values)
        telling = (wins & known).any(axis=1) & (~wins & known).any(axis=1) & (lowest < highest)
        low, high = (
            (wins & (values == end[:, None]))[telling].sum(axis=1) > 0 for end in (lowest, highest)
        )
        return bool(telling.sum() >= 20 and low.mean() > high.mean() + 0.4)

    @property
    def _tables(self) -> TabularEnv:
        tables = tabular(self.env)
        assert tables
        return tables


def settle(
    found: Iterable[tuple[Layout, Artifact]], told: Layout, env: Environment
) -> Interpretation:
    readings = [Interpretation(layout, artifact, env) for layout, artifact in found]
    if not readings:
        raise PolicyFileError(f"it has no entries for the {told.seats} seat. Leave out --seats.")
    readings = list({reading.artifact.hash: reading for reading in reversed(readings)}.values())[
        ::-1
    ]
    if tabular(env):
        readings = [variant for reading in readings for variant in _by_sign(reading, told)]
        distinct: list[list[Interpretation]] = []
        for variants in (_by_ties(reading, told) for reading in readings):
            alike = (seen for seen in distinct if len(seen) == len(variants))
            if not any(all(map(Interpretation.plays_like, variants, seen)) for seen in alike):
                distinct.append(variants)
        readings = [reading for variants in distinct for reading in variants]
    if len(readings) > 1:
        raise _question(readings, env)
    return readings[0]


def _by_sign(reading: Interpretation, told: Layout) -> list[Interpretation]:
    """Values that look like the opponent's in one seat may be meant to be minimised there, or not used at all."""
    if reading.env.seats != 2 or told.values_for is not None:
        return [reading]
    flipped = [seat for seat in reading.seats if reading.upside_down(seat)]
    by_seat = not (
        reading.layout.marks.relative
        if reading.layout.marks
        else "own" in str(reading.layout.planes)
    )
    # Weights that value a board under fixed marks are as often the first seat's as the mover's.
    either = (
        reading.artifact.kind == "network"
        and not (told.marks or told.planes)
        and reading.values_boards()
    )
    variants = [reading]
    if by_seat and (flipped == [1] or (either and 1 in reading.seats)):
        variants = [reading.but(Layout(values_for=whom)) for whom in ("mover", "first")]
    if len(flipped) == 1 and len(reading.seats) == 2 and told.seats is None:
        variants.append(reading.but(Layout(seats=SEATS[1 - flipped[0]])))
    return variants


def _by_ties(reading: Interpretation, told: Layout) -> list[Interpretation]:
    if told.ties or told.softmax:
        return [reading]
    variants = [reading.but(Layout(ties=ties)) for ties in ("random", "first", "last")]
    figures = np.array([variant.figures for variant in variants])
    return (
        variants
        if np.ptp(figures, axis=0).max() > _POINT * max(1, np.abs(figures).max())
        else [reading]
    )


def _question(readings: Sequence[Interpretation], env: Environment) -> AmbiguousFileError:
    stated = [reading.layout.over(Layout(seats="both")).options() for reading in readings]
    names = dict.fromkeys(name for own in stated for name in own)
    open_ = [name for name in names if len({own.get(name) for own in stated}) > 1]
    candidates = [{name: own[name] for name in open_ if name in own} for own in stated[:_LISTED]]
    if env.seats > 1:
        columns, marks = list(SEATS), "   1st   2nd"
        heading = f"{marks}  % won against random in each seat"
    else:
        columns, heading = ["return"], "exact return"
    lines = ["it can be read in ways that play differently, and does not say which is meant.\n"]
    if tabular(env):
        lines.append(f"    {heading}, and the options")
    figures = []
    for number, (reading, options) in enumerate(zip(readings, candidates, strict=False), 1):
        wins = (
            zip(reading.seats, reading.figures[:, 0].tolist(), strict=True) if tabular(env) else ()
        )
        figures.append(own := {columns[seat]: win for seat, win in wins})
        scores = "".join(_score(own, column) for column in columns) if own else ""
        lines.append(f"{number:3} {scores}  {command_line(options)}")
    if len(readings) > _LISTED:
        lines.append(f"    and {len(readings) - _LISTED} less usual readings")
    lines.append(
        "\nGive the options that match how it was trained. The best score need not be the right one."
    )
    return AmbiguousFileError("\n".join(lines), candidates, figures)


def _score(figures: Mapping[str, float], column: str) -> str:
    if column not in figures:
        return "     -"
    return f"{figures[column]:6.4g}" if column == "return" else f"{100 * figures[column]:6.1f}"
