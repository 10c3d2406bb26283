"""How training went."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from arena.cli.drawing.terminal import grid, say
from arena.core.table import ResultTable
from arena.reports.wording import number, percent

_SWEEP_HEADS = {
    "training_wins": "% won in\ntraining",
    "first_win_vs_random": "% won v\nrandom,\nfirst",
    "second_win_vs_random": "% won v\nrandom,\nsecond",
    "cannot_lose": "% of seeds\nthat cannot\nlose",
    "exact_return": "exact\nreturn",
    "optimal_return": "best\npossible",
    "exact_steps": "exact\nsteps",
}


def training(table: ResultTable) -> None:
    rows, results = list(table.rows), table.about.get("results")
    size = max(1, -(-len(rows) // 10))

    def cells(part: Sequence[Sequence[Any]]) -> list[str]:
        summary = [f"{part[0][0]:,}-{part[-1][0]:,}", f"{fmean(row[1] for row in part):.4g}"]
        if results:
            counts = Counter(row[2] for row in part)
            summary += [
                *(percent(counts[name] / len(part)) for name in results),
                f"{part[-1][-1]:.3f}",
            ]
        return summary

    say(f"Training of {table.about['policy']}", "bold")
    headers = ["updates", "mean loss"]
    if results:
        say(
            " ".join(f"{name}={value}" for name, value in (table.about["settings"] or {}).items()),
            "dim",
        )
        headers = ["episodes", "mean reward", *(f"% {name}" for name in results), "epsilon"]
    grid(headers, (cells(rows[start : start + size]) for start in range(0, len(rows), size)), "r")


def sweep(table: ResultTable) -> None:
    heads = {name: head for name, head in _SWEEP_HEADS.items() if name in table.fields}
    rows = [
        [
            row["configuration"],
            str(row["seeds"]),
            f"{row['episodes']:,}",
            *((percent if "%" in head else number)(row[name]) for name, head in heads.items()),
        ]
        for row in table.records()
    ]
    grid(["configuration", "seeds", "episodes", *heads.values()], rows, "lr")
