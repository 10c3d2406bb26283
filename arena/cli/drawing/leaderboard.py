"""Drawing the results of a solo task."""

from arena.cli.drawing.terminal import grid, say
from arena.core.table import Record, ResultTable
from arena.reports.wording import entrant, mean, number, percent


def draw(table: ResultTable) -> None:
    rows = sorted((row for row in table.records() if row["games"]), key=_merit, reverse=True)
    exact = [row for row in rows if row["exact_return"] is not None]
    headers = ["policy", "mean return", "mean steps", "%\nsuccess", "% cut\noff"]
    if exact:
        headers += ["exact\nreturn", "regret"]
    say()
    grid(headers, [_cells(row)[: len(headers)] for row in rows], "lr")
    say("\n± is a 95% interval. A mean without one is one game repeated.", "dim")
    if exact:
        best = number(exact[0]["optimal_return"])
        steps = number(exact[0]["perfect_steps"])
        say(f"The best possible return is {best}. Perfect play takes {steps} steps.", "dim")


def _merit(row: Record) -> float:
    return float(row["mean_return"] if row["exact_return"] is None else row["exact_return"])


def _cells(row: Record) -> list[str]:
    return [
        entrant(row),
        mean(row, "return"),
        mean(row, "steps"),
        percent(row["success_rate"]),
        percent(row["truncation_rate"]),
        number(row["exact_return"]),
        number(row["regret"] and round(row["regret"], 4)),
    ]
