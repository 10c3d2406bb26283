"""Running a plain stack of layers, and feeding boards to it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from arena.core.arrays import Array, Floats, Ints, normalised
from arena.envs.base import States
from arena.envs.board import BoardGame

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x: np.maximum(x, x * 0.01),
    "elu": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "tanh": np.tanh,
    "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "silu": lambda x: x * ACTIVATIONS["sigmoid"](x),
    "softmax": lambda x: normalised(np.exp(x - x.max(axis=-1, keepdims=True))),
}


def forward(layers: Sequence[Mapping[str, Any]], arrays: Mapping[str, Array], inputs: Array) -> Array:
    """Layer `i` finds its weights in `arrays` as `i.weight` [inputs, outputs] and `i.bias`."""
    for index, layer in enumerate(layers):
        if layer["op"] == "dense":
            inputs = inputs @ arrays[f"{index}.weight"] + arrays[f"{index}.bias"]
        else:
            inputs = ACTIVATIONS[layer["op"]](inputs)
    return inputs


def dense_stack(
    weights: Sequence[tuple[Array, Array]], activations: Sequence[str]
) -> tuple[list[dict[str, Any]], dict[str, Array]]:
    """The layers and arrays of dense layers, each a weight [outputs, inputs] and a bias, and what follows each."""
    layers: list[dict[str, Any]] = []
    arrays = {}
    for (weight, bias), activation in zip(weights, activations, strict=True):
        arrays[f"{len(layers)}.weight"], arrays[f"{len(layers)}.bias"] = np.ascontiguousarray(weight.T), bias
        layers.append({"op": "dense"})
        if activation != "linear":
            layers.append({"op": activation})
    return layers, arrays


@dataclass(frozen=True)
class Encoding:
    """`numbers` [mover's seat, cell's content, planes] is what a cell feeds to the network."""

    numbers: Sequence[Sequence[Sequence[float]]]
    channels: Literal["first", "last"] = "first"

    def encode(self, cells: Ints, movers: Ints) -> Floats:
        """[batch, inputs] from `cells` [batch, cells]."""
        planes = np.array(self.numbers, np.float32)[movers[:, None], cells]
        return (planes.swapaxes(1, 2) if self.channels == "first" else planes).reshape(len(cells), -1)


def after_move_values(env: BoardGame, states: States, value: Callable[[Ints, Ints], Floats]) -> Floats:
    """Action values [batch, actions] from the `value` [n] of the cells after a move [n, cells], given who made it."""
    rows, actions = np.nonzero(env.legal(states))
    values = np.full((len(states), env.actions), np.nan)
    values[rows, actions] = value(env.observe(env.place(states[rows], actions)), env.seat(states)[rows])
    return values
