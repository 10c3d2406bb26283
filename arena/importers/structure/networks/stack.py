"""A network as it was found in a file: a plain stack of layers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import PolicyFileError
from arena.policy.network import dense_stack

# The next step for any network that is not a plain stack.
LOAD_IT_YOURSELF = "Load it in Python and pass the module to Arena.register, or export it to ONNX."


class Dense(NamedTuple):
    """A dense layer's `weight` [outputs, inputs] and `bias` [outputs]."""

    weight: Array
    bias: Array

    @property
    def inputs(self) -> int:
        return int(self.weight.shape[1])

    @property
    def outputs(self) -> int:
        return len(self.bias)


@dataclass(frozen=True)
class Stack:
    """A network whose layers run one after another.

    Attributes:
        shape: The shape of one input.
        layers: The layers in the form that `arena.policy.network` runs, if the file gives them.
        arrays: The weights of those layers.
        bare: In place of those two, dense layers whose activations the file does not give.
        channels: "first" or "last", if the file says where the input's planes are.
    """

    shape: tuple[int, ...]
    layers: list[dict[str, Any]] = field(default_factory=list)
    arrays: dict[str, Array] = field(default_factory=dict)
    bare: Sequence[Dense] = ()
    channels: str | None = None

    @classmethod
    def of_model(cls, model: bytes, shape: Sequence[int], channels: str | None = None) -> "Stack":
        """A whole network.

        Args:
            model: The network, in the form that `arena.policy.graphs` builds.
            shape: The shape of one input, before it is flattened.
            channels: "first" or "last", if the file says where the input's planes are.
        """
        arrays = {"0.model": np.frombuffer(model, np.uint8)}
        return cls(tuple(shape), [{"op": "onnx"}], arrays, channels=channels)

    @classmethod
    def of_bare(cls, layers: Sequence[Dense]) -> "Stack":
        """A stack of dense `layers` with a flat input."""
        return cls((layers[0].inputs,), bare=layers)

    def with_activations(self, activations: Sequence[str]) -> "Stack":
        """The whole network that the bare layers make.

        `activations` has one name for all the hidden layers, or one for each layer in turn. The
        output layer's may be left out.
        """
        count = len(self.bare)
        names = list(activations)
        if len(names) == 1:
            names *= count - 1
        if len(names) == count - 1:
            names.append("linear")
        if len(names) != count:
            raise PolicyFileError(
                f"it has {count} layers, but --activation names {len(names)}. "
                "Give one, or one for each."
            )
        layers, arrays = dense_stack(self.bare, names)
        return replace(self, layers=layers, arrays=arrays, bare=())
