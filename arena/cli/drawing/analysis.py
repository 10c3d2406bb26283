"""Ratings and comparisons."""

from arena.cli.drawing.terminal import grid, say
from arena.core.table import Record, ResultTable
from arena.reports.wording import elo, entrant, interval, percent

_POPULATION_HEADS = {"share": "share %", "nash_average": "nash average"}


def ratings(table: ResultTable) -> None:
    about, rows = table.about, list(table.records())
    extras = {field: head for field, head in _POPULATION_HEADS.items() if field in table.fields}

    def cells(row: Record) -> list[str]:
        if row["elo"] is None:
            return [entrant(row), "unrated"]
        ends = interval(row["low"], row["high"], lambda end: str(round(end)))
        more = [
            percent(row[field]) if field == "share" else f"{row[field]:.3f}" for field in extras
        ]
        return [entrant(row), elo(row), ends, f"{row['games']:,}", *more]

    source = f"tournament {about['tournament']}" if about["tournament"] else "all history"
    say(f"Ratings in {about['env']}, from {source}", "bold")
    headers = ["policy", "Elo", "95% interval", "games", *extras.values()]
    groups = {row["group"]: row["anchor"] for row in rows}
    for group, anchor in groups.items():
        zero = (
            "random is 0" if anchor == "random" else "The mean is 0, since random is not among them"
        )
        others = (
            f" Group {group} never met the other groups." if len(groups.keys() - {None}) > 1 else ""
        )
        say(f"\n{zero}.{others}" if group else "\nThese have no games against another policy.")
        grid(headers, [cells(row) for row in rows if row["group"] == group], "lr")
    if about["first_move"] is not None:
        say(f"\nMoving first is worth {about['first_move']:.0f} Elo.")
    if cycle := about["cycle"]:
        advice = " --method nash or alpha-rank allows for that." if about["method"] == "elo" else ""
        say(f"No order fits this cycle: {' beats '.join([*cycle, cycle[0]])}.{advice}")


def comparison(table: ResultTable) -> None:
    [row] = table.records()
    lead, low, high = (
        "unbounded" if row[name] is None else f"{row[name]:+.0f}"
        for name in ("elo", "elo_low", "elo_high")
    )
    rows = [
        ["score, %", percent(row["score"]), _span(row["low"], row["high"])],
        ["  moving first", percent(row["score_first"]), ""],
        ["  moving second", percent(row["score_second"]), ""],
        ["Elo difference", lead, f"{low} to {high}"],
        ["likelihood of superiority, %", percent(row["los"]), ""],
    ]
    headers = (
        [entrant(row), "exact"]
        if row["exact"]
        else [entrant(row), f"{row['games']:,} games", "95% interval"]
    )
    if "llr" in row:
        found = {
            "H0": f"accepts H0, {row['elo0']:g}",
            "H1": f"accepts H1, {row['elo1']:g}",
            None: f"is undecided between {row['elo0']:g} and {row['elo1']:g}",
        }
        say(
            f"After {row['games'] // 2:,} pairs the test {found[row['accepted']]} {row['model']} Elo.",
            "bold",
        )
        say(
            "LLR {llr:.2f} ({llr_low:.2f} to {llr_high:.2f}); pairs scoring 0 to 2: {pentanomial}".format(
                **row
            )
        )
    say(row["verdict"] + "\n", "bold")
    grid(headers, [cells[: len(headers)] for cells in rows], "lr")


def progress(table: ResultTable) -> None:
    panel = table.about["panel"]
    rows = [
        [
            entrant(row),
            "" if row["episodes"] is None else f"{row['episodes']:,}",
            percent(row["score"]),
            interval(row["low"], row["high"]),
            *(percent(row[f"vs_{other}"]) for other in panel),
        ]
        for row in table.records()
    ]
    say("Scores in %, over the seats that it plays. A draw is half.", "bold")
    grid(
        [
            "version",
            "episodes\nor steps",
            "panel",
            "95% interval",
            *(f"v {other}" for other in panel),
        ],
        rows,
        "lr",
    )


def groups(table: ResultTable) -> None:
    rows = [
        [
            name,
            str(runs),
            percent(iqm),
            "-" if low is None else _span(low, high),
            *map(percent, beats),
        ]
        for name, runs, iqm, low, high, *beats in table.rows
    ]
    say(f"Scores in % against {', '.join(table.about['panel'])}. A draw is half.", "bold")
    headers = [
        "group",
        "runs",
        "interquartile\nmean",
        "95% interval",
        *(f"% chance to beat\n{row[0]}" for row in rows),
    ]
    grid(headers, rows, "lr")
    if any(row[3] == "-" for row in rows):
        say(
            "\nAn interval needs four runs. With fewer, a difference may well be the luck of the seeds.",
            "dim",
        )


def _span(low: float, high: float) -> str:
    return f"{percent(low)} to {percent(high)}"
