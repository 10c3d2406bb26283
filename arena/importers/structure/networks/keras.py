"""Keras models that are plain stacks, read without TensorFlow."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import PolicyFileError
from arena.importers.formats.saved_models import Hdf5File, KerasArchive
from arena.importers.structure.networks.stack import Stack
from arena.policy.network import ACTIVATIONS

# These do nothing in play, apart from any activation that they name.
_PASS_THROUGH = {
    "Activation",
    "InputLayer",
    "Dropout",
    "SpatialDropout2D",
    "AlphaDropout",
    "GaussianNoise",
    "GaussianDropout",
}
# A layer's weights in Keras's order. Keras 2 names them, and Keras 3 numbers them.
_WEIGHT_NAMES = ("kernel", "bias", "gamma", "beta", "moving_mean", "moving_variance")
_WEIGHT_NUMBERS = ("0", "1", "2", "3")
_LEAKY_RELU_SLOPE = 0.2  # torch's is 0.01


@dataclass(frozen=True)
class _Layer:
    """One of arena's layers. A Keras layer may give none, or one and then its activation."""

    settings: dict[str, Any]
    arrays: dict[str, Array] = field(default_factory=dict)


def from_hdf5(file: Hdf5File) -> Stack | dict[str, Array]:
    """The model in `file`. Weights alone give a state_dict, and any other file its datasets."""
    if file.model_config is None:
        return _state_dict(file) or file.datasets
    layers = _layer_configs(json.loads(file.model_config))
    folders = [f"model_weights/{layer['config']['name']}" for layer in layers]
    return _stack(layers, [_weights_in(file, folder) for folder in folders])


def from_archive(archive: KerasArchive) -> Stack:
    """The model in `archive`.

    Keras 3 files each layer's weights under its class's name and a count, such as dense_1,
    whatever the layer is called.
    """
    datasets = {}
    for path, array in archive.datasets.items():
        below_root = path.replace("\\", "/").partition("/")[2]
        datasets[below_root] = array

    layers = _layer_configs(archive.config)
    weights = []
    seen = Counter[str]()
    for layer in layers:
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", layer["class_name"]).lower()
        folder = f"{name}_{seen[name]}" if seen[name] else name
        seen[name] += 1
        paths = [f"{folder}/vars/{number}" for number in _WEIGHT_NUMBERS]
        weights.append([datasets[path] for path in paths if path in datasets])
    return _stack(layers, weights)


def _weights_in(file: Hdf5File, folder: str) -> list[Array]:
    """The weights of the layer that is saved in `folder`, in Keras's order."""
    by_name = {}
    for path, array in file.datasets.items():
        if path.startswith(f"{folder}/"):
            name = path.rpartition("/")[2].partition(":")[0]
            by_name[name] = array
    return [by_name[name] for name in (*_WEIGHT_NAMES, *_WEIGHT_NUMBERS) if name in by_name]


def _state_dict(file: Hdf5File) -> dict[str, Array]:
    """The weights that `save_weights` wrote, with torch's names and order of axes."""
    matches = [re.match(r"(layers/\w+)/", path) for path in file.datasets]
    keras_3_folders = sorted({match[1] for match in matches if match})
    state_dict = {}
    for folder in [*file.layer_names, *keras_3_folders]:
        for name, array in zip(("weight", "bias"), _weights_in(file, folder), strict=False):
            state_dict[f"{folder}.{name}"] = array.T
    return state_dict


def _not_a_stack(cause: str) -> PolicyFileError:
    return PolicyFileError(
        f"it is not a plain dense or convolutional stack: it has {cause}. Export it to ONNX."
    )


def _layer_configs(model: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The model's layers, if each takes the one before it and the last is the only output."""
    config = model["config"]
    if isinstance(config, list):  # an early Sequential
        config = {"layers": config}
    layers = config.get("layers")
    if not layers:
        raise _not_a_stack("a class of its own")
    if model["class_name"] != "Sequential":
        _check_no_branches(layers)
    if json.dumps(config.get("output_layers")).count('["') > 1:
        raise _not_a_stack("several outputs")
    return list(layers)


def _check_no_branches(layers: Sequence[Mapping[str, Any]]) -> None:
    expected_inputs: list[str] = []
    for layer in layers:
        name = layer["config"]["name"]
        # Versions of Keras nest these differently, but all write an input as ["name", 0, 0].
        inbound_nodes = json.dumps(layer.get("inbound_nodes", []))
        inputs = re.findall(r'\["([^"]+)", \d+, \d+', inbound_nodes)
        if inputs != expected_inputs:
            raise _not_a_stack(f"branches at {name}")
        expected_inputs = [name]


def _stack(keras_layers: Sequence[Mapping[str, Any]], weights: Sequence[list[Array]]) -> Stack:
    shape = _input_shape(keras_layers[0], weights)
    layers = []
    if len(shape) > 1:
        layers.append(_Layer({"op": "reshape", "shape": shape}))
    for keras_layer, layer_weights in zip(keras_layers, weights, strict=True):
        layers += _convert(keras_layer["class_name"], keras_layer["config"], layer_weights)

    arrays = {}
    for index, layer in enumerate(layers):
        for name, array in layer.arrays.items():
            arrays[f"{index}.{name}"] = array
    convolves = any(layer.settings["op"] == "conv" for layer in layers)
    channels = "last" if convolves and len(shape) == 3 else None
    return Stack(tuple(shape), [layer.settings for layer in layers], arrays, channels=channels)


def _input_shape(first_layer: Mapping[str, Any], weights: Sequence[list[Array]]) -> list[int]:
    """The shape of one input, as the first layer states it or else as the first kernel implies."""
    batch_shape: list[int] | None = (
        first_layer["config"].get("batch_input_shape")
        or first_layer["config"].get("batch_shape")
        or first_layer.get("build_config", {}).get("input_shape")
    )
    if batch_shape:
        return batch_shape[1:]
    first_kernel = next(layer_weights[0] for layer_weights in weights if layer_weights)
    return [len(first_kernel)]


def _convert(kind: str, config: Mapping[str, Any], weights: list[Array]) -> list[_Layer]:
    """The layers that do what a Keras layer of the class `kind` does."""
    dilated = set(config.get("dilation_rate", [1])) != {1}
    if dilated or config.get("data_format") == "channels_first":
        raise _not_a_stack(f"a {kind} layer that is dilated or has channels first")
    if kind in ("LeakyReLU", "ReLU"):
        return [_relu(config)]
    if kind == "Softmax":
        return _activation("softmax")

    if kind in ("Dense", "Conv2D") and config.get("groups", 1) == 1:
        layers = [_dense_or_conv(kind, config, weights)]
    elif kind == "BatchNormalization" and len(weights) == 4:
        layers = [_batch_normalization(config, weights)]
    elif kind in ("Flatten", "Reshape"):
        layers = [_Layer({"op": "reshape", "shape": config.get("target_shape", [-1])})]
    elif kind in _PASS_THROUGH:
        layers = []
    else:
        raise _not_a_stack(f"a {kind} layer")
    return layers + _activation(config.get("activation"))


def _dense_or_conv(kind: str, config: Mapping[str, Any], weights: list[Array]) -> _Layer:
    settings = {"op": "dense"}
    if kind == "Conv2D":
        settings = {"op": "conv", "strides": config["strides"], "padding": config["padding"]}
    kernel = weights[0]
    has_bias = config.get("use_bias", True)
    bias = weights[1] if has_bias else np.zeros(kernel.shape[-1], kernel.dtype)
    return _Layer(settings, {"weight": kernel, "bias": bias})


def _batch_normalization(config: Mapping[str, Any], weights: list[Array]) -> _Layer:
    gamma, beta, mean, variance = weights
    scale = gamma / np.sqrt(variance + config["epsilon"])
    return _Layer({"op": "scale"}, {"weight": scale, "bias": beta - mean * scale})


def _relu(config: Mapping[str, Any]) -> _Layer:
    if config.get("max_value") is not None or config.get("threshold"):
        raise _not_a_stack("a clipped ReLU")
    slope = config.get("negative_slope", config.get("alpha"))
    if slope:
        return _Layer({"op": "leaky", "slope": slope})
    return _Layer({"op": "relu"})


def _activation(name: str | dict[str, Any] | None) -> list[_Layer]:
    """The layer for an activation that a config names, or none if it is linear."""
    if name is None or name == "linear":
        return []
    if isinstance(name, dict):
        raise _not_a_stack("the activation custom")
    if name == "leaky_relu":
        return [_Layer({"op": "leaky", "slope": _LEAKY_RELU_SLOPE})]
    if name == "swish":
        name = "silu"
    if name not in ACTIVATIONS:
        raise _not_a_stack(f"the activation {name}")
    return [_Layer({"op": name})]
