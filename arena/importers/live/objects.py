"""Importing a Python object.

No code is stored. A function or a module is run in every position and kept as a table. In a game
too large for that, a module is exported to ONNX.
"""

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from arena.core.arrays import Floats
from arena.core.errors import ArenaError, PolicyFileError
from arena.envs.base import Environment
from arena.envs.registry import DEFAULT, make
from arena.envs.tabular import TabularEnv, tabular
from arena.importers.companions import Companions
from arena.importers.layout import Layout
from arena.importers.live.functions import function_values
from arena.importers.live.modules import export_to_onnx, is_module, module_values
from arena.importers.live.observations import Encoder
from arena.importers.meaning.networks import NETWORK_TIES
from arena.importers.read import from_trees
from arena.importers.request import Imported, Request
from arena.importers.structure.networks.onnx_files import from_onnx
from arena.policy.q_policy import table_artifact


def from_object(source: Any, encoder: Encoder | None, request: Request) -> Imported:
    """Import a policy from memory.

    Args:
        source: A table or weights as data, a torch module, or a function `(observation, legal)`.
        encoder: For a module, what turns one observation into its input.
        request: What is known about the policy.
    """
    if not callable(source):
        return _from_data(source, request)
    env = make(request.env or DEFAULT)
    tabular_env = tabular(env)
    if tabular_env:
        return _run_everywhere(source, encoder, env, tabular_env, request.told)
    if encoder or not is_module(source):
        raise ArenaError(
            f"{env.spec} has too many positions to list, "
            "so a function or an encoder cannot be kept as a table. "
            "Pass a torch module with --marks or --planes, "
            "or register a code entrant (docs/classes.md)."
        )
    stack = from_onnx(export_to_onnx(source, env, request.told), env, Companions())
    return from_trees([stack], "a torch module exported to ONNX", request)


def _from_data(source: Any, request: Request) -> Imported:
    type_name = type(source).__name__
    try:
        return from_trees([_as_tree(source)], f"a Python {type_name}", request)
    except PolicyFileError as error:
        error.name_source(f"this {type_name}")
        raise


def _as_tree(source: Any) -> Any:
    """`source` as the dicts, lists and arrays that a file of it would give."""
    if _is_tensor(source):
        return source.detach().cpu().numpy()
    if isinstance(source, Mapping) and _has_tensors(source):
        return {name: _as_tree(value) for name, value in source.items()}
    if hasattr(source, "to_dict"):  # a DataFrame, with its states in a column or as its index
        return source.to_dict("records" if "state" in source else "index")
    if isinstance(source, Mapping | list | tuple | np.ndarray):
        return source
    return getattr(source, "__dict__", source)


def _is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")  # there can be no tensor unless the user has loaded it
    return torch is not None and isinstance(value, torch.Tensor)


def _has_tensors(mapping: Mapping[Any, Any]) -> bool:
    return "torch" in sys.modules and any(map(_is_tensor, mapping.values()))


def _run_everywhere(
    source: Any, encoder: Encoder | None, env: Environment, tabular_env: TabularEnv, told: Layout
) -> Imported:
    """The table of what a module or a function gives in every position of its seats."""
    seats = told.seat_numbers(env.seats)
    rows = np.flatnonzero(np.isin(tabular_env.movers, seats))
    if is_module(source):
        q_values = module_values(source, encoder, tabular_env, rows, told)
        kind = "a torch module"
        default_ties = NETWORK_TIES
    else:
        q_values = function_values(source, tabular_env, rows, told)
        kind = "a Python function"
        default_ties = "random"
    if told.softmax and _are_probabilities(q_values):
        # Sampling from probabilities is a softmax of their logarithms.
        with np.errstate(divide="ignore"):
            q_values = np.log(q_values)
        told = replace(told, missing="skip")
    selection = told.selection(default_ties)
    artifact = table_artifact(env, tabular_env.states[rows], q_values, selection, seats)
    return Imported(artifact, f"{kind}, run in {len(rows):,} positions", layout=told)


def _are_probabilities(values: Floats) -> bool:
    return bool(np.nanmin(values) >= 0) and np.allclose(np.nansum(values, axis=1), 1)
