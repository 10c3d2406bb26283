"""One policy's exact strengths and weaknesses."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from arena.core.arrays import Floats
from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS, States
from arena.envs.tabular import TabularEnv
from arena.exact import weaknesses
from arena.exact.backward import TOLERANCE, best, optimal_return, perfect_values
from arena.exact.forward import decisions, evaluate, results
from arena.policy.base import Policy
from arena.policy.baselines import BASELINES, baseline_table
from arena.policy.loading import tabulate
from arena.reports.scenes import film
from arena.store.policies import Version

RESULTS = ("win", "draw", "loss")
_FIELDS = (
    *("policy", "version", "seat", "verdict"),
    *(f"{result}_vs_{name}" for name in BASELINES for result in RESULTS),
    *("worst_case_loss", "exploitability", "shortest_loss", "shortest_loss_chance"),
    *("blunders", "unseen_share", "identical_to"),
)
_BLUNDERS = (
    "policy",
    "version",
    "seat",
    "frequency",
    "position",
    "action",
    "better_actions",
    "value",
    "best_value",
)


@dataclass(frozen=True)
class Audit:
    """Frequencies are those of play against `random`, which reaches every position that any opponent can."""

    env: TabularEnv
    version: Version
    policy: Policy

    def summary(self, others: Mapping[Version, Floats]) -> ResultTable:
        """A row for each seat. `others` holds the probabilities of the policies that it may be a copy of."""
        if self.env.seats == 1:
            row = self._alone(others)
            return ResultTable.of(list(row), [row], env=self.env.spec)
        rows = [self._seat(seat, others) for seat in self._seats]
        return ResultTable.of(
            _FIELDS,
            rows,
            env=self.env.spec,
            losing_games={row["seat"]: row["boards"] for row in rows},
        )

    def blunders(self) -> ResultTable:
        """Each move that gives away value, the most frequent first. A forfeit has no `action`."""
        rows = [row for seat in self._seats for row in self._blunders(seat)]
        return ResultTable.of(
            _BLUNDERS, sorted(rows, key=lambda row: -row["frequency"]), env=self.env.spec
        )

    def decisions(self, seat: int) -> Floats:
        return decisions(self.env, self._table, baseline_table("random", self.env), seat)

    def unseen_share(self, seat: int) -> float | None:
        """The share of its decisions for which its table has no entry."""
        if self.version.kind != "table" or (values := self.policy.values(self.env.states)) is None:
            return None
        return float(
            np.average(
                (np.isnan(values) | ~self.env.allowed).all(axis=1), weights=self.decisions(seat)
            )
        )

    @property
    def _seats(self) -> list[int]:
        return [seat for seat in range(self.env.seats) if self.version.plays(seat)]

    @cached_property
    def _table(self) -> Floats:
        return tabulate([self.policy], self.env)[0]

    def _identity(self, seat: int) -> Record:
        return {"policy": self.version.name, "version": self.version.version, "seat": SEATS[seat]}

    def _seat(self, seat: int, others: Mapping[Version, Floats]) -> Record:
        env, table = self.env, self._table
        worst = weaknesses.worst_case_loss(env, table, seat)
        rows, choices, chance = weaknesses.shortest_loss(env, table, seat) or ([], [], None)
        actions = [choice for choice in choices if choice != env.no_move]
        return {
            **self._identity(seat),
            "verdict": _verdict(env.rules.seat_labels[seat], worst, can_lose=chance is not None),
            **{
                f"{result}_vs_{name}": share
                for name in BASELINES
                for result, share in zip(
                    RESULTS, results(env, table, baseline_table(name, env), seat), strict=True
                )
            },
            "worst_case_loss": worst,
            "exploitability": weaknesses.exploitability(env, table, seat),
            "shortest_loss": actions if choices else None,
            "shortest_loss_chance": chance,
            "boards": [self._board(row, choice) for row, choice in zip(rows, choices, strict=True)],
            "blunders": len(self._mistakes(seat)[0]),
            "unseen_share": self.unseen_share(seat),
            "identical_to": self._twins(seat, others),
        }

    def _alone(self, others: Mapping[Version, Floats]) -> Record:
        figures, optimum = (
            evaluate(self.env, [self._table], np.zeros((1, 1), int)),
            optimal_return(self.env),
        )
        regret = max(0.0, round(optimum - float(figures.returns[0, 0]), 9))
        standing = f"falls {regret:.4g} short of" if regret else "earns"
        return {
            **self._identity(0),
            "verdict": f"{standing} the best possible return",
            **{
                "exact_return": float(figures.returns[0, 0]),
                "optimal_return": optimum,
                "regret": regret,
            },
            **{"exact_steps": float(figures.steps[0]), "exact_success": float(figures.success[0])},
            **{"unseen_share": self.unseen_share(0), "identical_to": self._twins(0, others)},
        }

    def _twins(self, seat: int, others: Mapping[Version, Floats]) -> str | None:
        reached = self.decisions(seat) > 0
        same = (
            one
            for one, table in others.items()
            if np.allclose(table[reached], self._table[reached], 0, TOLERANCE)
        )
        return (
            ", ".join(str(one) for one in same if one.plays(seat) and one.name != self.version.name)
            or None
        )

    def films(self) -> dict[str, Record]:
        """The shortest game that it loses in each seat, for a page to draw."""
        films = {}
        for seat in self._seats if self.env.seats > 1 else ():
            if line := weaknesses.shortest_loss(self.env, self._table, seat):
                moves = [
                    (row, choice)
                    for row, choice in zip(*line[:2], strict=True)
                    if choice != self.env.no_move
                ]
                positions = [self.env.states[line[0][:1]], *(self._after(*move) for move in moves)]
                films[SEATS[seat]] = film(
                    self.env.rules, [choice for _, choice in moves], positions
                )
        return films

    def _after(self, row: int, choice: int) -> States:
        """The position that a move most often leads to."""
        if choice == self.env.no_move:
            return self.env.states[[row]]
        after = self.env.rules.outcomes(self.env.states[[row]], np.array([choice]))
        likeliest: States = after.states[:, after.chances[0].argmax()]
        return likeliest

    def _board(self, row: int, choice: int) -> str:
        rules, move = self.env.rules, [*self.env.rules.labels, "forfeit"][choice]
        caption = f"{rules.seat_labels[self.env.movers[row]]}: {move}"
        return "\n".join([caption, *rules.picture(self._after(row, choice))])

    @cached_property
    def _worth(self) -> Floats:
        """[positions, choices]"""
        forfeits = np.diag(self.env.rules.forfeit_rewards)[self.env.movers]
        return np.column_stack([perfect_values(self.env), forfeits])

    def _mistakes(self, seat: int) -> tuple[list[int], list[int], list[float]]:
        frequencies = self.decisions(seat)[:, None] * self._table * ~best(self._worth)
        rows, choices = np.nonzero(frequencies)
        return rows.tolist(), choices.tolist(), frequencies[rows, choices].tolist()

    def _blunders(self, seat: int) -> Iterator[Record]:
        better = best(self._worth)[:, :-1]
        for row, choice, frequency in zip(*self._mistakes(seat), strict=True):
            yield {
                **self._identity(seat),
                "frequency": frequency,
                "position": "\n".join(self.env.rules.picture(self.env.states[[row]])),
                "action": None if choice == self.env.no_move else choice,
                "better_actions": np.flatnonzero(better[row]).tolist(),
                "value": float(self._worth[row, choice]),
                "best_value": float(self._worth[row].max()),
            }


def _verdict(mark: str, worst: float, can_lose: bool) -> str:
    if not can_lose:
        return f"cannot lose as {mark}"
    if worst > 1 - TOLERANCE:
        return f"can be beaten every time as {mark}"
    how_often = f"up to {100 * worst:.3g}% of the time" if worst < 0.999 else "nearly always"
    return f"can be beaten as {mark}, {how_often}"
