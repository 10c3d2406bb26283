"""A state_dict's tensors, however they were saved, and the dense layers that they make."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import LoaderNeededError
from arena.importers.structure.networks.stack import Dense

_MAX_TENSORS = 10_000
# Records of training, which change no move.
_TRAINING_RECORD = re.compile(
    r"(.*[._])?(steps?|steps_done|epochs?|episodes?|iterations?|updates|n_averaged|loss"
    r"|epsilon|eps|gamma|lr|learning_rate|tau|log_alpha)"
)
_NORMALISATION = re.compile(
    r"(running_|x_|norm\w*[._])?(mean|std|var|rms)"
    r"|(.*[._])?(scales?|zero_points?|normali[sz]er)"
    r"|(.*[._])?(obs?|observation|state|input|board|feature)s?[._](.*[._])?"
    r"(mean|std|var|rms|mu|sigma|norm|normali[sz]ation|scaler|stats|min|max|low|high)"
)
_ABOUT_TRAINING = re.compile("rew|ret|loss|adv|grad|lr|noise|value|entropy")


def as_state_dict(node: object) -> dict[str, Any] | None:
    """The entries of `node` by torch's names, or None if it is no state_dict.

    Weights may be arrays or nested lists, and each layer may have a dict of its own.
    """
    if not isinstance(node, dict | list) or not 0 < len(node) <= _MAX_TENSORS:
        return None
    items: dict[Any, Any] = dict(enumerate(node)) if isinstance(node, list) else node
    if all(_is_layer(layer) for layer in items.values()):
        items = {
            f"{name}.{kind}": tensor
            for name, layer in items.items()
            for kind, tensor in layer.items()
        }
    if not all(isinstance(name, str) for name in items):
        return None
    for name, entry in items.items():
        if name.endswith("._packed_params") or (name.endswith("weight") and _is_matrix(entry)):
            return items
    return None


def dense_layers(tensors: Mapping[str, Any]) -> dict[str, Dense]:
    """Each dense layer by its name, such as fc1. Any other entry that may matter is refused."""
    layers = {}
    for name, entry in tensors.items():
        prefix = name.removesuffix("weight").removesuffix("bias")
        if prefix == name and is_training_record(name) and _is_one_number(entry):
            continue
        if prefix == name or prefix + "weight" not in tensors:
            raise _not_dense(name)
        if name.endswith("weight"):
            layers[prefix.rstrip("._")] = _dense(prefix, tensors)
    return layers


def is_training_record(name: str) -> bool:
    """Whether a number of this `name`, such as a learning rate, is known to change no move."""
    return bool(_TRAINING_RECORD.fullmatch(name.lower()))


def is_normalisation(name: str, entry: object) -> bool:
    """Whether an entry beside a network looks like statistics or scales that it needs."""
    name = name.lower()
    if entry is None or entry is False or _ABOUT_TRAINING.search(name):
        return False
    return bool(_NORMALISATION.fullmatch(name))


def _dense(prefix: str, tensors: Mapping[str, Any]) -> Dense:
    weight = _numbers(prefix + "weight", tensors)
    has_bias = prefix + "bias" in tensors
    is_embedding = "emb" in prefix.lower() and not has_bias
    if weight.ndim != 2 or is_embedding:
        raise _not_dense(prefix + "weight")
    if weight.dtype.kind != "f":
        raise LoaderNeededError(
            f"{prefix}weight holds whole numbers, so it seems to be quantised. "
            "Save the network from before quantisation."
        )
    bias = _numbers(prefix + "bias", tensors) if has_bias else np.zeros(len(weight))
    if bias.shape != weight.shape[:1]:
        raise LoaderNeededError(f"{prefix}bias does not fit {prefix}weight.")
    dtype = np.promote_types(weight.dtype, np.float32)
    return Dense(np.array(weight, dtype), np.array(bias, dtype))


def _numbers(name: str, tensors: Mapping[str, Any]) -> Array:
    try:
        array = np.asarray(tensors[name])
    except ValueError:  # its rows differ in length
        raise _not_dense(name) from None
    if array.dtype.kind not in "fiu":
        raise _not_dense(name)
    return array


def _not_dense(name: str) -> LoaderNeededError:
    return LoaderNeededError(
        f"its weights are not a plain stack of dense layers: {name} is of another kind, "
        "and weights do not say how other layers connect."
    )


def _is_layer(node: object) -> bool:
    if not isinstance(node, dict) or "weight" not in node:
        return False
    return isinstance(node["weight"], np.ndarray | list)


def _is_matrix(entry: object) -> bool:
    """Whether `entry` has two axes or more."""
    if isinstance(entry, np.ndarray):
        return entry.ndim > 1
    return isinstance(entry, list) and bool(entry) and isinstance(entry[0], list)


def _is_one_number(entry: object) -> bool:
    return isinstance(entry, int | float) or (isinstance(entry, np.ndarray) and entry.size == 1)
