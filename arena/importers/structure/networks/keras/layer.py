"""One use of a Keras layer, which keeps count of the settings that have been read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import LoaderNeededError
from arena.importers.structure.networks.keras.weights import Place, Weights
from arena.policy.graphs import Graph

# Settings that only training or display reads, or that the weights' shapes repeat.
_IGNORED = {
    *("name", "trainable", "seed", "rate", "noise_shape", "stddev", "l1", "l2"),
    *("momentum", "synchronized", "fused", "renorm_clipping", "renorm_momentum"),
    *("batch_input_shape", "batch_shape", "input_dtype", "input_length", "optional"),
    *("units", "filters", "kernel_size", "depth_multiplier", "input_dim", "output_dim"),
}
_IGNORED_ENDINGS = ("_initializer", "_regularizer", "_constraint")
# Settings that no builder reads, with the value at which they do nothing. Null always does nothing.
_DEFAULTS = {
    "sparse": False,
    "ragged": False,
    "renorm": False,
    "rms_scaling": False,
    "mask_zero": False,
    "invert": False,
    "autocast": True,
    "groups": 1,
}
_FULL_PRECISION = (None, "float32", "float64")


class Tensor(NamedTuple):
    """A value in the graph: its `name`, and its `shape` without the batch axis."""

    name: str
    shape: tuple[int, ...]


@dataclass
class Conversion:
    """What all the layers of one file share.

    Attributes:
        graph: The graph being built.
        weights: The file's weights.
        keras_3: Whether Keras 3 wrote the file.
        backend: The library that Keras ran on, if the file says.
        channels: "first" or "last", once a convolution has shown where the input's planes are.
    """

    graph: Graph
    weights: Weights
    keras_3: bool
    backend: str | None
    channels: str | None = None


@dataclass
class Layer:
    """A layer of the class `kind`, with its saved `config`, at `places` in the model."""

    conversion: Conversion
    kind: str
    config: Mapping[str, Any]
    places: Sequence[Place]
    _read: set[str] = field(default_factory=set)
    _weights_taken: int = 0

    def setting(self, key: str, default: Any = None) -> Any:
        """The value of `key` in the config, or `default` if it is missing or null."""
        self._read.add(key)
        value = plain(self.config.get(key))
        return default if value is None else value

    def choice(self, key: str, *allowed: Any) -> Any:
        """The value of `key`, which must be one of `allowed`. The first is the default."""
        value = self.setting(key, allowed[0])
        if value not in allowed:
            raise self.refusal(f"{key}={value}")
        return value

    def weight(self, name: str) -> Array:
        """The layer's next weight. They must be asked for in Keras's order."""
        array = self.conversion.weights.take(self.places, name, self._weights_taken)
        self._weights_taken += 1
        return array

    def op(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        """Add an ONNX operator to the graph, and return the name of its output."""
        return self.conversion.graph.op(operator, *inputs, **attributes)

    def apply(self, operator: str, x: Tensor, *operands: Any, **attributes: Any) -> Tensor:
        """Apply an operator that keeps the shape of `x`. `operands` are tensors or numbers."""
        others = [
            operand.name if isinstance(operand, Tensor) else np.asarray(operand, np.float32)
            for operand in operands
        ]
        return Tensor(self.op(operator, x.name, *others, **attributes), x.shape)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        """`x` with another `shape`, in which one size may be -1."""
        sizes = np.broadcast_to(0, x.shape).reshape(shape).shape
        return Tensor(self.op("Reshape", x.name, np.array([-1, *sizes], np.int64)), sizes)

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        """`x` with its `axes` in that order. The batch is axis 0, and is left out."""
        shape = tuple(x.shape[axis - 1] for axis in axes)
        return Tensor(self.op("Transpose", x.name, perm=[0, *axes]), shape)

    def axes(self, x: Tensor, default: Any = -1) -> list[int]:
        """The axes of `x` that the setting "axis" names, in order. The batch is axis 0."""
        named = np.atleast_1d(self.setting("axis", default))
        axes = sorted(int(axis) % (len(x.shape) + 1) for axis in named)
        if 0 in axes:
            raise self.refusal("an axis that runs across the batch")
        return axes

    def check_all_read(self) -> None:
        """Refuse the layer if a setting that could change its output has not been read."""
        for key, value in self.config.items():
            if key in self._read or key in _IGNORED or key.endswith(_IGNORED_ENDINGS):
                continue
            if value is not None and value != _DEFAULTS.get(key):
                raise self.refusal(f"{key}={value}")

    def refusal(self, cause: str) -> LoaderNeededError:
        """The error for a layer that has `cause`, such as "padding=causal"."""
        return LoaderNeededError(
            f"its {self.kind} layer {self.places[-1].name} has {cause}, which arena does not read."
        )

    def check_dtype(self) -> None:
        """Refuse a layer that is quantised or computes in half precision."""
        if self.kind == "InputLayer":  # its dtype is the input's, and no policy
            return
        policy = self.setting("dtype")
        if isinstance(policy, dict):
            config = policy["config"]
            policy = config.get("mode") or config.get("name") or policy["class_name"]
        if policy not in _FULL_PRECISION:
            raise self.refusal(f"the dtype policy {policy}")


def plain(value: Any) -> Any:
    """`value` with the tuples and arrays that Keras wraps in its JSON as lists."""
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, dict) and value.get("class_name") in ("__tuple__", "__numpy__"):
        return plain(value["items"] if "items" in value else value["config"]["value"])
    return value
