"""Recognising a network in a file's data, and handing it to the reader for its library."""

from typing import Any

import numpy as np

from arena.envs.base import Environment
from arena.importers.companions import Companions
from arena.importers.formats.containers import reporting_damage
from arena.importers.formats.saved_models import (
    Hdf5File,
    KerasArchive,
    OnnxModel,
    StableBaselinesArchive,
)
from arena.importers.structure.networks import keras, stable_baselines
from arena.importers.structure.networks.onnx_files import from_onnx
from arena.importers.structure.networks.stack import Stack
from arena.importers.structure.networks.state_dicts import from_state_dict
from arena.importers.structure.networks.torch_modules import from_module

_MAX_TENSORS = 10_000


def as_tree(contents: Any, env: Environment, companions: Companions) -> Any:
    """An unpacked file's contents as a tree to search. A saved model becomes a `Stack`.

    Args:
        contents: What the file holds.
        env: The environment that it is to play.
        companions: The other files that came with it.
    """
    with reporting_damage():
        match contents:
            case Hdf5File():
                return keras.from_hdf5(contents)
            case KerasArchive():
                return keras.from_archive(contents)
            case StableBaselinesArchive():
                return stable_baselines.from_archive(contents, env, companions)
            case OnnxModel():
                return from_onnx(contents.data, env, companions)
    return contents


def is_network(node: object) -> bool:
    """Whether `node` is a `Stack`, a pickled torch module or a state_dict."""
    if isinstance(node, Stack):
        return True
    if not isinstance(node, dict) or len(node) > _MAX_TENSORS:
        return False
    if "_modules" in node:
        return True
    holds_named_arrays = all(
        isinstance(name, str) and isinstance(value, np.ndarray) for name, value in node.items()
    )
    return holds_named_arrays and any(name.endswith("weight") for name in node)


def as_stack(network: Any, actions: int) -> Stack:
    """The stack of a `network` that `is_network` accepts, for an environment with `actions`."""
    if isinstance(network, Stack):
        return network
    if "_modules" in network:
        return from_module(network, actions)
    return from_state_dict(network, actions)
