"""Drawing audits, blunders and a policy's view of a position."""

from collections.abc import Mapping, Sequence

from rich.text import Text

from arena.cli.terminal import grid, say, side_by_side, width
from arena.core.table import Record, Table
from arena.envs.base import SEATS, Environment
from arena.envs.registry import make
from arena.policy.baselines import BASELINES
from arena.reports.audit import RESULTS
from arena.reports.position import tiles
from arena.reports.wording import entrant, number, percent, shares

_SHOWN = 4
_WORTH = {1: "win", 0: "draw", -1: "loss"}
_SHADES = ["white on #2166ac", "black on #92c5de", "black on #e0e0e0", "black on #fdb863", "white on #b35806"]


def draw_audit(table: Table, blunders: Table) -> None:
    env, seats = make(table.about["env"]), list(table.records())
    marks = [env.seat_labels[SEATS.index(seat["seat"])] for seat in seats]
    say(f"{entrant(seats[0])} {', and '.join(seat['verdict'] for seat in seats)}.\n", "bold")
    rows = [
        [f"% won/drawn/lost v {name}", *(shares((seat[f"{r}_vs_{name}"] for r in RESULTS), 2) for seat in seats)]
        for name in BASELINES
    ]
    rows.append(["% lost v the best opponent", *(percent(seat["worst_case_loss"], 2) for seat in seats)])
    rows.append(["exploitability", *(f"{seat['exploitability']:.4g}" for seat in seats)])
    rows.append(["blunders that it can reach", *(f"{seat['blunders']:,}" for seat in seats)])
    if seats[0]["unseen_share"] is not None:
        rows.append(["% of moves in unseen states", *(percent(seat["unseen_share"], 2) for seat in seats)])
    grid(["exact figures", *(f"as {mark}" for mark in marks)], rows, "lrr"[: len(seats) + 1])
    say()
    for twins in dict.fromkeys(seat["identical_to"] for seat in seats if seat["identical_to"]):
        where = " and ".join(mark for seat, mark in zip(seats, marks, strict=True) if seat["identical_to"] == twins)
        say(f"As {where} it behaves identically to {twins}.\n")
    for seat, mark in zip(seats, marks, strict=True):
        if (chance := seat["shortest_loss_chance"]) is not None:
            odds = "every time" if chance == 1 else f"{percent(chance)}% of the time"
            say(f"The shortest way to beat it as {mark}, which works {odds}:", "bold")
            side_by_side(table.about["losing_games"][seat["seat"]])
        if own := [row for row in blunders.records() if row["seat"] == seat["seat"]]:
            say(f"Its commonest blunders as {mark}, in games against random:", "bold")
            side_by_side([_blunder(row, env) for row in own[:_SHOWN]])


def draw_ladder(table: Table) -> None:
    seats = list(table.records())
    say(f"{entrant(seats[0])}: {seats[0]['verdict']}. These are from {seats[0]['games']:,} games each.\n", "bold")

    def cell(seat: Record, other: str) -> str:
        won_or_lost = make(table.about["env"]).won_or_lost
        return (
            shares(seat[f"{result}_vs_{other}"] for result in RESULTS)
            if won_or_lost
            else f"return {seat[f'return_vs_{other}']:.3f}"
        )

    others = [name.removeprefix("win_vs_") for name in table.fields if name.startswith("win_vs_")]
    headers = [
        "% won/drawn/lost v" if make(table.about["env"]).won_or_lost else "against",
        *(f"moving {seat['seat']}" for seat in seats),
    ]
    grid(headers, [[other, *(cell(seat, other) for seat in seats)] for other in others], "lrr"[: len(headers)])


def draw_solved(table: Table) -> None:
    rows = [
        [row["seat"], f"{row['positions']:,}", percent(row["kept_value"]), percent(row["random_kept_value"])]
        for row in table.records()
    ]
    grid(["seat", "positions", "% of its moves\nkeep the value", "% of random\nmoves do"], rows, "lrrr")


def draw_blunders(table: Table) -> None:
    env, rows = make(table.about["env"]), list(table.records())
    say(f"{len(rows):,} blunders, the commonest in games against random first.\n" if rows else "No blunders.", "bold")
    if rows:
        side_by_side([_blunder(row, env) for row in rows])


def _blunder(row: Record, env: Environment) -> str:
    mark = env.seat_labels[SEATS.index(row["seat"])] if env.seats > 1 else "it"
    move = "forfeits" if row["action"] is None else f"plays {env.labels[row['action']]}"
    better = " ".join(env.labels[action] for action in row["better_actions"][:4])
    cost = f"{_worth(row['best_value'], env)} becomes {_worth(row['value'], env)}"
    return f"{percent(row['frequency'], 2)}% of games\n{row['position']}\n{mark} {move}\nbetter: {better}\n{cost}"


def _worth(value: float, env: Environment) -> str:
    return _WORTH[int(value)] if env.seats == 2 and value in _WORTH else f"{value:.4g}"


def spatial(table: Table) -> Text:
    """A solo task's map or rack, coloured by value."""
    placed = tiles(table, make(table.about["env"]))
    figures = [value for *_, value in placed if value is not None] or [0.0]
    columns = 1 + max(x for _, x, *_ in placed)
    lines = [[caption, "" if value is None else f"{value:.4g}"] for *_, caption, value in placed]
    if columns * (max(len(text) for both in lines for text in both) + 1) > width():
        lines = [both[:1] for both in lines]
    size, height = min(max(len(text) for both in lines for text in both) + 2, max(2, width() // columns)), len(lines[0])
    cells = [[Text(" " * size)] * columns for _ in range(height * (1 + placed[-1][0]))]
    for (y, x, _, value), texts in zip(placed, lines, strict=True):
        style = "bold" if value is None else _shade(value, min(figures), max(figures))
        for offset, text in enumerate(texts):
            cells[height * y + offset][x] = Text(text.center(size), style)
    return Text("\n").join(Text().join(row) for row in cells)


def _shade(value: float, low: float, high: float) -> str:
    """Blue is high and orange is low."""
    return _SHADES[round(4 * (high - value) / (high - low)) if high > low else 2]


def draw_position(table: Table) -> None:
    if make(table.about["env"]).seats == 1:
        marks = "arrows are its moves" if "tile" in table.fields else "* marks its choice"
        say(f"{table.about['policy']} in {table.about['env']}: {marks}\n", "bold")
        side_by_side([spatial(table)])
        return
    env, moves, diagram = make(table.about["env"]), list(table.records()), table.about["diagram"]
    say(f"{entrant(moves[0])} to move as {env.seat_labels[SEATS.index(table.about['seat'])]}\n", "bold")
    if len(diagram) == 1:  # no board to draw the figures on
        say("\n".join(table.about["picture"]) + "\n")
        grid(
            [env.action_noun, "value", "% chosen"],
            ([m["label"], number(m["value"]), percent(m["probability"])] for m in moves),
            "rrr",
        )
        return
    boards = []
    if values := {move["action"]: move["value"] for move in moves if move["value"] is not None}:
        boards.append(
            _board("Its values", diagram, values, {action: f"{value:.3g}" for action, value in values.items()})
        )
    chances = {move["action"]: move["probability"] for move in moves}
    boards.append(_board("Its moves, %", diagram, chances, {action: percent(p) for action, p in chances.items()}))
    if worth := {move["action"]: move["perfect_value"] for move in moves if move["perfect"] is not None}:
        texts = {move["action"]: _worth(move["perfect_value"], env) + "*" * move["perfect"] for move in moves}
        boards.append(_board("Perfect play (*)", diagram, worth, texts))
    side_by_side(boards, gap=2)
    if table.about["forfeit"]:
        say(f"It forfeits here {percent(table.about['forfeit'])}% of the time.")


def _board(
    title: str, diagram: Sequence[Sequence[str | int]], figures: Mapping[int, float], texts: Mapping[int, str]
) -> Text:
    low, high, size = min(figures.values()), max(figures.values()), max(3, *map(len, texts.values())) + 2
    board = Text(title)
    for row in diagram:
        board.append("\n")
        for cell in row:
            if isinstance(cell, str) or cell not in figures:
                board.append((cell if isinstance(cell, str) else "-").center(size), "bold")
            else:
                board.append(texts[cell].center(size), _shade(figures[cell], low, high))
    return board
