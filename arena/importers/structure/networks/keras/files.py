"""From a Keras file to a network: a whole model's graph, or the dense layers of its weights."""

import json
import math
import re
from collections.abc import Mapping, Sequence

from arena.core.arrays import Array
from arena.core.errors import LoaderNeededError
from arena.importers.formats.saved_models import Hdf5File, KerasArchive
from arena.importers.structure.networks.keras.layer import Conversion, Tensor, plain
from arena.importers.structure.networks.keras.layers import BUILDERS, MERGES, TRAINING_ONLY
from arena.importers.structure.networks.keras.models import MODELS, Saved, layers_of, run
from arena.importers.structure.networks.keras.weights import (
    NamedWeights,
    NumberedWeights,
    Place,
    Weights,
    snake_case,
    weight_name,
)
from arena.importers.structure.networks.stack import Stack
from arena.policy.graphs import Graph

# The layers that weights alone can do without, given --activation. These are their default names.
_PLAIN_KINDS = ("InputLayer", "Dense", "Flatten", "Activation", "ReLU", "Softmax", *TRAINING_ONLY)
_PLAIN_NAMES = {snake_case(kind) for kind in _PLAIN_KINDS}
_KNOWN_NAMES = {snake_case(kind) for kind in (*BUILDERS, *MERGES, *MODELS, "Lambda")}
_TENSORFLOW_OPERATION = ("tf.", "tf_op_layer")
_DENSE_WEIGHTS = {"kernel": "weight", "0": "weight", "bias": "bias", "1": "bias"}


def from_hdf5(file: Hdf5File) -> Stack | dict[str, Array]:
    """The model in `file`. Weights alone give a state_dict, and any other file its datasets."""
    if file.model_config is not None:
        return _stack(json.loads(file.model_config), NamedWeights(file.datasets), file.backend)
    if file.layer_names or any(re.search(r"(^|/)vars/\d+$", path) for path in file.datasets):
        return _state_dict(file)
    return file.datasets


def from_archive(archive: KerasArchive) -> Stack:
    """The model in a .keras `archive`."""
    return _stack(archive.config, NumberedWeights(archive.datasets), backend=None)


def _stack(model: Saved, weights: Weights, backend: str | None) -> Stack:
    if model["class_name"] not in MODELS:
        raise LoaderNeededError(
            f"its model is of the class {model['class_name']}, whose code is not in the file."
        )
    first_layer = _first_layer(model)
    shape = _input_shape(model, first_layer, weights)
    graph = Graph(shape)
    keras_3 = "batch_shape" in first_layer["config"]
    conversion = Conversion(graph, weights, keras_3, backend)
    outputs = run(conversion, model, [Tensor(graph.input, shape)])
    weights.check_all_used()
    policy, value = _heads(outputs)
    # People do convolve across planes by mistake, so the shape decides wherever it can.
    is_cube = len(shape) == 3 and len(set(shape)) == 1
    channels = conversion.channels if is_cube else None
    return Stack.of_model(graph.model(policy=policy, value=value), shape, channels)


def _first_layer(model: Saved) -> Saved:
    layer = layers_of(model)[0]
    return _first_layer(layer) if layer["class_name"] in MODELS else layer


def _input_shape(model: Saved, first_layer: Saved, weights: Weights) -> tuple[int, ...]:
    """The shape of one input, as the file states it or else as a first dense layer implies."""
    config = first_layer["config"]
    model_config = model["config"] if isinstance(model["config"], dict) else {}
    batch_shape = plain(
        config.get("batch_input_shape")
        or config.get("batch_shape")
        or first_layer.get("build_config", {}).get("input_shape")
        or model_config.get("build_input_shape")
    )
    if not batch_shape and first_layer["class_name"] == "Dense":
        return (len(weights.take([Place(config["name"], "dense")], "kernel", 0)),)
    if not batch_shape or len(batch_shape) < 2 or None in batch_shape[1:]:
        raise LoaderNeededError("it does not give the whole shape of its input.")
    return tuple(batch_shape[1:])


def _heads(outputs: Sequence[Tensor]) -> tuple[str, str | None]:
    """The names of the policy and of the value, which is the output that is one number."""
    if len(outputs) == 1:
        return outputs[0].name, None
    widths = [math.prod(output.shape) for output in outputs]
    if len(outputs) != 2 or widths.count(1) != 1:
        raise LoaderNeededError(
            f"it has outputs of the widths {', '.join(map(str, widths))}, "
            "which do not say which is the policy and which the value."
        )
    value = widths.index(1)
    return outputs[1 - value].name, outputs[value].name


def _state_dict(file: Hdf5File) -> dict[str, Array]:
    """The dense layers that `save_weights` wrote, with torch's names and order of axes."""
    state_dict = {}
    unused = dict(file.datasets)
    for folder in file.layer_names:
        _check_plain(folder)
        for name, path in _dense_paths(folder, file.datasets).items():
            state_dict[f"{folder}.{name}"] = unused.pop(path).T
    NumberedWeights(unused).check_all_used()
    return state_dict


def _dense_paths(folder: str, datasets: Mapping[str, Array]) -> dict[str, str]:
    """The paths of the "weight" and the "bias" of the layer in `folder`, where it has them."""
    paths = {}
    for path in datasets:
        if path.startswith(f"{folder}/") and weight_name(path) in _DENSE_WEIGHTS:
            paths[_DENSE_WEIGHTS[weight_name(path)]] = path
    return {name: paths[name] for name in ("weight", "bias") if name in paths}


def _check_plain(folder: str) -> None:
    """Refuse weights whose layer in `folder` shows that the model is more than dense layers.

    Keras 3 names the folder after the layer's class. Keras 2 uses the layer's name, which shows
    the class only if it is the default one.
    """
    name = folder.removeprefix("layers/")
    stem = re.sub(r"_\d+$", "", name)
    shows_class = name != folder or stem in _KNOWN_NAMES or stem.startswith(_TENSORFLOW_OPERATION)
    if shows_class and stem not in _PLAIN_NAMES:
        raise LoaderNeededError(
            f"it holds weights alone, which do not say what its layer {name} does. "
            "Save the whole model with `model.save`."
        )
