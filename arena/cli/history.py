"""Commands that look up past matches and games."""

from functools import partial
from itertools import islice
from typing import Any

import click

from arena.cli.common import connect, format_option, note, options
from arena.cli.formats import show
from arena.core.table import Record, Table

_SHOWN = 40

_match_filters = options(
    click.option("--tournament", help="A tournament's name or number."),
    click.option("--policy", help="NAME for its newest version, NAME@2 for one, or NAME@* for all."),
    click.option("--opponent", help="Who it played."),
    click.option("--seat", type=click.Choice(["first", "second"]), help="The policy's seat."),
    click.option(
        "--result",
        type=click.Choice(["win", "loss", "draw", "first", "second"]),
        help="The policy's result, or the seat that won.",
    ),
    click.option("--since", metavar="DATE", help="From this day or time on (UTC), such as 2027-01-31."),
    click.option("--until", metavar="DATE", help="Up to and including this day or time."),
)
_game_filters = options(
    _match_filters,
    click.option("--opening", metavar="MOVES", help="The first moves, such as 5,1 (cells count from 1)."),
    click.option("--match", type=int, help="A match's number in `arena history`."),
    click.option("--number", type=int, help="A game's number in its match, from 0."),
)
_limit = options(
    click.option("--limit", type=int, help=f"At most this many.  [default: {_SHOWN} in a table, else all]"),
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
    cut = limit is None and form == "table"
    show(connect().history(limit=_SHOWN + 1 if cut else limit, **filters), form, partial(_draw_history, cut=cut))


def _draw_history(table: Table, cut: bool) -> None:
    from arena.cli.terminal import grid
    from arena.envs.registry import DEFAULT, make
    from arena.reports.matches import OUTCOMES
    from arena.reports.wording import entrant, shares

    def cells(match: Record) -> list[str]:
        scored = match["second"] and make(match["env"]).won_or_lost
        mean = match["first_mean_return" if match["second"] else "mean_return"]
        outcomes = shares(match[name] / match["games"] for name in OUTCOMES) if scored else f"return {mean:.4g}"
        lineup = entrant(match, "first"), entrant(match, "second")
        return [
            str(match["match_id"]),
            match["played_at"][:10],
            *lineup,
            f"{match['games']:,}",
            outcomes,
            *[match["env"]] * mixed,
        ]

    matches = list(table.records())
    mixed = any(match["env"] != DEFAULT for match in matches)
    headers = ["match", "day", "first", "second", "games", "% first wins/\ndraws/loses", *["environment"] * mixed]
    grid(headers, map(cells, matches[-_SHOWN:] if cut else matches), "rlllrr")
    if not matches:
        note("No match passes those filters.")
    elif cut and len(matches) > _SHOWN:
        note(f"These are the latest {_SHOWN}. For more, use --limit N or --format csv.")


@click.command()
@_game_filters
@_limit
@format_option
def games(limit: int | None, form: str, **filters: Any) -> None:
    """List or export single games.

    Each game appears once, however many tournaments include it.

    Example: arena games --policy demo-network --result draw --opening 5 --limit 10
    """
    cut = limit is None and form == "table"
    show(connect().games(limit=_SHOWN + 1 if cut else limit, **filters), form, partial(_draw_games, cut=cut))


def _draw_games(table: Table, cut: bool) -> None:
    from arena.cli.terminal import grid
    from arena.reports.wording import entrant, moves, result

    def cells(game: Record) -> list[str]:
        lineup = entrant(game, "first"), entrant(game, "second")
        return [str(game["match_id"]), str(game["number"]), *lineup, moves(game), result(game)]

    records = table.records()
    grid(
        ["match", "number", "first", "second", "moves", "result"],
        map(cells, islice(records, _SHOWN if cut else None)),
        "rr",
    )
    if next(records, None):
        note(f"These are the first {_SHOWN}. For more, use --limit N or --format csv.")


@click.command()
@_game_filters
@format_option
def replay(form: str, **filters: Any) -> None:
    """Show one game move by move.

    It is the first stored game that passes the filters.

    Example: arena replay --policy naive --result loss
    """
    show(connect().replay(**filters), form, _draw_replay)


def _draw_replay(table: Table) -> None:
    from arena.cli.terminal import say, side_by_side
    from arena.envs.base import SEATS
    from arena.envs.registry import make
    from arena.reports.wording import entrant

    game = table.about
    env = make(game["env"])
    marks = dict(zip(SEATS, env.seat_labels, strict=True))
    players = (
        {seat: f"{entrant(game, seat)} ({', '.join(dict.fromkeys([marks[seat], seat]))})" for seat in SEATS}
        if env.seats > 1
        else {"": entrant(game, "first")}
    )
    say(f"Match {game['match_id']}, game {game['number']}: {' v '.join(players.values())}\n", "bold")
    moves = [
        f"{marks[move['seat']] if env.seats > 1 else move['step']}: {move['label']}\n{move['position']}"
        for move in table.records()
    ]
    side_by_side(moves or [f"start\n{game['start']}"])
    result = (
        f"{players[game['winner']]} wins"
        if game["winner"] in SEATS
        else "A draw"
        if game["winner"]
        else f"Return {game['first_return']:g}"
    )
    say(
        result
        + (
            "."
            if game["ending"] == "finished"
            else f" by forfeit ({game['cause']})."
            if game["cause"]
            else " (truncated)."
        )
    )
