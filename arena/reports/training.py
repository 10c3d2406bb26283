"""Tables of how training went."""

from collections.abc import Mapping, Sequence
from itertools import count
from statistics import fmean

import numpy as np

from arena.core.table import Record, ResultTable
from arena.envs.registry import make
from arena.evaluation.evaluator import Evaluator
from arena.evaluation.panel import Entry, Panel
from arena.reports.columns import seat_column
from arena.store.policies import Version
from arena.training.learner import Curves


def episodes(version: Version, curves: Curves) -> ResultTable:
    """A row for each episode."""
    names = _result_names(version)
    results = np.array(names, object)[curves.results]
    epsilons = curves.epsilons.astype(float).round(6).tolist()
    rows = zip(count(1), curves.rewards.tolist(), results, epsilons, strict=False)
    about = {"policy": str(version), "settings": version.details.get("training"), "results": names}
    return ResultTable(("episode", "reward", "result", "epsilon"), rows, about)


def losses(version: Version, curves: Curves) -> ResultTable:
    """A row for each update of a network."""
    rows = list(enumerate(curves.losses.tolist(), 1))
    return ResultTable(("update", "loss"), rows, {"policy": str(version)})


def plotted(version: Version, curves: Curves) -> ResultTable:
    """What the plot of training needs."""
    about = {"policy": str(version), "results": _result_names(version)}
    return ResultTable((), [], about).drawn_with(curves=curves)


def run_metrics(evaluator: Evaluator, panel: Panel, version: Version, curves: Curves) -> Record:
    """The figures of one trained run, with its exact results against `panel` where it has any."""
    row: Record = {
        "env": panel.env.spec,
        "episodes": len(curves.rewards),
        "training_reward": float(curves.rewards.mean()),
        "training_wins": float((curves.results == 1).mean()),
    }
    if not evaluator.can_audit(version):
        return row
    entry = Entry(version, tuple(version.seats(panel.env.seats)))
    evaluation = evaluator.evaluate(panel.seatings([entry]))
    if not panel.members:
        exact = evaluation.exact[version,]
        row["exact_return"] = exact.seats[0].mean_return
        return row | {"exact_steps": exact.steps, "optimal_return": exact.optimal_return}
    for member, terms in panel.terms_by_member(entry).items():
        for lineup, seat, _ in terms:
            won, _, lost = evaluation.outcome(lineup, seat).shares or (None, None, None)
            row[seat_column(seat, f"win_vs_{member}")] = won
            row[seat_column(seat, f"loss_vs_{member}")] = lost
    return row | {"cannot_lose": float(evaluator.worst_case_loss(version, entry.seats) == 0)}


def sweep(groups: Mapping[str, Sequence[Record]]) -> ResultTable:
    """A row for each configuration, with the mean of each of its runs' `run_metrics`."""
    settings = ("env", "episodes")
    every_name = dict.fromkeys(name for runs in groups.values() for name in runs[0])
    metrics = [name for name in every_name if name not in settings]
    rows = []
    for group, runs in groups.items():
        means = [fmean(run[name] for run in runs) if name in runs[0] else None for name in metrics]
        rows.append([group, runs[0]["env"], len(runs), runs[0]["episodes"], *means])
    return ResultTable(("configuration", "env", "seeds", "episodes", *metrics), rows)


def _result_names(version: Version) -> list[str]:
    solo = make(str(version.env)).seats == 1
    return ["failure", "success"] if solo else ["tie", "win", "loss"]
