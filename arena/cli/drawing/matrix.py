"""Drawing the outcome matrix and the standings."""

import math
from collections.abc import Sequence

from rich.text import Text

from arena.cli.drawing import leaderboard
from arena.cli.drawing.terminal import Cell, grid, say, width
from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS
from arena.envs.registry import make
from arena.reports.matches import outcome_shares, repeats
from arena.reports.standings import standings
from arena.reports.wording import entrant, percent, shares

_MOST_NAMED, _MOST_DRAWN = 8, 40
_NAME_WIDTH = 24


def draw(table: ResultTable) -> None:
    about, matches, exact = table.about, list(table.records()), table.about["exact"]
    title = f"Tournament {about['tournament']}" + (f" ({about['name']})" if about["name"] else "")
    book = f", {about['openings']:,} openings" if about["openings"] else ""
    each = "policy" if "policy" in table.fields else "seating"
    say(
        f"{title}: {about['env']}, {about['games']:,} games a {each}, seed {about['seed']}{book}",
        "bold",
    )
    if each == "policy":
        leaderboard.draw(table)
        return
    if not (env := make(about["env"])).won_or_lost:
        _returns(matches)
        return
    first, second = env.seat_labels
    names = list(dict.fromkeys(entrant(match, seat) for seat in SEATS for match in matches))
    if len(matches) > _MOST_DRAWN**2:
        say(
            f"{len(names)} entrants are too many to draw. `arena history --policy NAME` shows one's matches."
        )
    else:
        say(
            f"Rows move first ({first}), columns second ({second}). Cells: % the row wins/draws/loses."
        )
        for block in _blocks(matches):
            _cells(block, names, exact, f"{first} \\ {second}")
        say()
        _legend(matches, exact)
    say()
    draw_standings(standings(matches, exact), first, second)


def _returns(matches: Sequence[Record]) -> None:
    """For games that are won by more or less."""
    rows = [
        [
            entrant(match, "first"),
            entrant(match, "second"),
            *(_return(match, seat) for seat in SEATS),
        ]
        for match in matches
    ]
    say()
    grid(["first", "second", "first's mean return", "second's"], rows, "llr")


def _return(match: Record, seat: str) -> str:
    if (mean := match[f"{seat}_mean_return"]) is None:
        return "to play"
    return f"{mean:.3g}" + (
        f" ±{match['return_error']:.2g}" if seat == "first" and match["return_error"] else ""
    )


def _blocks(matches: Sequence[Record]) -> list[Sequence[Record]]:
    """A gauntlet is two grids: candidates moving first, and the panel moving first."""
    opener = entrant(matches[0], "first")
    panel = {entrant(match, "second") for match in matches if entrant(match, "first") == opener}
    halves = [
        [match for match in matches if (entrant(match, "first") in panel) == side]
        for side in (False, True)
    ]
    if opener in panel or any(entrant(match, "second") in panel for match in halves[1]):
        return [matches]
    return [half for half in halves if half]


def _cells(matches: Sequence[Record], names: list[str], exact: bool, corner: str) -> None:
    """With many entrants, columns are numbered. Decimals are dropped if that is what it takes to fit."""
    seated = {(entrant(match, "first"), entrant(match, "second")): match for match in matches}
    rows, columns = (sorted({pair[seat] for pair in seated}, key=names.index) for seat in (0, 1))
    named = len(columns) <= _MOST_NAMED
    labels = {name: name if named else f"{place:>2} {name}" for place, name in enumerate(names, 1)}
    heads = {
        name: _folded(name, 22) if named else str(place) for place, name in enumerate(names, 1)
    }
    margin = min(max(len(corner), *(len(labels[name]) for name in rows)), _NAME_WIDTH)
    for decimals in (1, 0):
        cells = {
            (row, one): _cell(seated.get((row, one)), exact, decimals)
            for row in rows
            for one in columns
        }
        sizes = [
            max(len(heads[one].split("\n")[0]) + 1, *(len(cells[row, one]) for row in rows))
            for one in columns
        ]
        across = max(1, (width() - margin) // (max(sizes) + 1))
        if margin + sum(sizes) + len(sizes) <= width():
            across = len(columns)
            break
    across = math.ceil(len(columns) / math.ceil(len(columns) / across))
    for start in range(0, len(columns), across):
        panel = columns[start : start + across]
        body: list[list[Cell]] = [
            [_folded(labels[row], margin), *(cells[row, one] for one in panel)] for row in rows
        ]
        say()
        grid([corner, *(heads[one] + " " for one in panel)], body, "lr", gap=1)


def _cell(match: Record | None, exact: bool, decimals: int) -> Text:
    if not (match and match["games"]):
        return Text("to play " if match else "- ", "dim")
    outcomes = outcome_shares(match, exact)
    lead = outcomes[0] - outcomes[2]
    colour = "blue" if lead > 0.1 else "dark_orange" if lead < -0.1 else ""
    return Text(shares(outcomes, decimals) + ("*" if repeats(match) else " "), colour)


def _folded(text: str, size: int) -> str:
    return "\n".join(text[start : start + size] for start in range(0, len(text), size))


def _legend(matches: Sequence[Record], exact: bool) -> None:
    errors = [match["sampling_error"] for match in matches if match["sampling_error"] is not None]
    if exact:
        say("These are exact probabilities, with no sampling error.", "dim")
    elif errors:
        known = any(match["exact_draws"] is not None for match in matches)
        advice = " `arena matrix --exact` has none." if known else ""
        say(f"Sampling error: up to ±{100 * max(errors):.2g} points (95%).{advice}", "dim")
    if any(map(repeats, matches)):
        say("* One game repeated: neither policy varies, so there is no sampling error.", "dim")
    if forfeits := sum(match["forfeits"] for match in matches):
        say(f"{forfeits:,} games were lost by forfeit. `arena faults` says why.", "dim")


def draw_standings(table: ResultTable, first: str = "first", second: str = "second") -> None:
    say("Standings: % won/drawn/lost against the others. A draw scores half.", "bold")
    rows = [
        [
            str(row["rank"] or "-"),
            _folded(entrant(row), 34),
            *(
                shares(row[f"{seat}_{result}"] for result in ("win", "draw", "loss"))
                for seat in SEATS
            ),
            percent(row["score"]),
        ]
        for row in table.records()
    ]
    grid(["#", "policy", f"as {first}", f"as {second}", "score"], rows, "rlr")
    if not table.about["ranked"]:
        say(
            "Some played one seat only, so these scores do not compare. `arena ratings` allows for the seat.",
            "dim",
        )
