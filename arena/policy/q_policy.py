"""Policies that choose by action values: tables and networks, to and from their artifacts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from arena.core.arrays import Array, Floats, Ints, Mask, find, representatives, sorted_by
from arena.core.errors import PolicyFileError
from arena.core.luck import Luck
from arena.envs.base import Environment, States
from arena.envs.tabular import tabular
from arena.policy.artifact import Artifact
from arena.policy.base import Policy
from arena.policy.encoding import Encoding
from arena.policy.network import action_values, forward
from arena.policy.selection import ActionSelection

Values = Callable[[States], Floats]
_ENCODED_AT_ONCE = 4096  # so that the inputs are still in the cache when they are used


class QPolicy(Policy):
    """A table or a network, with the rule by which it selects an action from its values.

    Args:
        env: The environment that it is to play in.
        artifact: The table or network.
        device: Where torch runs a network that has to be run. With none, numpy runs it.
    """

    def __init__(self, env: Environment, artifact: Artifact, device: str | None = None) -> None:
        self.env = env
        self.rule = ActionSelection(**artifact.settings["rule"])
        if artifact.kind == "table":
            self._values = _looked_up(env, artifact.arrays)
        elif artifact.compiled and artifact.env == env.spec:  # other settings reach other positions
            self._values = _looked_up(env, artifact.compiled)
        else:
            self._values = _computed(env, artifact, device)

    def values(self, states: States) -> Floats:
        return self._values(states)

    def probabilities(self, states: States, luck: Luck | None = None) -> Floats:
        return self.rule.probabilities(
            self.values(states), self.env.legal(states), self.env.seat(states)
        )

    def support(self, states: States, luck: Luck | None = None) -> Mask | None:
        if self.rule.softmax is not None or self.rule.illegal != "mask":
            return None
        return self.rule.greedy(self.values(states), self.env.legal(states), self.env.seat(states))


def table_artifact(
    env: Environment, states: States, values: Floats, rule: ActionSelection, seats: Sequence[int]
) -> Artifact:
    """The artifact of a table. The order of its rows makes no difference.

    Args:
        env: The environment that it is for.
        states: The position of each row.
        values: The action values [states, actions], with NaN for an absent entry.
        rule: How it selects an action.
        seats: The seats that it plays. Rows for any other are dropped, as are empty rows.
    """
    has_value = ~np.isnan(values).all(axis=1)
    kept = np.flatnonzero(has_value & np.isin(env.seat(states), seats))
    if not len(kept):
        raise PolicyFileError(
            f"it has no value for any position of {env.spec}. Check its layout and --env."
        )
    kept = kept[env.key(states[kept]).argsort()]
    # Equal tables must have equal bytes, so -0.0 becomes 0.0 and every NaN becomes the same one.
    canonical = np.where(np.isnan(values[kept]), np.nan, values[kept].astype(np.float64) + 0.0)
    arrays = {"states": states[kept], "values": canonical}
    return Artifact("table", env.spec, _settings(rule, seats), arrays)


def network_artifact(
    env: Environment,
    layers: Sequence[Mapping[str, Any]],
    arrays: Mapping[str, Array],
    encoding: Encoding,
    rule: ActionSelection,
    seats: Sequence[int],
) -> Artifact:
    """The artifact of a network.

    If the positions can be listed it is evaluated in all of them, so that play never runs it.

    Args:
        env: The environment that it is for.
        layers: Its layers, as `forward` takes them.
        arrays: Their weights.
        encoding: How an observation is fed to it.
        rule: How it selects an action.
        seats: The seats that it plays.
    """
    settings = {"layers": list(layers), "encoding": encoding.settings(), **_settings(rule, seats)}
    artifact = Artifact("network", env.spec, settings, arrays)
    tables = tabular(env)
    if tables is None:
        return artifact
    states = tables.states[env.key(tables.states).argsort()]
    values = _computed(env, artifact)(states)
    return replace(artifact, compiled={"states": states, "values": values})


def revised(
    env: Environment, artifact: Artifact, rule: ActionSelection, seats: Sequence[int]
) -> Artifact:
    """The same values under another rule, or in fewer seats."""
    if artifact.kind == "table":
        return table_artifact(
            env, artifact.arrays["states"], artifact.arrays["values"], rule, seats
        )
    return replace(artifact, settings={**artifact.settings, **_settings(rule, seats)})


def _settings(rule: ActionSelection, seats: Sequence[int]) -> dict[str, Any]:
    return {"rule": asdict(rule), "seats": sorted(seats)}


def _looked_up(env: Environment, table: Mapping[str, Array]) -> Values:
    """Values from a table's "states" and "values", whose rows may be in any order."""
    keys, q_values = sorted_by(env.key(table["states"]), table["values"])

    def values(states: States) -> Floats:
        rows, found = find(keys, env.key(states))
        return np.where(found[:, None], q_values.take(rows, axis=0), np.nan)

    return values


def _computed(env: Environment, artifact: Artifact, device: str | None = None) -> Values:
    """Values from running a network, once for each distinct position of a batch."""
    encoding = Encoding(**artifact.settings["encoding"])
    layers = artifact.settings["layers"]
    network: Callable[[Array], Array] = partial(forward, layers, artifact.arrays)
    if device:
        from arena.policy.devices import on_device

        network = on_device(layers, artifact.arrays, device)

    def run(observations: Array, movers: Ints) -> Floats:
        count = max(1, len(observations))  # an empty batch is run too, for the outputs' shape
        size = count if device else _ENCODED_AT_ONCE
        parts = []
        for start in range(0, count, size):
            rows = slice(start, start + size)
            parts.append(network(encoding.encode(observations[rows], movers[rows])))
        outputs = np.concatenate(parts)
        if np.isnan(outputs).any():
            raise PolicyFileError(
                "the network gives NaN in some positions. Use a checkpoint from before it diverged."
            )
        return outputs

    def values(states: States) -> Floats:
        if not env.keyed:
            return action_values(env, states, run)
        firsts, index = representatives(env.key(states))
        distinct_values = action_values(env, states.take(firsts, axis=0), run)
        return distinct_values.take(index, axis=0)

    return values
