"""Past matches and games."""

from itertools import islice

from arena.cli.common import note
from arena.cli.drawing.terminal import grid, say, side_by_side
from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS
from arena.envs.registry import DEFAULT, make
from arena.reports.matches import outcome_shares
from arena.reports.wording import entrant, moves, result, shares


def matches(table: ResultTable, most: int | None) -> None:
    def cells(match: Record) -> list[str]:
        if match["second"] and make(match["env"]).won_or_lost:
            outcomes = shares(outcome_shares(match, exact=False))
        else:
            outcomes = (
                f"return {match['first_mean_return' if match['second'] else 'mean_return']:.4g}"
            )
        lineup, env = (entrant(match, seat) for seat in SEATS), [match["env"]] * mixed
        return [
            str(match["match_id"]),
            match["played_at"][:10],
            *lineup,
            f"{match['games']:,}",
            outcomes,
            *env,
        ]

    found = list(table.records())
    mixed = any(match["env"] != DEFAULT for match in found)
    headers = [
        "match",
        "day",
        "first",
        "second",
        "games",
        "% first wins/\ndraws/loses",
        *["environment"] * mixed,
    ]
    grid(headers, map(cells, found[-most:] if most else found), "rlllrr" + "l" * mixed)
    if not found:
        note("No match passes those filters.")
    elif most and len(found) > most:
        note(f"These are the latest {most}. For more, use --limit N or --format csv.")


def games(table: ResultTable, most: int | None) -> None:
    def cells(game: Record) -> list[str]:
        lineup = entrant(game, "first"), entrant(game, "second")
        return [str(game["match_id"]), str(game["number"]), *lineup, moves(game), result(game)]

    records = table.records()
    grid(
        ["match", "number", "first", "second", "moves", "result"],
        map(cells, islice(records, most)),
        "rrl",
    )
    if next(records, None):
        note(f"These are the first {most}. For more, use --limit N or --format csv.")


def replay(table: ResultTable) -> None:
    game = table.about
    env = make(game["env"])
    marks = dict(zip(SEATS, env.seat_labels, strict=True))
    if env.seats > 1:
        players = {
            seat: f"{entrant(game, seat)} ({', '.join(dict.fromkeys([marks[seat], seat]))})"
            for seat in SEATS
        }
    else:
        players = {"first": entrant(game, "first")}
    say(
        f"Match {game['match_id']}, game {game['number']}: {' v '.join(players.values())}\n", "bold"
    )
    boards = [
        f"{marks[move['seat']] if env.seats > 1 else move['step']}: {move['label']}\n{move['position']}"
        for move in table.records()
    ]
    side_by_side(boards or [f"start\n{game['start']}"])
    if game["winner"] in SEATS:
        outcome = f"{players[game['winner']]} wins"
    else:
        outcome = "A draw" if game["winner"] else f"Return {game['first_return']:g}"
    if game["ending"] != "finished":
        outcome += f" by forfeit ({game['cause']})" if game["cause"] else " (truncated)"
    say(f"{outcome}.")
