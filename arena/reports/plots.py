"""Pictures of tables, in colours that people with colour blindness can tell apart."""

import io
import threading
import warnings
from collections.abc import Callable
from itertools import groupby
from operator import itemgetter

import matplotlib as mpl
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogFormatter, MaxNLocator

from arena.core.arrays import Array
from arena.core.table import ResultTable
from arena.envs.registry import make
from arena.policy.baselines import label
from arena.reports.matches import outcome_shares, repeats
from arena.reports.position import tiles
from arena.reports.wording import elo

_OKABE_ITO = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"]
SIGNATURE = "Drawn by arena"
_LONGEST = 28
_MARKERS = {"rated": "o", "at least": ">", "at most": "<"}
_DRAWING = threading.Lock()  # matplotlib's settings are global


def drawn(kind: str, table: ResultTable, form: str) -> bytes:
    """`form` is png or svg."""
    lines = cycler(marker=list("os^Dv<>p")) * cycler(color=_OKABE_ITO)
    with (
        _DRAWING,
        mpl.rc_context(
            {"text.parse_math": False, "axes.prop_cycle": lines, "axes.axisbelow": True}
        ),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")  # a letter that the font lacks is drawn as a box
        _PLOTS[kind](table).savefig(
            picture := io.BytesIO(), format=form, dpi=130, metadata={"Description": SIGNATURE}
        )
    return picture.getvalue()


def _name(name: str, version: int) -> str:
    text = label(name, version)
    return text if len(text) <= _LONGEST else f"{text[:12]}…{text[-15:]}"


def _leaderboard(table: ResultTable) -> Figure:
    rows = sorted(
        (row for row in table.records() if row["games"]), key=lambda row: row["mean_return"]
    )
    figure = Figure((8, 1.8 + min(0.3 * len(rows), 60)), layout="constrained")
    axes = figure.subplots()
    errors = [
        0 if row["return_high"] is None else row["return_high"] - row["mean_return"] for row in rows
    ]
    axes.errorbar(
        [row["mean_return"] for row in rows], range(len(rows)), xerr=errors, linestyle="", capsize=3
    )
    if rows and rows[0]["optimal_return"] is not None:
        axes.axvline(rows[0]["optimal_return"], color="0.4", linestyle="--", label="best possible")
        figure.legend(loc="outside lower right")
    axes.set_yticks(range(len(rows)), [_name(row["policy"], row["version"]) for row in rows])
    axes.set(
        xlabel="mean return, with its 95% interval",
        title=table.about["env"][:70],
        ylim=(-0.6, len(rows) - 0.4),
    )
    return figure


def _position(table: ResultTable) -> Figure:
    env = make(table.about["env"])
    placed = tiles(table, env)
    rows, columns = 1 + max(tile[0] for tile in placed), 1 + max(tile[1] for tile in placed)
    side = min(0.95, 13 / max(rows, columns))
    figure = Figure((2.4 + side * max(columns, 4), 1 + side * max(rows, 3)), layout="constrained")
    figures = [value for *_, value in placed if value is not None] or [0.0]
    axes, colours = (
        figure.subplots(),
        ScalarMappable(Normalize(min(figures), max(figures)), "viridis"),
    )
    for y, x, caption, value in placed:
        fill = "0.9" if value is None else colours.to_rgba(np.array(value))
        ink = (
            "white"
            if value is not None and sum(colours.to_rgba(np.array(value))[:2]) < 0.8
            else "black"
        )
        edge, thickness = ("#D55E00", 3) if caption.startswith("H") else ("white", 1)
        shape = (
            Circle((x, y), 0.48) if env.round_cells else Rectangle((x - 0.46, y - 0.46), 0.92, 0.92)
        )
        axes.add_patch(shape).set(facecolor=fill, edgecolor=edge, linewidth=thickness)
        text = caption if value is None or side < 0.6 else f"{caption}\n{value:.4g}"
        axes.text(x, y, text, color=ink, ha="center", va="center", fontsize=min(11, 26 * side))
    axes.set(xlim=(-0.6, columns - 0.4), ylim=(rows - 0.4, -0.6), aspect="equal")
    key = "" if "tile" in table.fields else "\n* marks its choice"
    axes.set_title(f"{table.about['policy']} in {table.about['env'][:40]}{key}", fontsize=10)
    axes.set_axis_off()
    figure.colorbar(colours, ax=axes, label="value, or probability if it has no values", shrink=0.9)
    return figure


def _matrix(table: ResultTable) -> Figure:
    if "policy" in table.fields:
        return _leaderboard(table)
    matches = list(table.records())
    rows, columns = (
        list(dict.fromkeys((m[seat], m[f"{seat}_version"]) for m in matches))
        for seat in ("first", "second")
    )
    most = max(len(rows), len(columns))
    cell = 1.0 if most <= 8 else 0.3 if most <= 50 else 15 / most
    figure = Figure(
        (3.6 + cell * max(len(columns), 3), 2.6 + cell * max(len(rows), 2)), layout="constrained"
    )
    axes, scores = figure.subplots(), np.full((len(rows), len(columns)), np.nan)
    across, down = (
        {entrant: place for place, entrant in enumerate(side)} for side in (columns, rows)
    )
    for match in filter(lambda match: match["games"], matches):
        x, y = (
            across[match["second"], match["second_version"]],
            down[match["first"], match["first_version"]],
        )
        win, draw, loss = (100 * share for share in outcome_shares(match, table.about["exact"]))
        scores[y, x] = score = win + draw / 2
        text = f"{win:.1f} won\n{draw:.1f} drawn\n{loss:.1f} lost" + "\n(one game)" * repeats(match)
        if most <= 50:
            style = {
                "color": "white" if abs(score - 50) > 30 else "black",
                "fontsize": 8 if most <= 8 else 6,
            }
            axes.text(x, y, text if most <= 8 else f"{score:.0f}", style, ha="center", va="center")
    image = axes.imshow(
        scores, cmap=mpl.colormaps["RdBu"].with_extremes(bad="0.6"), vmin=0, vmax=100
    )
    axes.hlines(
        np.arange(1, len(rows)) - 0.5, -0.5, len(columns) - 0.5, color="white", linewidth=2 * cell
    )
    axes.vlines(
        np.arange(1, len(columns)) - 0.5, -0.5, len(rows) - 0.5, color="white", linewidth=2 * cell
    )
    size = min(9, 55 * cell)
    heads = [_name(*one) for one in columns]
    axes.set_xticks(
        range(len(columns)), heads, fontsize=size, rotation=45, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(range(len(rows)), [_name(*one) for one in rows], fontsize=size)
    first, second = make(table.about["env"]).seat_labels
    axes.set(xlabel=f"moves second ({second})", ylabel=f"moves first ({first})")
    basis = "exactly" if table.about["exact"] else f"in {table.about['games']:,} games"
    axes.set_title(f"{table.about['env']}: how the row does {basis}, %", fontsize=11)
    figure.colorbar(
        image, label="the row's score, % (a draw is half)", shrink=min(1, 8 / (cell * most)) * 0.8
    )
    return figure


def _ratings(table: ResultTable) -> Figure:
    rows = [row for row in table.records() if row["elo"] is not None]
    figure = Figure((8, 1.8 + min(0.26 * len(rows), 60)), layout="constrained")
    axes, several = figure.subplots(), any(row["group"] > 1 for row in rows)
    if table.about["method"] == "elo":
        for place, row in enumerate(rows):
            colour = _OKABE_ITO[(row["group"] - 1) % len(_OKABE_ITO)]
            ends = [row["elo"] if end is None else end for end in (row["low"], row["high"])]
            axes.plot(ends, [place] * 2, color=colour, marker="|")
            axes.plot(row["elo"], place, color=colour, marker=_MARKERS[row["status"]])
            axes.annotate(
                elo(row),
                (ends[1], place),
                (7, 0),
                textcoords="offset points",
                va="center",
                fontsize=8,
            )
        axes.axvline(0, color="0.5", linewidth=0.8)
        zero = (
            "each group has its own zero"
            if several
            else f"{rows[0]['anchor']} = 0"
            if rows
            else "nobody is rated"
        )
        axes.set_xlabel(f"Elo ({zero}); bars are 95% intervals, and exact ratings have none")
    else:
        bars = axes.barh(
            range(len(rows)), [100 * row["share"] for row in rows], color=_OKABE_ITO[0]
        )
        axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=8)
        axes.set_xlabel(f"share under {table.about['method']}, %")
    names = [
        _name(row["policy"], row["version"]) + f" (group {row['group']})" * several for row in rows
    ]
    axes.set_yticks(range(len(rows)), names, fontsize=9)
    axes.set(ylim=(len(rows) - 0.4, -0.6), title=f"Ratings: {table.about['env']}")
    axes.margins(x=0.14)
    axes.grid(color="0.92")
    return figure


def _progress(table: ResultTable) -> Figure:
    rows, panel = list(table.records()), table.about["panel"]
    figure = Figure((9, 4.5), layout="constrained")
    axes, runs = figure.subplots(), [list(own) for _, own in groupby(rows, itemgetter("policy"))]
    steps = [[row["episodes"] for row in run] for run in runs]
    by_episodes = all(None not in own and own == sorted(set(own)) for own in steps)
    for run in runs:
        along = [row["episodes" if by_episodes else "version"] for row in run]
        column = {name: [100 * row[name] for row in run] for name in table.fields[3:]}
        for other in panel if len(runs) == 1 and len(panel) <= 12 else ():
            axes.plot(along, column[f"vs_{other}"], linewidth=1, markersize=4, label=f"v {other}")
        style = (
            {"color": "black", "label": "whole panel"}
            if len(runs) == 1
            else {"label": run[0]["policy"][:_LONGEST]}
        )
        [line] = axes.plot(along, column["score"], linewidth=2.5, marker=".", **style)
        axes.fill_between(along, column["low"], column["high"], color=line.get_color(), alpha=0.15)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel("episodes or steps trained" if by_episodes else "version")
    axes.set(ylabel="score, % (a draw is half)", ylim=(-2, 102))
    axes.set_title(
        f"Progress of {rows[0]['policy']}" if len(runs) == 1 else "Progress against the panel"
    )
    axes.grid(color="0.92")
    figure.legend(loc="outside right upper")
    return figure


def _training(table: ResultTable) -> Figure:
    curves, results = table.about["curves"], table.about["results"]
    figure = Figure((9, 8.5 if len(curves.losses) else 6), layout="constrained")
    reward, share, *loss = figure.subplots(3 if len(curves.losses) else 2)
    size = 100 if len(curves.rewards) >= 200 else 1
    reward.plot(*_means(curves.rewards, size), marker="", linewidth=1)
    reward.set_title(f"Training of {table.about['policy']}")
    reward.set(xlabel="episode", ylabel=f"mean reward per {size} episodes")
    size = max(size, len(curves.rewards) // 100)
    for code, (result, dashes) in enumerate(zip(results, ("--", "-", ":"), strict=False)):
        along, shares = _means(curves.results % 3 == code, size)
        share.plot(along, 100 * shares, dashes, marker="", label=result)
    share.plot(
        *_means(100 * curves.epsilons, size), color="0.5", marker="", linewidth=0.8, label="epsilon"
    )
    share.set(xlabel="episode", ylabel="% of episodes", ylim=(-2, 102))
    share.legend(loc="upper left", bbox_to_anchor=(1, 1))
    for axes in loss:
        axes.semilogy(*_means(curves.losses, len(curves.losses) // 500 + 1), marker="", linewidth=1)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(1, 0.4)))
        axes.set(xlabel="update", ylabel="loss")
    return figure


def _means(values: Array, size: int) -> tuple[Array, Array]:
    """Where each run of `size` values ends, and its mean."""
    starts = np.arange(0, len(values), size)
    ends = np.minimum(starts + size, len(values))
    return ends, np.add.reduceat(values.astype(float), starts) / (ends - starts)


_PLOTS: dict[str, Callable[[ResultTable], Figure]] = {
    "matrix": _matrix,
    "ratings": _ratings,
    "progress": _progress,
    "training": _training,
    "position": _position,
}
