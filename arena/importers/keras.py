"""Keras models that are plain stacks, read without TensorFlow."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import PolicyFileError
from arena.importers.limits import MAX_DEPTH, MAX_UNPACKED_BYTES, within
from arena.importers.weights import Stack
from arena.policy.network import ACTIVATIONS

_IDLE = {
    "InputLayer",
    "Dropout",
    "SpatialDropout2D",
    "AlphaDropout",
    "GaussianNoise",
    "GaussianDropout",
}
_WEIGHTS = ("kernel", "bias", "gamma", "beta", "moving_mean", "moving_variance")
_Step = tuple[dict[str, Any], dict[str, Array]]


def from_h5(h5py: ModuleType, data: bytes) -> Any:
    """A whole model. A file of weights alone gives a state_dict, and any other gives its datasets."""
    with h5py.File(io.BytesIO(data)) as file:
        datasets = dict(_datasets(h5py, file, ""))
        config, order = file.attrs.get("model_config"), file.attrs.get("layer_names", [])

    def weights_of(folder: str) -> list[Array]:
        named = {
            path.rpartition("/")[2].split(":")[0]: array
            for path, array in datasets.items()
            if path.startswith(folder)
        }
        return [named[name] for name in (*_WEIGHTS, "0", "1", "2", "3") if name in named]

    if config is not None:
        layers = _layers(json.loads(config))
        return _stack(
            layers, [weights_of(f"model_weights/{layer['config']['name']}/") for layer in layers]
        )
    folders = [(name.decode() if isinstance(name, bytes) else name) + "/" for name in order]
    folders += sorted({found[0] for path in datasets if (found := re.match(r"layers/\w+/", path))})
    named = (
        (f"{folder[:-1]}.{name}", array.T)
        for folder in folders
        for name, array in zip(("weight", "bias"), weights_of(folder), strict=False)
    )
    return dict(named) or datasets


def from_archive(h5py: ModuleType, config: Mapping[str, Any], data: bytes) -> Stack:
    """Keras 3 files each layer's weights under its class's name and a count, whatever the layer is called."""
    with h5py.File(io.BytesIO(data)) as file:
        datasets = {
            path.replace("\\", "/").partition("/")[2]: array
            for path, array in _datasets(h5py, file, "")
        }
    layers, weights, seen = _layers(config), [], Counter[str]()
    for layer in layers:
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", layer["class_name"]).lower()
        folder = f"{name}_{seen[name]}" if seen[name] else name
        weights.append(
            [datasets[path] for n in range(4) if (path := f"{folder}/vars/{n}") in datasets]
        )
        seen[name] += 1
    return _stack(layers, weights)


def _datasets(h5py: ModuleType, group: Any, prefix: str) -> Iterator[tuple[str, Array]]:
    """HDF5 can read other files through links, external storage and virtual datasets. All three are refused."""
    within(prefix.count("/"), MAX_DEPTH, "levels of nesting")
    for name in group:
        item = group[name] if isinstance(group.get(name, getlink=True), h5py.HardLink) else None
        if isinstance(item, h5py.Group):
            yield from _datasets(h5py, item, f"{prefix}{name}/") if "optimizer" not in name else ()
        elif item is None or item.external or item.is_virtual:
            raise PolicyFileError("it refers to data in another file. Save the model as one file.")
        elif item.dtype.kind in "fiub":
            within(item.nbytes, MAX_UNPACKED_BYTES, "bytes in one array")
            yield prefix + name, item[()]


def _refuse(what: str) -> PolicyFileError:
    return PolicyFileError(
        f"it is not a plain dense or convolutional stack: it has {what}. Export it to ONNX."
    )


def _layers(model: Mapping[str, Any]) -> list[dict[str, Any]]:
    layers = model["config"] if isinstance(model["config"], list) else model["config"].get("layers")
    if not layers:
        raise _refuse("a class of its own")
    names = [layer["config"]["name"] for layer in layers]
    for place, layer in enumerate(layers):
        inputs = re.findall(r'\["([^"]+)", \d+, \d+', json.dumps(layer.get("inbound_nodes", [])))
        if model["class_name"] != "Sequential" and inputs != names[:place][-1:]:
            raise _refuse(f"branches at {names[place]}")
    outputs = model["config"].get("output_layers") if isinstance(model["config"], dict) else None
    if json.dumps(outputs).count('["') > 1:
        raise _refuse("several outputs")
    return list(layers)


def _stack(layers: Sequence[Mapping[str, Any]], weights: Sequence[list[Array]]) -> Stack:
    first = layers[0]
    shape = first["config"].get("batch_input_shape") or first["config"].get("batch_shape")
    shape = shape or first.get("build_config", {}).get("input_shape")
    shape = shape[1:] if shape else [len(next(filter(None, weights))[0])]
    steps: list[_Step] = [({"op": "reshape", "shape": shape}, {})] if len(shape) > 1 else []
    for layer, own in zip(layers, weights, strict=True):
        steps += _steps(layer["class_name"], layer["config"], own)
    arrays = {
        f"{place}.{name}": array
        for place, (_, own) in enumerate(steps)
        for name, array in own.items()
    }
    convolves = len(shape) == 3 and any(step["op"] == "conv" for step, _ in steps)
    return Stack(
        tuple(shape), [step for step, _ in steps], arrays, channels="last" if convolves else None
    )


def _steps(kind: str, config: Mapping[str, Any], weights: list[Array]) -> list[_Step]:
    if config.get("data_format") == "channels_first" or set(config.get("dilation_rate", [1])) != {
        1
    }:
        raise _refuse(f"a {kind} layer that is dilated or has channels first")
    name = config.get("activation")
    activation = (
        "custom" if isinstance(name, dict) else {"swish": "silu", None: "linear"}.get(name, name)
    )
    steps: list[_Step] = []
    if kind in ("Dense", "Conv2D") and config.get("groups", 1) == 1:
        step = {"op": "dense"}
        if kind == "Conv2D":
            step = {"op": "conv", "strides": config["strides"], "padding": config["padding"]}
        bias = (
            weights[1]
            if config.get("use_bias", True)
            else np.zeros(weights[0].shape[-1], weights[0].dtype)
        )
        steps = [(step, {"weight": weights[0], "bias": bias})]
    elif kind == "BatchNormalization" and len(weights) == 4:
        gamma, beta, mean, variance = weights
        scale = gamma / np.sqrt(variance + config["epsilon"])
        steps = [({"op": "scale"}, {"weight": scale, "bias": beta - mean * scale})]
    elif kind in ("Flatten", "Reshape"):
        steps = [({"op": "reshape", "shape": config.get("target_shape", [-1])}, {})]
    elif kind in ("LeakyReLU", "ReLU"):
        if config.get("max_value") is not None or config.get("threshold"):
            raise _refuse("a clipped ReLU")
        slope = config.get("negative_slope", config.get("alpha"))
        return [({"op": "leaky", "slope": slope} if slope else {"op": "relu"}, {})]
    elif kind == "Softmax":
        activation = "softmax"
    elif kind not in {*_IDLE, "Activation"}:
        raise _refuse(f"a {kind} layer")
    if activation == "leaky_relu":  # Keras's slope is not torch's
        return [*steps, ({"op": "leaky", "slope": 0.2}, {})]
    if activation not in ACTIVATIONS:
        raise _refuse(f"the activation {activation}")
    return steps if activation == "linear" else [*steps, ({"op": activation}, {})]
