"""Commands for a whole class."""

from collections import Counter
from typing import Any

import click

from arena.cli import common
from arena.cli.common import connect, format_option, given, note
from arena.cli.formats import show
from arena.cli.policies import layout_options
from arena.core.table import Record, Table


@click.command()
@click.argument("folder", type=click.Path())
@click.option("--name", help="A name for the class, which is also a tag.  [default: the folder's]")
@common.env_option
@click.option("--tag", "tags", multiple=True, help="Another tag for them all. May be repeated.")
@layout_options
@format_option
def enroll(form: str, **settings: Any) -> None:
    """Register a folder of submissions as a class.

    Each file or folder in it is one entrant, under its own name. NAME.toml beside it, or layout.toml inside it, holds
    its layout. Bad ones are listed with the reason, and the rest go in. Run it again after resubmissions.

    Example: arena enroll submissions --trust-code
    """
    table = connect().enroll(**given(settings))
    show(table, form, _draw_enrolment)
    counts = Counter(row["status"] for row in table.records())
    if counts.keys() == {"refused"}:
        raise click.ClickException("Every submission was refused, for the reasons above.")
    summary = ", ".join(f"{count} {status}" for status, count in counts.items())
    note(f"Class {table.about['class']}: {summary}. `arena grade` grades it.")


def _draw_enrolment(table: Table) -> None:
    from arena.cli.terminal import grid

    rows = sorted(table.rows, key=lambda row: row[3] == "refused")
    grid(["submission", "version", "kind", "status", "reason"], ([str(cell or "") for cell in row] for row in rows))


@click.command(cls=common.WithPanel)
@click.argument("name", metavar="[CLASS]", required=False)
@common.panel_option
@common.playing_options(1000)
@click.option("--class-games", default=100, show_default=True, help="Games in each seating of the round robin.")
@click.option("--seats", type=click.Choice(["first", "second", "both"]), default="both", help="The seats to grade.")
@common.replay_option
@format_option
def grade(form: str, **settings: Any) -> None:
    """Grade a class, and play its round robin.

    Gives each member's score against a fixed panel, its place in the class, its faults, and whom it plays identically
    to. CLASS is the last one enrolled by default. A resubmission plays only its own pairings.

    Example: arena grade --against random perfect --format csv > grades.csv
    """
    show(connect().grade(**settings), form, _draw_grades)


def _draw_grades(table: Table) -> None:
    from arena.cli.terminal import grid, say
    from arena.envs.registry import make
    from arena.reports.wording import entrant, interval, number, percent

    about, everyone = table.about, list(table.records())
    rows = sorted((row for row in everyone if not row["refused"]), key=lambda row: -row["score"])
    scored = about["panel"] and make(about["env"]).won_or_lost
    shown = percent if scored else number

    def cells(row: Record) -> list[str]:
        league = [shown(row["class_score"]), str(row["class_rank"] or "-")] if about["panel"] else []
        seat = "" if row["seats"] == "both" or not about["panel"] else f" ({row['seats']} seat only)"
        return [
            entrant(row) + seat,
            shown(row["score"]),
            interval(row["low"], row["high"], shown),
            *league,
            f"{row['forfeits']:,}",
        ]

    basis = f"% scored against {', '.join(about['panel'])}. A draw is half" if scored else "the mean return"
    say(f"Class {about['class']}, in {about['env']}. The grade is {basis}.\n", "bold")
    headers = ["policy", "grade", "95% interval", *["score in\nclass", "place"] * bool(about["panel"]), "forfeits"]
    grid(headers, map(cells, rows), "l" + "r" * (len(headers) - 1))
    if about["faults"]:
        say("\nFaults", "bold")
        _draw_faults(Table.of(list(about["faults"][0]), about["faults"]))
    groups = {
        ", ".join(sorted([row["policy"], *row["identical_to"].split(", ")])) for row in rows if row["identical_to"]
    }
    refused = [f"{row['policy']}: {row['refused']}" for row in everyone if row["refused"]]
    for title, lines in (("These behave identically", sorted(groups)), ("Refused", refused)):
        if lines:
            say(f"\n{title}", "bold")
            say("\n".join(lines))


@click.command()
@common.tournament_argument
@format_option
def faults(tournament: str | None, form: str) -> None:
    """List who forfeited games in a tournament, and why.

    TOURNAMENT is a name or number, and the latest by default. `arena replay --match M --number N` shows an example.

    Example: arena faults
    """
    show(connect().faults(tournament), form, _draw_faults)


def _draw_faults(table: Table) -> None:
    from arena.cli.terminal import grid, say
    from arena.reports.wording import entrant

    rows = [
        [entrant(row), f"{row['games']:,}", f"{row['kind']}: {row['cause']}", str(row["match_id"]), str(row["number"])]
        for row in table.records()
    ]
    if rows:
        grid(["policy", "games", "commonest cause", "as in\nmatch", "number"], rows, "lrlrr")
    else:
        say("No game was forfeited.")
