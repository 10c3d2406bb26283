"""A network as it was found in a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from arena.core.arrays import Array
from arena.core.errors import PolicyFileError
from arena.policy.layers import dense_model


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
    """A whole network, or dense layers that still need their activations.

    Attributes:
        shape: The shape of one input.
        model: The network, in the form that `arena.policy.graphs` builds, if the file gives it all.
        bare: In place of that, dense layers whose activations the file does not give.
        channels: "first" or "last", if the file says where the input's planes are.
        widths: Each layer's number of outputs, if it is made of dense layers alone.
        activations: The activation after each of those layers, once they are known.
        ranks_moves: Whether it scores every move, and does not only name the one that it takes.
    """

    shape: tuple[int, ...]
    model: bytes = b""
    bare: Sequence[Dense] = ()
    channels: str | None = None
    widths: Sequence[int] = ()
    activations: Sequence[str] = ()
    ranks_moves: bool = True

    @classmethod
    def of_model(cls, model: bytes, shape: Sequence[int], channels: str | None = None) -> "Stack":
        """A whole network.

        Args:
            model: The network, in the form that `arena.policy.graphs` builds.
            shape: The shape of one input, before it is flattened.
            channels: "first" or "last", if the file says where the input's planes are.
        """
        return cls(tuple(shape), model, channels=channels)

    @classmethod
    def of_bare(cls, layers: Sequence[Dense]) -> "Stack":
        """A stack of dense `layers` with a flat input."""
        return cls((layers[0].inputs,), bare=layers, widths=[layer.outputs for layer in layers])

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
        return replace(self, model=dense_model(self.bare, names), bare=(), activations=names)
