"""Saying how a file was read."""

import click

from arena.cli.drawing.terminal import grid
from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS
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
    version: Version = table.about["version"]
    details, env = version.details, make(str(version.env))
    click.echo(f"Read as  {details['source']}")
    if version.kind == "code":
        click.echo(
            "Limits   {move_seconds:g} s a move, {memory_mb:,} MB".format(**version.settings)
        )
        return
    rule = ActionSelection(**version.settings["rule"])
    if details["layout"]:
        click.echo(f"Layout   {command_line(details['layout'])}")
    choice = (
        f"samples at temperature {rule.softmax:g}" if rule.softmax else "takes the highest value"
    )
    clauses = [f"{choice} {_ILLEGAL[rule.illegal]}", *([] if rule.softmax else [_TIES[rule.ties]])]
    if version.kind == "table":
        clauses.append(
            "absent entries are "
            + ("passed over" if rule.missing == "skip" else f"worth {rule.missing:g}")
        )
    clauses += ["the second seat minimises"] * (rule.values_for == "first")
    click.echo(f"Rule     {'; '.join(clauses)}\n")

    def cells(row: Record) -> list[str]:
        if env.seats > 1:
            outcome = shares((row[f"{result}_vs_random"] for result in ("win", "draw", "loss")), 2)
        else:
            outcome = number(row["exact_return"])
        return [
            env.seat_labels[SEATS.index(row["seat"])],
            outcome,
            *(percent(row[name]) for name in _SHARES),
        ]

    if details["first_look"]:
        heading = "% won/drawn/lost\nv random, exact" if env.seats > 1 else "exact\nreturn"
        grid(["as", heading, *_SHARES.values()], map(cells, details["first_look"]), "lr")
