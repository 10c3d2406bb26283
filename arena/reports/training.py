"""Tables of how training went."""

from collections.abc import Mapping, Sequence
from itertools import count
from statistics import fmean

import numpy as np

from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS, Environment
from arena.envs.registry import make
from arena.envs.tabular import tabular
from arena.exact.backward import optimal_return
from arena.exact.forward import evaluate, results
from arena.exact.weaknesses import worst_case_loss
from arena.policy.base import Policy
from arena.policy.baselines import baseline_table
from arena.store.policies import Version
from arena.training.learner import Curves


def episodes(version: Version, curves: Curves) -> ResultTable:
    names, epsilons = _results(version), curves.epsilons.astype(float).round(6).tolist()
    rows = zip(
        count(1),
        curves.rewards.tolist(),
        np.array(names, object)[curves.results],
        epsilons,
        strict=False,
    )
    about = {"policy": str(version), "settings": version.details.get("training"), "results": names}
    return ResultTable(("episode", "reward", "result", "epsilon"), rows, about)


def plotted(version: Version, curves: Curves) -> ResultTable:
    """What the plot of training needs."""
    return ResultTable(
        (), [], {"policy": str(version), "results": _results(version), "curves": curves}
    )


def _results(version: Version) -> list[str]:
    return ["tie", "win", "loss"] if make(str(version.env)).seats == 2 else ["failure", "success"]


def losses(version: Version, curves: Curves) -> ResultTable:
    return ResultTable(
        ("update", "loss"), list(enumerate(curves.losses.tolist(), 1)), {"policy": str(version)}
    )


def outcome(env: Environment, version: Version, policy: Policy, curves: Curves) -> Record:
    """The figures of one trained run. All but those of training are exact."""
    row: Record = {
        "env": env.spec,
        "episodes": len(curves.rewards),
        "training_reward": float(curves.rewards.mean()),
    }
    row["training_wins"] = float((curves.results == 1).mean())
    if (tables := tabular(env)) is None:
        return row
    table = policy.probabilities(tables.states)
    if env.seats == 1:
        figures = evaluate(tables, [table], np.zeros((1, 1), int))
        exact = {
            "exact_return": float(figures.returns[0, 0]),
            "exact_steps": float(figures.steps[0]),
        }
        return row | exact | {"optimal_return": optimal_return(tables)}
    seats = list(filter(version.plays, range(env.seats)))
    for seat in seats:
        win, _, loss = results(tables, table, baseline_table("random", tables), seat)
        row |= {f"{SEATS[seat]}_win_vs_random": win, f"{SEATS[seat]}_loss_vs_random": loss}
    return row | {
        "cannot_lose": float(all(worst_case_loss(tables, table, seat) == 0 for seat in seats))
    }


def sweep(groups: Mapping[str, Sequence[Record]]) -> ResultTable:
    """A row for each configuration, with the mean of each figure over its seeds."""
    figures = dict.fromkeys(
        name for runs in groups.values() for name in runs[0] if name not in ("env", "episodes")
    )
    rows = [
        [
            group,
            runs[0]["env"],
            len(runs),
            runs[0]["episodes"],
            *(fmean(run[name] for run in runs) if name in runs[0] else None for name in figures),
        ]
        for group, runs in groups.items()
    ]
    return ResultTable(("configuration", "env", "seeds", "episodes", *figures), rows)
