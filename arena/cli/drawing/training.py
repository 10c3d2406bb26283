"""How training went."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from arena.cli.drawing.terminal import grid, say
from arena.core.table import Record, ResultTable
from arena.reports.wording import number, percent

_SUMMARY_LINES = 10
_SWEEP_HEADINGS = {
    "training_wins": "% won in\ntraining",
    "first_win_vs_random": "% won v\nrandom,\nfirst",
    "second_win_vs_random": "% won v\nrandom,\nsecond",
    "cannot_lose": "% of seeds\nthat cannot\nlose",
    "exact_return": "exact\nreturn",
    "optimal_return": "best\npossible",
    "exact_steps": "exact\nsteps",
}


def training(table: ResultTable) -> None:
    """Print a table of episodes, or of a network's updates, summed up in ten lines."""
    say(f"Training of {table.about['policy']}", "bold")
    results = table.about.get("results")  # their names, if the rows are episodes
    if results:
        settings = table.about["settings"] or {}
        say(" ".join(f"{name}={value}" for name, value in settings.items()), "dim")
        headers = ["episodes", "mean reward", *(f"% {name}" for name in results), "epsilon"]
    else:
        headers = ["updates", "mean loss"]
    rows = list(table.rows)
    size = max(1, math.ceil(len(rows) / _SUMMARY_LINES))
    parts = [rows[start : start + size] for start in range(0, len(rows), size)]
    grid(headers, [_summary(part, results) for part in parts], "r")


def _summary(rows: Sequence[Sequence[Any]], results: Sequence[str] | None) -> list[str]:
    """The line for some rows of (episode, reward, result, ..., epsilon) or of (update, loss)."""
    first = rows[0]
    last = rows[-1]
    mean = fmean(row[1] for row in rows)
    cells = [f"{first[0]:,}-{last[0]:,}", f"{mean:.4g}"]
    if results:
        counts = Counter(row[2] for row in rows)
        cells += [percent(counts[name] / len(rows)) for name in results]
        cells.append(f"{last[-1]:.3f}")
    return cells


def sweep(table: ResultTable) -> None:
    """Print a line for each configuration of a sweep."""
    headings = {name: text for name, text in _SWEEP_HEADINGS.items() if name in table.fields}

    def cells(row: Record) -> list[str]:
        line = [row["configuration"], str(row["seeds"]), f"{row['episodes']:,}"]
        for name, heading in headings.items():
            line.append(percent(row[name]) if heading.startswith("%") else number(row[name]))
        return line

    headers = ["configuration", "seeds", "episodes", *headings.values()]
    grid(headers, map(cells, table.records()), "lr")
