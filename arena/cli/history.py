"""Commands that look up past matches and games."""

from collections.abc import Callable
from typing import Any

import click

from arena import api
from arena.cli.common import connect, format_option, options
from arena.cli.formats import show
from arena.core.table import ResultTable

_SHOWN = 40

_match_filters = options(
    click.option("--tournament", help="A tournament's name or number."),
    click.option(
        "--policy", help="NAME for its newest version, NAME@2 for one, or NAME@* for all."
    ),
    click.option("--opponent", help="Who it played."),
    click.option("--seat", type=click.Choice(["first", "second"]), help="The policy's seat."),
    click.option(
        "--result",
        type=click.Choice(["win", "loss", "draw", "first", "second"]),
        help="The policy's result, or the seat that won.",
    ),
    click.option(
        "--since", metavar="DATE", help="From this day or time on (UTC), such as 2027-01-31."
    ),
    click.option("--until", metavar="DATE", help="Up to and including this day or time."),
)
_game_filters = options(
    _match_filters,
    click.option(
        "--opening", metavar="MOVES", help="The first moves, such as 5,1 (cells count from 1)."
    ),
    click.option("--match", type=int, help="A match's number in `arena history`."),
    click.option("--number", type=int, help="A game's number in its match, from 0."),
)
_limit = options(
    click.option(
        "--limit", type=int, help=f"At most this many.  [default: {_SHOWN} in a table, else all]"
    ),
    click.option("--offset", default=0, help="Pass over this many first."),
)


@click.command()
@_match_filters
@_limit
@format_option
def history(limit: int | None, form: str, **filters: Any) -> None:
    """List past matches.

    A match's result is that of most of its decided games. --limit keeps the latest matches.

    Example: arena history --policy demo-table --seat second
    """
    _list(api.history.history, "history:matches", limit, form, filters)


@click.command()
@_game_filters
@_limit
@format_option
def games(limit: int | None, form: str, **filters: Any) -> None:
    """List or export single games.

    Each game appears once, however many tournaments include it.

    Example: arena games --policy demo-network --result draw --opening 5 --limit 10
    """
    _list(api.history.games, "history:games", limit, form, filters)


@click.command()
@_game_filters
@format_option
def replay(form: str, **filters: Any) -> None:
    """Show one game move by move.

    It is the first stored game that passes the filters.

    Example: arena replay --policy naive --result loss
    """
    show(api.history.replay(connect(), api.history.Query(**filters)), form, "history:replay")


def _list(
    call: Callable[..., ResultTable],
    drawing: str,
    limit: int | None,
    form: str,
    filters: dict[str, Any],
) -> None:
    """A table for people is cut short unless a limit is given. One more row shows if it was."""
    offset = filters.pop("offset")
    most = _SHOWN if limit is None and form == "table" else None
    table = call(connect(), api.history.Query(**filters), most + 1 if most else limit, offset)
    show(table, form, drawing, most=most)
