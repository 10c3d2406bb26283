"""What a policy makes of one position."""

import math

import numpy as np

from arena.core.table import Table
from arena.envs.base import SEATS, Environment, States
from arena.envs.compiled import compiled
from arena.exact.backward import best, perfect_values
from arena.policy.base import Policy
from arena.store.policies import Version

_FIELDS = ("policy", "version", "action", "label", "value", "probability", "perfect_value", "perfect")


def inspect(env: Environment, version: Version, policy: Policy, states: States) -> Table:
    """A row for each legal action in the one position of `states`."""
    probabilities, values = policy.probabilities(states)[0], policy.values(states)
    worth = perfect_values(tables)[tables.rows(states)[0]] if (tables := compiled(env)) else None
    rows = []
    for action in np.flatnonzero(env.legal(states)[0]).tolist():
        value = float(values[0, action]) if values is not None and math.isfinite(values[0, action]) else None
        perfect = (None, None) if worth is None else (float(worth[0, action]), bool(best(worth)[0, action]))
        rows.append(
            [version.name, version.version, action, env.labels[action], value, float(probabilities[action]), *perfect]
        )
    about = {"env": env.spec, "seat": SEATS[env.seat(states)[0]], "forfeit": float(probabilities[-1])}
    return Table(_FIELDS, rows, {**about, "diagram": env.diagram(states)})
