"""Recognising a network in a file's data, and handing it to the reader for its library."""

from typing import Any

import numpy as np

from arena.core.errors import PolicyFileError
from arena.importers.formats.containers import reporting_damage
from arena.importers.formats.saved_models import (
    Hdf5File,
    KerasArchive,
    OnnxModel,
    StableBaselinesArchive,
)
from arena.importers.structure.networks import keras, stable_baselines
from arena.importers.structure.networks.stack import Stack
from arena.importers.structure.networks.state_dicts import from_state_dict
from arena.importers.structure.networks.torch_modules import from_module
from arena.policy.graphs import standardised
from arena.policy.network import onnx_session

_MAX_TENSORS = 10_000


def as_tree(contents: Any) -> Any:
    """An unpacked file's `contents` as a tree to search. A saved model becomes a `Stack`."""
    with reporting_damage():
        match contents:
            case Hdf5File():
                return keras.from_hdf5(contents)
            case KerasArchive():
                return keras.from_archive(contents)
            case StableBaselinesArchive():
                return stable_baselines.from_archive(contents)
            case OnnxModel():
                return from_onnx(contents.data)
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


def from_onnx(model: bytes) -> Stack:
    """A stack whose one layer is the serialised ONNX `model`."""
    inputs = onnx_session(model).get_inputs()
    if len(inputs) == 1:
        shape = inputs[0].shape
        if len(shape) > 1:
            shape = shape[1:]  # the first axis is the batch
        if all(isinstance(size, int) for size in shape):
            return Stack.of_model(standardised(model), shape)
    raise PolicyFileError(
        "the model must take one input, of fixed size apart from the batch. Export it so."
    )
