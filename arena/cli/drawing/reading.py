"""Saying how a file was read."""

import click

from arena.cli.drawing.terminal import grid
from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS, Environment
from arena.envs.registry import make
from arena.importers.layout import command_line
from arena.policy.selection import ActionSelection
from arena.reports.wording import number, percent, shares
from arena.store.policies import Version

_TIES = {
    "random": "any of equals at random",
    "first": "the first of equals",
    "last": "the last of equals",
}
_SHARES = {
    "coverage": "% of positions\nwith a value",
    "unseen_share": "% of its moves\nwithout one",
    "illegal_share": "% top choice\nis illegal",
}
_ILLEGAL = {
    "mask": "among legal moves",
    "random": "and a random move if that is illegal",
    "forfeit": "and forfeits if that is illegal",
}


def draw(table: ResultTable) -> None:
    """Print how a newly registered version was read, and a first look at its play."""
    version: Version = table.about["version"]
    details = version.details
    settings = version.settings
    env = make(str(version.env))
    click.echo(f"Read as  {details['source']}")
    if version.kind == "code":
        click.echo(f"Limits   {settings['move_seconds']:g} s a move, {settings['memory_mb']:,} MB")
        return
    if details["layout"]:
        click.echo(f"Layout   {command_line(details['layout'])}")
    click.echo(f"Rule     {_in_words(ActionSelection(**settings['rule']), version.kind)}\n")
    if details["first_look"]:
        heading = "% won/drawn/lost\nv random, exact" if env.seats > 1 else "exact\nreturn"
        rows = [_cells(row, env) for row in details["first_look"]]
        grid(["as", heading, *_SHARES.values()], rows, "lr")


def _in_words(rule: ActionSelection, kind: str) -> str:
    if rule.softmax:
        clauses = [f"samples at temperature {rule.softmax:g} {_ILLEGAL[rule.illegal]}"]
    else:
        clauses = [f"takes the highest value {_ILLEGAL[rule.illegal]}", _TIES[rule.ties]]
    if kind == "table":
        absent = "passed over" if rule.missing == "skip" else f"worth {rule.missing:g}"
        clauses.append(f"absent entries are {absent}")
    if rule.values_for == "first":
        clauses.append("the second seat minimises")
    return "; ".join(clauses)


def _cells(row: Record, env: Environment) -> list[str]:
    """One seat's line of the first look."""
    if env.seats > 1:
        outcome = shares([row["win_vs_random"], row["draw_vs_random"], row["loss_vs_random"]], 2)
    else:
        outcome = number(row["exact_return"])
    seat_label = env.seat_labels[SEATS.index(row["seat"])]
    return [seat_label, outcome, *(percent(row[name]) for name in _SHARES)]
