"""Commands that rank and compare policies."""

from typing import Any

import click

from arena.cli import common
from arena.cli.common import connect, format_option
from arena.cli.formats import show
from arena.core.table import Record, Table


@click.command()
@common.tournament_argument
@click.option("--tournament", "named", help="The same as TOURNAMENT.")
@click.option("--env", help="The environment.  [default: that of the latest tournament]")
@click.option("--method", type=click.Choice(["elo", "alpha-rank", "nash"]), default="elo", help="What to rank by.")
@click.option("--alpha", default=100.0, show_default=True, help="The strength of selection in alpha-rank.")
@common.plot_option
@format_option
def ratings(tournament: str | None, named: str | None, form: str, **settings: Any) -> None:
    """Rate the policies of one tournament, or of all history.

    Example: arena ratings --plot ratings.png
    """
    show(connect().ratings(tournament or named, **settings), form, _draw_ratings)


def _draw_ratings(table: Table) -> None:
    from arena.cli.terminal import grid, say
    from arena.reports.wording import entrant, percent

    about, rows = table.about, list(table.records())
    extras = [field for field in ("share", "nash_average") if field in table.fields]

    def cells(row: Record) -> list[str]:
        if row["elo"] is None:
            return [entrant(row), "unrated"]
        ends = " to ".join("any" if end is None else f"{round(end)}" for end in (row["low"], row["high"]))
        elo = ("" if row["status"] == "rated" else row["status"] + " ") + f"{round(row['elo'])}"
        more = [percent(row[field]) if field == "share" else f"{row[field]:.3f}" for field in extras]
        return [entrant(row), elo, "exact" if row["low"] == row["high"] else ends, f"{row['games']:,}", *more]

    say(
        f"Ratings in {about['env']}, from "
        + (f"tournament {about['tournament']}" if about["tournament"] else "all history"),
        "bold",
    )
    groups = {row["group"]: row["anchor"] for row in rows}
    for group, anchor in groups.items():
        zero = "random is 0" if anchor == "random" else "The mean is 0, since random is not among them"
        others = f" Group {group} never met the other groups." if len(groups.keys() - {None}) > 1 else ""
        say(f"\n{zero}.{others}" if group else "\nThese have no games against another policy.")
        headers = [
            "policy",
            "Elo",
            "95% interval",
            "games",
            *(f.replace("share", "share %").replace("_", " ") for f in extras),
        ]
        grid(headers, [cells(row) for row in rows if row["group"] == group], "l" + "r" * (len(headers) - 1))
    if about["first_move"] is not None:
        say(f"\nMoving first is worth {about['first_move']:.0f} Elo.")
    if cycle := about["cycle"]:
        advice = " --method nash or alpha-rank allows for that." if about["method"] == "elo" else ""
        say(f"No order fits this cycle: {' beats '.join([*cycle, cycle[0]])}.{advice}")


@click.command()
@click.argument("policy")
@click.argument("opponent")
@common.playing_options()
@click.option("--sample", is_flag=True, help="Judge by played games, even if exact figures are in reach.")
@common.openings_option
@click.option("--sprt", nargs=2, type=float, metavar="ELO0 ELO1", help="Play until it is clear which difference holds.")
@click.option("--alpha", default=0.05, show_default=True, help="The test's chance of wrongly accepting ELO1.")
@click.option("--beta", default=0.05, show_default=True, help="Its chance of wrongly accepting ELO0.")
@click.option("--model", type=click.Choice(["normalized", "logistic"]), default="normalized", help="Its kind of Elo.")
@format_option
def compare(form: str, **settings: Any) -> None:
    """Say which of two policies is better, head to head.

    The answer is exact where it can be. Otherwise games are played and stored.

    Example: arena compare demo-table naive
    """
    show(connect().compare(**settings), form, _draw_comparison)


def _draw_comparison(table: Table) -> None:
    from arena.cli.terminal import grid, say
    from arena.reports.wording import entrant, percent

    [row] = table.records()
    elo, low, high = (
        "unbounded" if row[name] is None else f"{row[name]:+.0f}" for name in ("elo", "elo_low", "elo_high")
    )
    rows = [
        ["score, %", percent(row["score"]), f"{percent(row['low'])} to {percent(row['high'])}"],
        ["  moving first", percent(row["score_first"]), ""],
        ["  moving second", percent(row["score_second"]), ""],
        ["Elo difference", elo, f"{low} to {high}"],
        ["likelihood of superiority, %", percent(row["los"]), ""],
    ]
    headers = [entrant(row), "exact"] if row["exact"] else [entrant(row), f"{row['games']:,} games", "95% interval"]
    if "llr" in row:
        found = {
            "H0": f"accepts H0, {row['elo0']:g}",
            "H1": f"accepts H1, {row['elo1']:g}",
            None: f"is undecided between {row['elo0']:g} and {row['elo1']:g}",
        }
        say(f"After {row['games'] // 2:,} pairs the test {found[row['accepted']]} {row['model']} Elo.", "bold")
        say("LLR {llr:.2f} ({llr_low:.2f} to {llr_high:.2f}); pairs scoring 0 to 2: {pentanomial}".format(**row))
    say(row["verdict"] + "\n", "bold")
    grid(headers, [cells[: len(headers)] for cells in rows], "lrr"[: len(headers)])


@click.command(cls=common.WithPanel)
@click.argument("policies", metavar="POLICY...", nargs=-1, required=True)
@common.panel_option
@common.playing_options()
@common.plot_option
@format_option
def progress(form: str, **settings: Any) -> None:
    """Score every version of each policy against a fixed panel.

    The scores are exact where they can be. Otherwise games are played and stored.

    Example: arena progress mine --against random perfect --plot progress.png
    """
    show(connect().progress(**settings), form, _draw_progress)


def _draw_progress(table: Table) -> None:
    from arena.cli.terminal import grid, say
    from arena.reports.wording import entrant, interval, percent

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
        ["version", "episodes", "panel", "95% interval", *(f"v {other}" for other in panel)],
        rows,
        "l" + "r" * (len(panel) + 3),
    )


@click.command(cls=common.WithPanel)
@click.argument("groups", metavar="GROUP...", nargs=-1, required=True)
@common.panel_option
@common.playing_options()
@format_option
def groups(form: str, **settings: Any) -> None:
    """Compare groups of training seeds.

    A GROUP is tag:TAG, a pattern, or names joined by commas. Each run is scored against the panel. Prints each group's
    interquartile mean with a bootstrap interval, and the chance that one of its runs outscores one of another's.

    Example: arena groups tag:dqn 'ppo-*'
    """
    show(connect().groups(**settings), form, _draw_groups)


def _draw_groups(table: Table) -> None:
    from arena.cli.terminal import grid, say
    from arena.reports.wording import percent

    rows = [
        [
            name,
            str(runs),
            percent(iqm),
            "-" if low is None else f"{percent(low)} to {percent(high)}",
            *map(percent, beats),
        ]
        for name, runs, iqm, low, high, *beats in table.rows
    ]
    say(f"Scores in % against {', '.join(table.about['panel'])}. A draw is half.", "bold")
    headers = ["group", "runs", "interquartile\nmean", "95% interval", *(f"% chance to beat\n{row[0]}" for row in rows)]
    grid(headers, rows, "l" + "r" * (len(headers) - 1))
    if any(row[3] == "-" for row in rows):
        say("\nAn interval needs four runs. With fewer, a difference may well be the luck of the seeds.", "dim")
