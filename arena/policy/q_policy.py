"""Policies that choose by action values: tables and networks, to and from their artifacts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from arena.core.arrays import Array, Floats, Ints, Mask, find, representatives
from arena.core.errors import PolicyFileError
from arena.core.luck import Luck
from arena.envs.base import Environment, States
from arena.envs.tabular import tabular
from arena.policy.artifact import Artifact
from arena.policy.base import Policy
from arena.policy.network import Encoding, action_values, forward
from arena.policy.selection import ActionSelection

Values = Callable[[States], Floats]
_ENCODED_AT_ONCE = 4096  # so that the inputs are still in the cache when they are used


class QPolicy(Policy):
    def __init__(self, env: Environment, artifact: Artifact, device: str | None = None) -> None:
        self.env, self.rule = env, ActionSelection(**artifact.settings["rule"])
        # Other settings may reach positions that a network was never evaluated in.
        evaluated = artifact.compiled if artifact.env == env.spec else {}
        table = artifact.arrays if artifact.kind == "table" else evaluated
        self._values = (
            _looked_up(env, table["states"], table["values"])
            if table
            else _computed(env, artifact, device)
        )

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
    """`values` [states, actions] has NaN for absent entries. The order of the rows makes no difference."""
    kept = np.flatnonzero(~np.isnan(values).all(axis=1) & np.isin(env.seat(states), seats))
    if not len(kept):
        raise PolicyFileError(
            f"it has no value for any position of {env.spec}. Check its layout and --env."
        )
    kept = kept[env.key(states[kept]).argsort()]
    canonical = np.where(
        np.isnan(values[kept]), np.nan, values[kept].astype(np.float64) + 0.0
    )  # one NaN, one zero
    return Artifact(
        "table", env.spec, _settings(rule, seats), {"states": states[kept], "values": canonical}
    )


def network_artifact(
    env: Environment,
    layers: Sequence[Mapping[str, Any]],
    arrays: Mapping[str, Array],
    encoding: Encoding,
    rule: ActionSelection,
    seats: Sequence[int],
) -> Artifact:
    """The network is evaluated in every position, if they can be listed, so that play never has to run it."""
    settings = {"layers": list(layers), "encoding": asdict(encoding), **_settings(rule, seats)}
    artifact = Artifact("network", env.spec, settings, arrays)
    if (tables := tabular(env)) is None:
        return artifact
    states = tables.states[env.key(tables.states).argsort()]
    return replace(
        artifact, compiled={"states": states, "values": _computed(env, artifact)(states)}
    )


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


def _looked_up(env: Environment, known: States, table: Floats) -> Values:
    keys = env.key(known)

    def values(states: States) -> Floats:
        rows, found = find(keys, env.key(states))
        return np.where(found[:, None], table.take(rows, axis=0), np.nan)

    return values


def _computed(env: Environment, artifact: Artifact, device: str | None = None) -> Values:
    encoding, layers = Encoding(**artifact.settings["encoding"]), artifact.settings["layers"]
    network: Callable[[Array], Array] = partial(forward, layers, artifact.arrays)
    if device:
        from arena.policy.devices import on_device

        network = on_device(layers, artifact.arrays, device)

    def run(cells: Ints, movers: Ints) -> Floats:
        size = max(1, len(cells)) if device else _ENCODED_AT_ONCE
        parts = (slice(start, start + size) for start in range(0, max(1, len(cells)), size))
        outputs = np.concatenate(
            [network(encoding.encode(cells[rows], movers[rows])) for rows in parts]
        )
        if np.isnan(outputs).any():
            raise PolicyFileError(
                "the network gives NaN in some positions. Use a checkpoint from before it diverged."
            )
        return outputs

    def values(states: States) -> Floats:
        """Once for each distinct position."""
        if not env.keyed:
            return action_values(env, states, run)
        firsts, index = representatives(env.key(states))
        return action_values(env, states.take(firsts, axis=0), run).take(index, axis=0)

    return values
