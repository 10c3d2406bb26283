"""The table from a Keras layer's class to the function that builds it from ONNX operators."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import LoaderNeededError
from arena.importers.structure.networks.keras.activations import (
    ACTIVATION_LAYERS,
    Builder,
    activation,
)
from arena.importers.structure.networks.keras.layer import Layer, Tensor
from arena.importers.structure.networks.keras.spatial import (
    SPATIAL_LAYERS,
    channels_to_end,
    has_channels_last,
)

TRAINING_ONLY = (
    "Dropout",
    "SpatialDropout1D",
    "SpatialDropout2D",
    "SpatialDropout3D",
    "AlphaDropout",
    "GaussianNoise",
    "GaussianDropout",
    "ActivityRegularization",
)
# The numbers of ONNX's element types.
_FLOAT = 1
_INT64 = 7
_WHOLE_TYPES = {"uint8": 2, "int8": 3, "int16": 5, "int32": 6, "int64": _INT64}
_KERAS_EPSILON = 1e-7


def build(layer: Layer, inputs: Sequence[Tensor]) -> Tensor:
    """Add `layer` to the graph, and return its output for `inputs`."""
    layer.check_dtype()
    if layer.kind in MERGES:
        if len({len(x.shape) for x in inputs}) != 1:
            raise layer.refusal("inputs with different numbers of axes")
        output = MERGES[layer.kind](layer, inputs)
    elif layer.kind in BUILDERS:
        if len(inputs) != 1:
            raise layer.refusal(f"{len(inputs)} inputs")
        output = BUILDERS[layer.kind](layer, inputs[0])
    else:
        raise unknown_layer(layer.kind, layer.places[-1].name)
    layer.check_all_read()
    return output


def unknown_layer(kind: str, name: str) -> LoaderNeededError:
    """The error for the layer `name`, whose class `kind` is not in the table."""
    return LoaderNeededError(f"its layer {name} is of the class {kind}, which arena does not read.")


def _unchanged(layer: Layer, x: Tensor) -> Tensor:
    layer.setting("data_format")  # a spatial dropout has one
    return x


def _input(layer: Layer, x: Tensor) -> Tensor:
    dtype = layer.choice("dtype", "float32", "float64", *_WHOLE_TYPES)
    if dtype not in _WHOLE_TYPES:
        return x
    whole = layer.apply("Cast", x, to=_INT64)
    narrowed = layer.apply("Cast", whole, to=_WHOLE_TYPES[dtype])
    return layer.apply("Cast", narrowed, to=_FLOAT)


def _dense(layer: Layer, x: Tensor) -> Tensor:
    kernel = layer.weight("kernel")
    y = Tensor(layer.op("MatMul", x.name, kernel), (*x.shape[:-1], kernel.shape[1]))
    if layer.setting("use_bias", True):
        y = layer.apply("Add", y, layer.weight("bias"))
    return activation(layer, y)


def _embedding(layer: Layer, x: Tensor) -> Tensor:
    table = layer.weight("embeddings")
    rows = layer.op("Cast", x.name, to=_INT64)
    return Tensor(layer.op("Gather", table, rows), (*x.shape, table.shape[1]))


def _prelu(layer: Layer, x: Tensor) -> Tensor:
    layer.setting("shared_axes")  # the slopes have size 1 along them
    return layer.apply("PRelu", x, layer.weight("alpha"))


def _flatten(layer: Layer, x: Tensor) -> Tensor:
    if not has_channels_last(layer):
        x = channels_to_end(layer, x)
    return layer.reshape(x, [-1])


def _reshape(layer: Layer, x: Tensor) -> Tensor:
    return layer.reshape(x, layer.setting("target_shape"))


def _permute(layer: Layer, x: Tensor) -> Tensor:
    return layer.transpose(x, layer.setting("dims"))


def _rescaling(layer: Layer, x: Tensor) -> Tensor:
    scaled = layer.apply("Mul", x, layer.setting("scale"))
    return layer.apply("Add", scaled, layer.setting("offset", 0))


def _along(values: Array, axes: Sequence[int], x: Tensor) -> Array:
    """`values`, which lie along `axes` of `x` or are one number, shaped to broadcast against it."""
    if np.size(values) == 1:
        return np.reshape(values, ())
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape, start=1)]
    return np.reshape(values, shape)


def _gamma_and_beta(layer: Layer, axes: Sequence[int], x: Tensor) -> tuple[Array, Array]:
    """The scale and the shift that a normalisation ends with."""
    gamma = layer.weight("gamma") if layer.setting("scale", True) else np.ones(1)
    beta = layer.weight("beta") if layer.setting("center", True) else np.zeros(1)
    return _along(gamma, axes, x), _along(beta, axes, x)


def _batch_normalization(layer: Layer, x: Tensor) -> Tensor:
    axes = layer.axes(x)
    gamma, beta = _gamma_and_beta(layer, axes, x)
    mean = _along(layer.weight("moving_mean"), axes, x)
    variance = _along(layer.weight("moving_variance"), axes, x)
    scale = gamma / np.sqrt(variance + layer.setting("epsilon", 1e-3))
    return layer.apply("Add", layer.apply("Mul", x, scale), beta - mean * scale)


def _layer_normalization(layer: Layer, x: Tensor) -> Tensor:
    axes = layer.axes(x)
    gamma, beta = _gamma_and_beta(layer, axes, x)

    def mean(values: Tensor) -> Tensor:
        shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape, start=1))
        return Tensor(layer.op("ReduceMean", values.name, np.array(axes, np.int64)), shape)

    centred = layer.apply("Sub", x, mean(x))
    variance = mean(layer.apply("Mul", centred, centred))
    deviation = layer.apply("Sqrt", layer.apply("Add", variance, layer.setting("epsilon", 1e-3)))
    standard = layer.apply("Div", centred, deviation)
    return layer.apply("Add", layer.apply("Mul", standard, gamma), beta)


def _normalization(layer: Layer, x: Tensor) -> Tensor:
    axes = layer.axes(x, default=[])
    mean = layer.setting("mean")
    variance = layer.setting("variance")
    if mean is None:  # the layer was adapted to data
        mean = layer.weight("mean")
        variance = layer.weight("variance")
        layer.weight("count")
    deviation = np.maximum(np.sqrt(variance), _KERAS_EPSILON)
    centred = layer.apply("Sub", x, _along(mean, axes, x))
    return layer.apply("Div", centred, _along(deviation, axes, x))


def _elementwise(operator: str, layer: Layer, inputs: Sequence[Tensor]) -> Tensor:
    result, *others = inputs
    for other in others:
        shape = np.broadcast_shapes(result.shape, other.shape)
        result = Tensor(layer.op(operator, result.name, other.name), shape)
    return result


def _average(layer: Layer, inputs: Sequence[Tensor]) -> Tensor:
    return layer.apply("Div", _elementwise("Add", layer, inputs), len(inputs))


def _concatenate(layer: Layer, inputs: Sequence[Tensor]) -> Tensor:
    [axis] = layer.axes(inputs[0])
    shape = list(inputs[0].shape)
    shape[axis - 1] = sum(x.shape[axis - 1] for x in inputs)
    return Tensor(layer.op("Concat", *(x.name for x in inputs), axis=axis), tuple(shape))


BUILDERS: dict[str, Builder] = {
    "InputLayer": _input,
    "Identity": _unchanged,
    "Dense": _dense,
    "Embedding": _embedding,
    "PReLU": _prelu,
    "Flatten": _flatten,
    "Reshape": _reshape,
    "Permute": _permute,
    "Rescaling": _rescaling,
    "BatchNormalization": _batch_normalization,
    "LayerNormalization": _layer_normalization,
    "Normalization": _normalization,
    **dict.fromkeys(TRAINING_ONLY, _unchanged),
    **ACTIVATION_LAYERS,
    **SPATIAL_LAYERS,
}
# Keras 3 saves `x + y`, `x - y` and `x * y` under the same names as the layers.
MERGES: dict[str, Callable[[Layer, Sequence[Tensor]], Tensor]] = {
    "Add": partial(_elementwise, "Add"),
    "Subtract": partial(_elementwise, "Sub"),
    "Multiply": partial(_elementwise, "Mul"),
    "Maximum": partial(_elementwise, "Max"),
    "Minimum": partial(_elementwise, "Min"),
    "Average": _average,
    "Concatenate": _concatenate,
}
