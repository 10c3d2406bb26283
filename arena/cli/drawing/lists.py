"""Lists of policies and tournaments."""

from arena.cli.common import note
from arena.cli.drawing.terminal import grid
from arena.core.table import Record, ResultTable
from arena.reports.wording import entrant


def policies(table: ResultTable) -> None:
    if not table.rows:
        note("No policies are registered yet. Add one with `arena register` or `arena train`.")
        return
    rows = [
        [
            f"{entrant(row, 'name')} (retired)" if row["retired"] else entrant(row, "name"),
            row["env"] or "any",
            row["kind"],
            row["seats"],
            row["hash"][:8],
            row["tags"],
            row["description"] or row["origin"],
        ]
        for row in table.records()
    ]
    grid(["policy", "environment", "kind", "seats", "hash", "tags", "about"], rows)


def tournaments(table: ResultTable) -> None:
    def cells(row: Record) -> list[str]:
        games = f"{row['games']:,}" + ("" if row["finished"] else f" of {row['planned_games']:,}")
        started = row["started_at"][:16].replace("T", " ")
        return [
            str(row["tournament_id"]),
            row["name"] or "",
            row["env"],
            str(row["seed"]),
            games,
            row["status"],
            started,
        ]

    grid(
        ["#", "name", "environment", "seed", "games", "status", "started (UTC)"],
        map(cells, table.records()),
        "rllrrll",
    )
