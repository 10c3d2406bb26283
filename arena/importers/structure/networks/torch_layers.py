"""torch's own layers as ONNX operators, with every setting that they have in evaluation mode."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import LoaderNeededError
from arena.importers.structure.networks import torch_activations
from arena.policy.graphs import Graph

_PADDING_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


class _UnsupportedError(Exception):
    """A layer cannot be read. The argument says why, as in "has no running statistics"."""


def class_name(module: Any) -> str | None:
    """The name of a pickled module's class, such as Linear, or None if it is not torch.nn's."""
    path: str = getattr(module, "class_path", "")
    return path.rpartition(".")[2] if path.startswith("torch.nn.modules.") else None


class LayerGraph:
    """A graph that grows by one pickled layer at a time.

    Args:
        shape: The shape of one input.
        batched: Whether the layers are known to take a batch, so that their axis 0 is its axis.
    """

    def __init__(self, shape: Sequence[int], batched: bool) -> None:
        self._graph = Graph(shape)
        self._tensor = self._graph.input
        self._shape = tuple(shape)  # of one row of the tensor
        self._batched = batched

    def add(self, name: str, layer: Any) -> None:
        """Adds `layer`, or refuses it under its `name`."""
        try:
            self._add(layer)
        except _UnsupportedError as error:
            kind = layer.class_path.rpartition(".")[2]
            raise LoaderNeededError(f"its layer {name} ({kind}) {error}.") from None

    def model(self) -> bytes:
        """The finished network."""
        return self._graph.model(policy=self._tensor)

    def _add(self, layer: Any) -> None:
        match class_name(layer):
            case "Linear":
                self._linear(layer)
            case "Conv1d" | "Conv2d":
                self._convolution(layer)
            case "MaxPool1d" | "MaxPool2d":
                self._max_pool(layer)
            case "AvgPool1d" | "AvgPool2d":
                self._average_pool(layer)
            case "AdaptiveAvgPool1d" | "AdaptiveAvgPool2d":
                self._adaptive_pool("AveragePool", layer)
            case "AdaptiveMaxPool1d" | "AdaptiveMaxPool2d":
                self._adaptive_pool("MaxPool", layer)
            case "BatchNorm1d" | "BatchNorm2d":
                self._batch_norm(layer)
            case "LayerNorm":
                self._layer_norm(layer)
            case "GroupNorm":
                self._group_norm(layer)
            case "Flatten":
                self._flatten(layer)
            case "Unflatten":
                self._unflatten(layer)
            case "Softmax" | "LogSoftmax" as operator:
                self._apply(operator, axis=self._axis(layer["dim"]))
            case "PReLU":
                self._apply("PRelu", self._per_channel(_tensor(layer, "weight")))
            case _:
                self._activation(layer)

    def _activation(self, layer: Any) -> None:
        activated = torch_activations.add(self._graph, self._tensor, class_name(layer), layer)
        if activated is None:
            raise _UnsupportedError("is of a kind that arena cannot run without its code")
        self._tensor = activated

    def _linear(self, layer: Any) -> None:
        weight = _tensor(layer, "weight")
        self._check_fit(self._shape[-1] == weight.shape[1])
        self._apply("MatMul", weight.T)
        if layer["_parameters"].get("bias") is not None:
            self._apply("Add", _tensor(layer, "bias"))
        self._shape = (*self._shape[:-1], len(weight))

    def _convolution(self, layer: Any) -> None:
        weight = _tensor(layer, "weight")
        self._check_spatial(layer)
        self._check_fit(self._shape[0] == weight.shape[1] * layer["groups"])
        dilations = self._per_axis(layer["dilation"])
        strides = self._per_axis(layer["stride"])
        spans = (np.array(weight.shape[2:]) - 1) * dilations + 1
        if layer["padding"] == "same":
            before = (spans - 1) // 2
            after = spans - 1 - before
        else:
            before = self._per_axis(0 if layer["padding"] == "valid" else layer["padding"])
            after = before
        sizes = (self._shape[1:] + before + after - spans) // strides + 1
        pads = [*before.tolist(), *after.tolist()]
        mode = layer.get("padding_mode", "zeros")
        if mode != "zeros":
            axes = list(range(2, weight.ndim))
            self._apply("Pad", pads, None, axes, mode=_PADDING_MODES[mode])
            pads = [0] * len(pads)
        self._apply(
            "Conv",
            weight,
            layer["_parameters"].get("bias"),
            pads=pads,
            strides=strides.tolist(),
            dilations=dilations.tolist(),
            group=layer["groups"],
        )
        self._resize(len(weight), sizes)

    def _max_pool(self, layer: Any) -> None:
        self._check_spatial(layer)
        if (self._per_axis(layer["dilation"]) != 1).any():
            raise _UnsupportedError("is dilated")
        self._pool("MaxPool", layer)

    def _average_pool(self, layer: Any) -> None:
        self._check_spatial(layer)
        if layer.get("divisor_override") or layer["ceil_mode"]:
            raise _UnsupportedError("has divisor_override or ceil_mode")
        self._pool("AveragePool", layer, count_include_pad=int(layer["count_include_pad"]))

    def _pool(self, operator: str, layer: Any, **attributes: int) -> None:
        kernel = self._per_axis(layer["kernel_size"])
        strides = self._per_axis(layer["stride"])
        before = self._per_axis(layer["padding"])
        after = before
        room = self._shape[1:] + before + after - kernel
        sizes = room // strides + 1
        if layer["ceil_mode"]:  # a last window may hang over the edge, if it starts before it
            starts_inside = sizes * strides < self._shape[1:] + before
            has_another = (room % strides > 0) & starts_inside
            after = np.where(has_another, before + sizes * strides - room, before)
            sizes = sizes + has_another
        self._apply(
            operator,
            kernel_shape=kernel.tolist(),
            strides=strides.tolist(),
            pads=[*before.tolist(), *after.tolist()],
            **attributes,
        )
        self._resize(self._shape[0], sizes)

    def _adaptive_pool(self, operator: str, layer: Any) -> None:
        self._check_spatial(layer)
        wanted = self._per_axis(layer["output_size"])
        sizes = np.array([size or old for size, old in zip(wanted, self._shape[1:], strict=True)])
        kernel, remainders = np.divmod(self._shape[1:], sizes)
        if remainders.any():
            raise _UnsupportedError("has windows of unequal sizes")
        self._apply(operator, kernel_shape=kernel.tolist(), strides=kernel.tolist())
        self._resize(self._shape[0], sizes)

    def _batch_norm(self, layer: Any) -> None:
        if layer["_buffers"].get("running_mean") is None:
            raise _UnsupportedError("has no running statistics, so it depends on its batch")
        variance = _tensor(layer, "running_var")
        self._apply("Sub", self._per_channel(_tensor(layer, "running_mean")))
        self._apply("Div", self._per_channel(np.sqrt(variance + layer["eps"])))
        self._scale_and_shift(layer, per_channel=True)

    def _layer_norm(self, layer: Any) -> None:
        normalised = tuple(sizes_of(layer["normalized_shape"]))
        self._check_fit(self._shape[-len(normalised) :] == normalised)
        self._standardise(len(normalised), layer["eps"])
        self._scale_and_shift(layer, per_channel=False)

    def _group_norm(self, layer: Any) -> None:
        shape = self._shape
        self._check_fit(shape[0] == layer["num_channels"])
        self._reshape([layer["num_groups"], math.prod(shape) // layer["num_groups"]])
        self._standardise(1, layer["eps"])
        self._reshape(shape)
        self._scale_and_shift(layer, per_channel=True)

    def _standardise(self, last_axes: int, epsilon: float) -> None:
        op = self._graph.op
        axes = list(range(-last_axes, 0))
        self._apply("Sub", op("ReduceMean", self._tensor, axes))
        variance = op("ReduceMean", op("Mul", self._tensor, self._tensor), axes)
        self._apply("Div", op("Sqrt", op("Add", variance, float(epsilon))))

    def _scale_and_shift(self, layer: Any, per_channel: bool) -> None:
        for name, operator in (("weight", "Mul"), ("bias", "Add")):
            if layer["_parameters"].get(name) is not None:
                values = _tensor(layer, name)
                self._apply(operator, self._per_channel(values) if per_channel else values)

    def _flatten(self, layer: Any) -> None:
        takes_one_input = layer["start_dim"] == 0 and layer["end_dim"] == -1
        start = 1 if takes_one_input else self._axis(layer["start_dim"])
        end = self._axis(layer["end_dim"])
        merged = math.prod(self._shape[start - 1 : end])
        self._reshape([*self._shape[: start - 1], merged, *self._shape[end:]])

    def _unflatten(self, layer: Any) -> None:
        axis = self._axis(layer["dim"])
        sizes = sizes_of(layer["unflattened_size"])
        total = self._shape[axis - 1]
        known = math.prod(size for size in sizes if size > 0)
        sizes = [size if size > 0 else total // known for size in sizes]
        self._check_fit(math.prod(sizes) == total)
        self._reshape([*self._shape[: axis - 1], *sizes, *self._shape[axis:]])

    def _axis(self, dim: int | None) -> int:
        """The axis of the graph's tensor, which has a batch, that a layer's `dim` means."""
        rank = len(self._shape)
        if dim is not None and -rank <= dim < 0:
            return rank + 1 + dim
        if dim is not None and self._batched and 1 <= dim <= rank:
            return dim
        if rank == 1 and (dim in (None, 1) or (dim == 0 and not self._batched)):
            return 1
        raise _UnsupportedError(f"has dim={dim}, which may be the axis of the batch")

    def _apply(self, operator: str, *inputs: Any, **attributes: Any) -> None:
        self._tensor = self._graph.op(operator, self._tensor, *inputs, **attributes)

    def _reshape(self, shape: Sequence[int]) -> None:
        self._apply("Reshape", [-1, *shape])
        self._shape = tuple(shape)

    def _resize(self, channels: int, sizes: Array) -> None:
        self._check_fit(sizes.min() > 0)
        self._shape = (channels, *sizes.tolist())

    def _per_axis(self, setting: Any) -> Array:
        """A setting that is one number or one for each axis of a plane, as the latter."""
        return np.broadcast_to(setting, len(self._shape) - 1)

    def _per_channel(self, values: Array) -> Array:
        self._check_fit(len(values) in (1, self._shape[0]))
        return values.reshape(-1, *[1] * (len(self._shape) - 1))

    def _check_spatial(self, layer: Any) -> None:
        plane_axes = 2 if layer.class_path.endswith("2d") else 1
        self._check_fit(len(self._shape) == 1 + plane_axes)

    def _check_fit(self, fits: bool) -> None:
        if not fits:
            shape = "x".join(map(str, self._shape))
            raise _UnsupportedError(f"does not fit the {shape} values that reach it")


def _tensor(layer: Any, name: str) -> Array:
    tensor = {**layer["_parameters"], **layer["_buffers"]}.get(name)
    if not isinstance(tensor, np.ndarray) or tensor.dtype.kind != "f":
        raise _UnsupportedError(f"has no plain tensor for its {name}")
    return np.asarray(tensor, np.promote_types(tensor.dtype, np.float32))


def sizes_of(shape: Any) -> list[int]:
    """A pickled tuple or `torch.Size`."""
    return list(shape.arguments[0] if hasattr(shape, "arguments") else shape)
