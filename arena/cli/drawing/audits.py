"""Audits and blunders."""

from collections.abc import Callable

from arena.cli.drawing.position import worth_of
from arena.cli.drawing.terminal import grid, say, side_by_side
from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS, Environment
from arena.envs.registry import make
from arena.policy.baselines import BASELINES
from arena.reports.audit import RESULTS
from arena.reports.wording import entrant, number, percent, shares

_SHOWN = 4


def exact(table: ResultTable, list_blunders: Callable[[], ResultTable]) -> None:
    env, seats = make(table.about["env"]), list(table.records())
    mistakes = list(list_blunders().records())
    marks = [env.seat_labels[SEATS.index(seat["seat"])] for seat in seats]
    say(f"{entrant(seats[0])} {', and '.join(seat['verdict'] for seat in seats)}.\n", "bold")
    rows = [
        [
            f"% won/drawn/lost v {name}",
            *(shares((seat[f"{r}_vs_{name}"] for r in RESULTS), 2) for seat in seats),
        ]
        for name in BASELINES
    ]
    rows.append(
        ["% lost v the best opponent", *(percent(seat["worst_case_loss"], 2) for seat in seats)]
    )
    rows.append(["exploitability", *(f"{seat['exploitability']:.4g}" for seat in seats)])
    rows.append(["blunders that it can reach", *(f"{seat['blunders']:,}" for seat in seats)])
    if seats[0]["unseen_share"] is not None:
        rows.append(
            ["% of moves in unseen states", *(percent(seat["unseen_share"], 2) for seat in seats)]
        )
    grid(["exact figures", *(f"as {mark}" for mark in marks)], rows, "lr")
    say()
    for twins in dict.fromkeys(seat["identical_to"] for seat in seats if seat["identical_to"]):
        where = " and ".join(
            mark for seat, mark in zip(seats, marks, strict=True) if seat["identical_to"] == twins
        )
        say(f"As {where} it behaves identically to {twins}.\n")
    for seat, mark in zip(seats, marks, strict=True):
        if (chance := seat["shortest_loss_chance"]) is not None:
            odds = "every time" if chance == 1 else f"{percent(chance)}% of the time"
            say(f"The shortest way to beat it as {mark}, which works {odds}:", "bold")
            side_by_side(table.about["losing_games"][seat["seat"]])
        if own := [row for row in mistakes if row["seat"] == seat["seat"]]:
            say(f"Its commonest blunders as {mark}, in games against random:", "bold")
            side_by_side([_blunder(row, env) for row in own[:_SHOWN]])


def solo(table: ResultTable) -> None:
    [row] = table.records()
    say(f"{entrant(row)} {row['verdict']} in {table.about['env']}.\n", "bold")
    figures = [
        ["return", number(row["exact_return"])],
        ["best possible return", number(row["optimal_return"])],
        ["steps", number(row["exact_steps"])],
        ["% success", percent(row["exact_success"], 2)],
        ["% of moves in unseen states", percent(row["unseen_share"], 2)],
    ]
    grid(["exact figures", ""], figures, "lr")
    if row["identical_to"]:
        say(f"\nIt behaves identically to {row['identical_to']}.")


def ladder(table: ResultTable) -> None:
    seats, won_or_lost = list(table.records()), make(table.about["env"]).won_or_lost
    say(
        f"{entrant(seats[0])}: {seats[0]['verdict']}. These are from {seats[0]['games']:,} games each.\n",
        "bold",
    )

    def cell(seat: Record, other: str) -> str:
        if won_or_lost:
            return shares(seat[f"{result}_vs_{other}"] for result in RESULTS)
        return f"return {seat[f'return_vs_{other}']:.3f}"

    others = [name.removeprefix("win_vs_") for name in table.fields if name.startswith("win_vs_")]
    headers = [
        "% won/drawn/lost v" if won_or_lost else "against",
        *(f"moving {seat['seat']}" for seat in seats),
    ]
    grid(headers, [[other, *(cell(seat, other) for seat in seats)] for other in others], "lr")


def solved(table: ResultTable) -> None:
    rows = [
        [
            row["seat"],
            f"{row['positions']:,}",
            percent(row["kept_value"]),
            percent(row["random_kept_value"]),
        ]
        for row in table.records()
    ]
    grid(
        ["seat", "positions", "% of its moves\nkeep the value", "% of random\nmoves do"], rows, "lr"
    )


def blunders(table: ResultTable) -> None:
    env, rows = make(table.about["env"]), list(table.records())
    say(
        f"{len(rows):,} blunders, the commonest in games against random first.\n"
        if rows
        else "No blunders.",
        "bold",
    )
    if rows:
        side_by_side([_blunder(row, env) for row in rows])


def _blunder(row: Record, env: Environment) -> str:
    mark = env.seat_labels[SEATS.index(row["seat"])] if env.seats > 1 else "it"
    move = "forfeits" if row["action"] is None else f"plays {env.labels[row['action']]}"
    better = " ".join(env.labels[action] for action in row["better_actions"][:4])
    cost = f"{worth_of(row['best_value'], env)} becomes {worth_of(row['value'], env)}"
    return f"{percent(row['frequency'], 2)}% of games\n{row['position']}\n{mark} {move}\nbetter: {better}\n{cost}"
