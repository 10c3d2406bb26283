"""Drawing the results of a solo task."""

from arena.cli.drawing.terminal import grid, say
from arena.core.table import ResultTable
from arena.reports.wording import entrant, mean, number, percent


def draw(table: ResultTable) -> None:
    rows = [row for row in table.records() if row["games"]]
    rows.sort(
        key=lambda row: -row["mean_return" if row["exact_return"] is None else "exact_return"]
    )
    exact = any(row["exact_return"] is not None for row in rows)
    headers = [
        "policy",
        "mean return",
        "mean steps",
        "%\nsuccess",
        "% cut\noff",
        *["exact\nreturn", "regret"] * exact,
    ]
    body = [
        [
            *(entrant(row), mean(row, "return"), mean(row, "steps")),
            *(percent(row["success_rate"]), percent(row["truncation_rate"])),
            *([number(row["exact_return"]), number(round(row["regret"], 4))] if exact else []),
        ]
        for row in rows
    ]
    say()
    grid(headers, body, "lr")
    say("\n± is a 95% interval. A mean without one is one game repeated.", "dim")
    if exact:
        best, steps = number(rows[0]["optimal_return"]), number(rows[0]["perfect_steps"])
        say(f"The best possible return is {best}. Perfect play takes {steps} steps.", "dim")
