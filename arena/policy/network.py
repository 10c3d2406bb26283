"""Running a plain stack of layers, and feeding boards to it."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from arena.core.arrays import Array, Floats, Ints, normalised
from arena.envs.base import Environment, States
from arena.envs.board import BoardGame

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "linear": lambda x: x,
    # numpy vectorises a maximum with a row of zeros, but not with a scalar.
    "relu": lambda x: np.maximum(x, np.zeros_like(x[:1])),
    "leaky_relu": lambda x: np.maximum(x, x * 0.01),
    "elu": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "tanh": np.tanh,
    "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "silu": lambda x: x * ACTIVATIONS["sigmoid"](x),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf, otypes=[x.dtype])(x * 0.5**0.5)) / 2,
    "softplus": lambda x: np.logaddexp(0, x),
    "softmax": lambda x: normalised(np.exp(x - x.max(axis=-1, keepdims=True))),
}


_ROWS_AT_ONCE = 512


def forward(
    layers: Sequence[Mapping[str, Any]], arrays: Mapping[str, Array], inputs: Array
) -> Array:
    """A network's outputs [batch, outputs].

    Args:
        layers: Each layer's "op" and settings.
        arrays: Their weights. Layer `i` finds its own under names that start with `i.`.
        inputs: The inputs [batch, inputs].
    """
    parts = []
    for start in range(0, max(1, len(inputs)), _ROWS_AT_ONCE):
        signal = inputs[start : start + _ROWS_AT_ONCE]
        with np.errstate(all="ignore"):
            for index, layer in enumerate(layers):
                signal = _apply(layer, arrays, index, signal)
        parts.append(signal.reshape(len(signal), -1))
    return np.concatenate(parts)


def _apply(
    layer: Mapping[str, Any], arrays: Mapping[str, Array], index: int, signal: Array
) -> Array:
    def own(name: str) -> Array:
        return arrays[f"{index}.{name}"]

    match layer["op"]:
        case "dense":  # weight [inputs, outputs]
            signal = signal @ own("weight")
            signal += own("bias")
        case "conv":
            signal = _convolved(signal, own("weight"), layer["strides"], layer["padding"])
            signal = signal + own("bias")
        case "scale":
            signal = signal * own("weight") + own("bias")
        case "reshape":
            signal = signal.reshape(len(signal), *layer["shape"])
        case "leaky":
            signal = np.where(signal > 0, signal, signal * layer["slope"])
        case "log":
            signal = np.log(signal)
        case "onnx":
            signal = _run_onnx(onnx_session(own("model").tobytes()), signal)
        case name:
            signal = ACTIVATIONS[name](signal)
    return signal


def same_padding(
    lengths: Sequence[int], kernel: Sequence[int], strides: Sequence[int]
) -> list[tuple[int, int]]:
    """The cells of padding before and after each axis. An odd one goes at the bottom or right."""
    padding = []
    for length, size, stride in zip(lengths, kernel, strides, strict=True):
        total = max(0, size - (length % stride or stride))
        padding.append((total // 2, total - total // 2))
    return padding


def _convolved(images: Array, kernel: Array, strides: Sequence[int], padding: str) -> Array:
    """Keras's Conv2D.

    `images` is [batch, rows, columns, inputs], and `kernel` is [rows, columns, inputs, outputs].
    """
    if padding == "same":
        rows, columns = same_padding(images.shape[1:3], kernel.shape[:2], strides)
        images = np.pad(images, [(0, 0), rows, columns, (0, 0)])
    windows = sliding_window_view(images, kernel.shape[:2], axis=(1, 2))
    strided = windows[:, :: strides[0], :: strides[1]]
    return np.tensordot(strided, kernel, axes=((4, 5, 3), (0, 1, 2)))


@lru_cache(maxsize=16)
def onnx_session(model: bytes) -> Any:
    """A session for an ONNX `model`. Given bytes, it refuses one that points at other files."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _run_onnx(session: Any, inputs: Array) -> Array:
    """The widest output, which is the policy head if there is also a value head."""
    [wanted] = session.get_inputs()
    kind = wanted.type.removeprefix("tensor(").removesuffix(")")
    dtype = "float32" if kind == "float" else kind
    batched = len(wanted.shape) > 1
    if not batched:
        batch_size = 1
    elif isinstance(wanted.shape[0], int):  # fixed when the model was exported
        batch_size = wanted.shape[0]
    else:
        batch_size = len(inputs)
    padded_rows = math.ceil(len(inputs) / batch_size) * batch_size
    padded = np.resize(inputs, (padded_rows, inputs.shape[1])).astype(dtype)
    batches = padded.reshape(-1, batch_size, *wanted.shape[1:]) if batched else padded
    outputs = []
    for batch in batches:
        widest = max(session.run(None, {wanted.name: batch}), key=np.size)
        outputs.append(widest.reshape(batch_size, -1))
    return np.concatenate(outputs)[: len(inputs)]


def dense_stack(
    weights: Sequence[tuple[Array, Array]], activations: Sequence[str]
) -> tuple[list[dict[str, Any]], dict[str, Array]]:
    """The layers and arrays of a stack of dense layers.

    Args:
        weights: Each layer's weight [outputs, inputs] and bias.
        activations: The name of the activation that follows each.
    """
    layers: list[dict[str, Any]] = []
    arrays = {}
    for (weight, bias), activation in zip(weights, activations, strict=True):
        index = len(layers)
        arrays[f"{index}.weight"] = np.ascontiguousarray(weight.T)
        arrays[f"{index}.bias"] = bias
        layers.append({"op": "dense"})
        if activation != "linear":
            layers.append({"op": activation})
    return layers, arrays


def action_values(env: Environment, states: States, run: Callable[[Array, Ints], Floats]) -> Floats:
    """Action values [batch, actions] from a network, which is `run` on observations and movers.

    In a board game, a network with one output values the board after each move.
    """
    outputs = run(env.observe(states), env.seat(states))
    if outputs.shape[1] == 1 and isinstance(env, BoardGame):
        return after_move_values(env, states, lambda cells, movers: run(cells, movers)[:, 0])
    return outputs


def after_move_values(
    env: BoardGame, states: States, value: Callable[[Ints, Ints], Floats]
) -> Floats:
    """Action values [batch, actions], from a function that values the board after a move.

    `value` takes the cells [n, cells] and the seat [n] that has just moved, and gives [n].
    """
    rows, actions = np.nonzero(env.legal(states))
    after = env.place(states[rows], actions)
    values = np.full((len(states), env.actions), np.nan)
    values[rows, actions] = value(env.observe(after), env.seat(states)[rows])
    return values
