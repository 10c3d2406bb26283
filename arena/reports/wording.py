"""Names and figures as people read them, on a terminal or a page."""

from collections.abc import Callable, Iterable

from arena.core.table import Record
from arena.envs.base import SEATS
from arena.envs.registry import make
from arena.policy.baselines import label


def entrant(record: Record, field: str = "policy") -> str:
    """A policy's name with its version, which a baseline does not need."""
    name, version = (
        record[field],
        record["version" if field in ("policy", "name") else f"{field}_version"],
    )
    return "" if name is None else label(name, version)


def percent(share: float | None, decimals: int = 1) -> str:
    """Only none is 0 and only all is 100: the difference between rarely and never matters here."""
    if share is None:
        return "-"
    if share in (0, 1):
        return f"{100 * share:.0f}"
    rounded, least = round(100 * share, decimals), 10.0**-decimals
    return (
        f"<{least:g}"
        if rounded == 0
        else f">{100 - least:g}"
        if rounded == 100
        else f"{rounded:.{decimals}f}"
    )


def number(value: float | None) -> str:
    return (
        "-"
        if value is None
        else f"{value + 0.0:,.0f}"
        if abs(value) >= 10_000
        else f"{value + 0.0:.5g}"
    )


def shares(values: Iterable[float | None], decimals: int = 1) -> str:
    parts = [percent(value, decimals) for value in values]
    return "-" if "-" in parts else "/".join(parts)


def interval(low: float | None, high: float | None, shown: Callable[[float], str] = percent) -> str:
    return (
        "exact"
        if low == high
        else " to ".join("any" if end is None else shown(end) for end in (low, high))
    )


def elo(row: Record) -> str:
    """A rating, which may be only a bound."""
    return ("" if row["status"] == "rated" else f"{row['status']} ") + str(round(row["elo"]))


def mean(row: Record, name: str) -> str:
    """A solo task's mean return or steps, with its margin."""
    middle, high = row[f"mean_{name}"], row[f"{name}_high"]
    return f"{middle:.4g}" if high is None else f"{middle:.4g} ±{float(f'{high - middle:.2g}'):g}"


def result(game: Record) -> str:
    """How one game ended."""
    winner = game["winner"]
    text = f"{entrant(game, winner)} wins, moving {winner}" if winner in SEATS else winner or ""
    text = text or f"return {game['first_return']:g} in {len(game['actions'])} steps"
    return text + ("" if game["ending"] == "finished" else f" ({game['cause'] or game['ending']})")


def moves(game: Record, most: int = 12) -> str:
    labels = [label[:1] if label.isalpha() else label for label in make(game["env"]).labels]
    return " ".join(labels[action] for action in game["actions"][:most]) + " ..." * (
        len(game["actions"]) > most
    )
