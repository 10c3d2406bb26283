"""From lists of layers to the one form: dense layers, and the networks that older arenas stored.

Those are stored as settings["layers"], each with an "op". Layer `i` has the arrays `i.weight` and
`i.bias`, or `i.model`. Their hashes rest on that, so they are converted each time they are loaded.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from arena.core.arrays import Array
from arena.policy.graphs import Graph, standardised, suffixed

Layer = Mapping[str, Any]

_OPERATORS = {"relu": "Relu", "tanh": "Tanh", "softmax": "Softmax", "log": "Log"}
_LEAKY_SLOPE = 0.01


def dense_model(weights: Sequence[tuple[Array, Array]], activations: Sequence[str]) -> bytes:
    """A network of dense layers. It computes in float64 if any weight needs that.

    Args:
        weights: Each layer's weight [outputs, inputs] and bias.
        activations: The name of the activation that follows each.
    """
    layers: list[Layer] = []
    arrays = {}
    for (weight, bias), activation in zip(weights, activations, strict=True):
        arrays[f"{len(layers)}.weight"] = weight.T
        arrays[f"{len(layers)}.bias"] = bias
        layers.append({"op": "dense"})
        if activation != "linear":
            layers.append({"op": activation})
    return model_of_layers(layers, arrays, features=weights[0][0].shape[1])


def with_log(model: bytes) -> bytes:
    """The network whose policy output is the logarithm of this one's."""
    return suffixed(model, lambda graph, policy: graph.op("Log", policy))


def model_of_layers(layers: Sequence[Layer], arrays: Mapping[str, Array], features: int) -> bytes:
    """The network that a list of layers describes.

    Args:
        layers: Each layer's "op" and settings.
        arrays: Their weights.
        features: The size of one input.
    """
    if layers[-1]["op"] == "log":
        return with_log(model_of_layers(layers[:-1], arrays, features))
    if layers[0]["op"] == "onnx":
        return standardised(arrays["0.model"].tobytes())
    weights = [array for name, array in arrays.items() if name.endswith("weight")]
    graph = Graph([features], np.result_type(np.float32, *weights))
    signal = graph.input
    is_flat = True
    for index, layer in enumerate(layers):
        weight = np.asarray(arrays.get(f"{index}.weight", ()), graph.dtype)
        bias = np.asarray(arrays.get(f"{index}.bias", ()), graph.dtype)
        match layer["op"]:
            case "dense" if is_flat:  # onnxruntime fuses this with its activation
                signal = graph.op("Gemm", signal, weight, bias)
            case "dense":
                signal = graph.op("Add", graph.op("MatMul", signal, weight), bias)
            case "conv":
                signal = graph.op("Add", _convolved(graph, signal, weight, layer), bias)
            case "scale":
                signal = graph.op("Add", graph.op("Mul", signal, weight), bias)
            case "reshape":
                signal = graph.op("Reshape", signal, [0, *layer["shape"]])
                is_flat = len(layer["shape"]) == 1
            case "leaky":
                signal = _leaky(graph, signal, layer["slope"])
            case "tanh" if index == len(layers) - 1:
                # onnxruntime's float32 tanh is not monotonic near 1, which would reorder moves.
                signal = graph.op("Tanh", graph.cast(signal, np.float64))
            case name:
                signal = _activated(graph, signal, name)
    return graph.model(signal)


def _convolved(graph: Graph, images: str, kernel: Array, layer: Layer) -> str:
    """Keras's Conv2D, in float32, which is the only precision in which onnxruntime convolves.

    `images` is [batch, rows, columns, inputs], and `kernel` is [rows, columns, inputs, outputs].
    """
    planes = graph.op("Transpose", graph.cast(images, np.float32), perm=[0, 3, 1, 2])
    filters = graph.cast(graph.constant(kernel.transpose(3, 2, 0, 1)), np.float32)
    padding = "SAME_UPPER" if layer["padding"] == "same" else "VALID"
    convolved = graph.op("Conv", planes, filters, strides=layer["strides"], auto_pad=padding)
    return graph.cast(graph.op("Transpose", convolved, perm=[0, 2, 3, 1]), graph.dtype)


def _activated(graph: Graph, signal: str, name: str) -> str:
    """`signal` after an activation. Those that onnxruntime lacks in float64 are spelt out."""
    op = graph.op
    match name:
        case "linear":
            return signal
        case "leaky_relu":
            return _leaky(graph, signal, _LEAKY_SLOPE)
        case "elu":
            below_zero = op("Sub", op("Exp", op("Min", signal, 0.0)), 1.0)
            return op("Add", op("Relu", signal), below_zero)
        case "sigmoid":  # onnxruntime's own rounds small values to zero, which would tie them
            return op("Reciprocal", op("Add", op("Exp", op("Neg", signal)), 1.0))
        case "silu":
            return op("Mul", signal, _activated(graph, signal, "sigmoid"))
        case "gelu":
            scaled = graph.cast(op("Mul", signal, 0.5**0.5), np.float32)
            erf = graph.cast(op("Erf", scaled), graph.dtype)
            return op("Mul", op("Mul", signal, 0.5), op("Add", erf, 1.0))
        case "softplus":
            return _softplus(graph, signal)
    return op(_OPERATORS[name], signal)


def _leaky(graph: Graph, signal: str, slope: float) -> str:
    if graph.dtype == np.float32:
        return graph.op("LeakyRelu", signal, alpha=float(slope))
    below_zero = graph.op("Mul", graph.op("Min", signal, 0.0), float(slope))
    return graph.op("Add", graph.op("Relu", signal), below_zero)


def _softplus(graph: Graph, signal: str) -> str:
    if graph.dtype == np.float32:
        return graph.op("Softplus", signal)
    small = graph.op("Exp", graph.op("Neg", graph.op("Abs", signal)))
    return graph.op("Add", graph.op("Relu", signal), graph.op("Log", graph.op("Add", small, 1.0)))
