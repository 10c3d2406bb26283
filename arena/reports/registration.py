"""What a newly read policy does, so that a misreading shows at once."""

import numpy as np

from arena.core.table import Record
from arena.envs.base import SEATS, Environment
from arena.envs.tabular import tabular
from arena.exact.forward import decisions
from arena.policy.artifact import Artifact
from arena.policy.baselines import against_random, baseline_table
from arena.policy.q_policy import QPolicy

_SHARES = ("coverage", "unseen_share", "illegal_share")


def first_look(artifact: Artifact, env: Environment) -> list[Record]:
    """A row for each seat. `coverage` is the share of the seat's positions for which it has a value. The other two
    are shares of its moves against random: those made with no value, and those whose top choice is illegal."""
    if (tables := tabular(env)) is None or artifact.kind == "code":
        return []
    policy, opponent = QPolicy(env, artifact), baseline_table("random", tables)
    table, values = policy.probabilities(tables.states), policy.values(tables.states)
    known = (~np.isnan(values) & tables.allowed).sum(axis=1) > 0
    # An absent entry for an occupied cell is no choice of the policy's, unless its rule makes it one.
    candidates = tables.allowed | ~np.isnan(values) | (policy.rule.illegal != "mask")
    illegal = (policy.rule.preferences(values, candidates, tables.movers) * ~tables.allowed).sum(
        axis=1
    )
    rows = []
    for seat in artifact.settings["seats"]:
        weights = decisions(tables, table, opponent, seat)
        shares = (
            known[tables.movers == seat].mean(),
            np.average(~known, weights=weights),
            np.average(illegal, weights=weights),
        )
        scores = against_random(tables, table, seat)
        rows.append(
            {"seat": SEATS[seat], **scores, **dict(zip(_SHARES, map(float, shares), strict=True))}
        )
    return rows
