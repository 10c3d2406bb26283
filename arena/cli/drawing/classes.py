"""Enrolments, grades and faults."""

from arena.cli.drawing.terminal import grid, say
from arena.core.table import Record, ResultTable
from arena.envs.registry import make
from arena.reports.wording import entrant, interval, number, percent


def enrolment(table: ResultTable) -> None:
    rows = sorted(table.rows, key=lambda row: row[3] == "refused")
    grid(
        ["submission", "version", "kind", "status", "reason"],
        ([str(cell or "") for cell in row] for row in rows),
    )


def grades(table: ResultTable) -> None:
    about, everyone = table.about, list(table.records())
    rows = sorted((row for row in everyone if not row["refused"]), key=lambda row: -row["score"])
    scored = about["panel"] and make(about["env"]).won_or_lost
    shown = percent if scored else number

    def cells(row: Record) -> list[str]:
        league = (
            [shown(row["class_score"]), str(row["class_rank"] or "-")] if about["panel"] else []
        )
        seat = (
            "" if row["seats"] == "both" or not about["panel"] else f" ({row['seats']} seat only)"
        )
        grade = shown(row["score"]), interval(row["low"], row["high"], shown)
        return [entrant(row) + seat, *grade, *league, f"{row['forfeits']:,}"]

    basis = (
        f"% scored against {', '.join(about['panel'])}. A draw is half"
        if scored
        else "the mean return"
    )
    say(f"Class {about['class']}, in {about['env']}. The grade is {basis}.\n", "bold")
    headers = [
        "policy",
        "grade",
        "95% interval",
        *["score in\nclass", "place"] * bool(about["panel"]),
        "forfeits",
    ]
    grid(headers, map(cells, rows), "lr")
    if about["faults"]:
        say("\nFaults", "bold")
        faults(ResultTable.of(list(about["faults"][0]), about["faults"]))
    groups = {
        ", ".join(sorted([row["policy"], *row["identical_to"].split(", ")]))
        for row in rows
        if row["identical_to"]
    }
    refused = [f"{row['policy']}: {row['refused']}" for row in everyone if row["refused"]]
    for title, lines in (("These behave identically", sorted(groups)), ("Refused", refused)):
        if lines:
            say(f"\n{title}", "bold")
            say("\n".join(lines))


def faults(table: ResultTable) -> None:
    rows = [
        [
            entrant(row),
            f"{row['games']:,}",
            f"{row['kind']}: {row['cause']}",
            str(row["match_id"]),
            str(row["number"]),
        ]
        for row in table.records()
    ]
    if rows:
        grid(["policy", "games", "commonest cause", "as in\nmatch", "number"], rows, "lrlr")
    else:
        say("No game was forfeited.")
