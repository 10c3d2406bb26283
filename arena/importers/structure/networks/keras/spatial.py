"""Keras's convolutions, pooling and padding, along any number of axes.

ONNX wants the channels first. Its runtime cancels the transposes between one layer and the next.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from arena.core.arrays import Array
from arena.importers.structure.networks.keras.activations import Builder, activation
from arena.importers.structure.networks.keras.layer import Layer, Tensor


def has_channels_last(layer: Layer) -> bool:
    """Whether the channels are the last axis of the layer's input, and not the first."""
    return bool(layer.choice("data_format", "channels_last", "channels_first") == "channels_last")


def channels_to_end(layer: Layer, x: Tensor) -> Tensor:
    """`x` with its first axis moved to the end."""
    return layer.transpose(x, [*range(2, len(x.shape) + 1), 1])


def _in_either_format(build: Builder, layer: Layer, x: Tensor) -> Tensor:
    """Run `build`, which takes and gives channels first, in the layer's own format."""
    if not has_channels_last(layer):
        return build(layer, x)
    rank = len(x.shape)
    y = build(layer, layer.transpose(x, [rank, *range(1, rank)]))
    return channels_to_end(layer, y)


def _window(
    layer: Layer, x: Tensor, spans: Sequence[int], strides: Sequence[int]
) -> tuple[list[int], list[int]]:
    """ONNX's pads, and the output's sizes, for a window that covers `spans` cells of `x`."""
    same = layer.choice("padding", "valid", "same") == "same"
    before = []
    after = []
    sizes = []
    for size, span, stride in zip(x.shape[1:], spans, strides, strict=True):
        padding = 0
        if same:
            steps = math.ceil(size / stride) - 1
            padding = max(steps * stride + span - size, 0)
        before.append(padding // 2)
        after.append(padding - padding // 2)
        sizes.append((size + padding - span) // stride + 1)
    return before + after, sizes


def _onnx_kernel(kernel: Array) -> Array:
    """Keras's [*window, inputs, outputs] as [outputs, inputs, *window]."""
    return np.ascontiguousarray(np.moveaxis(kernel, [-1, -2], [0, 1]))


def _convolve(layer: Layer, x: Tensor, kernel: Array, groups: int) -> Tensor:
    window = kernel.shape[:-2]
    strides = layer.setting("strides", [1] * len(window))
    dilations = layer.setting("dilation_rate", [1] * len(window))
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(window, dilations, strict=True)]
    pads, sizes = _window(layer, x, spans, strides)
    attributes = {"strides": strides, "dilations": dilations, "pads": pads, "group": groups}
    name = layer.op("Conv", x.name, _onnx_kernel(kernel), **attributes)
    return Tensor(name, (kernel.shape[-1], *sizes))


def _ordinary(layer: Layer, x: Tensor) -> Tensor:
    return _convolve(layer, x, layer.weight("kernel"), layer.setting("groups", 1))


def _depthwise(layer: Layer, x: Tensor) -> Tensor:
    kernel = layer.weight("depthwise_kernel")
    return _convolve(layer, x, kernel.reshape(*kernel.shape[:-2], 1, -1), groups=x.shape[0])


def _separable(layer: Layer, x: Tensor) -> Tensor:
    y = _depthwise(layer, x)
    kernel = _onnx_kernel(layer.weight("pointwise_kernel"))
    return Tensor(layer.op("Conv", y.name, kernel), (len(kernel), *y.shape[1:]))


def _with_bias(convolve: Builder, layer: Layer, x: Tensor) -> Tensor:
    y = convolve(layer, x)
    if not layer.setting("use_bias", True):
        return y
    along_channels = [-1] + [1] * (len(y.shape) - 1)
    return layer.apply("Add", y, layer.weight("bias").reshape(along_channels))


def _convolution(convolve: Builder, layer: Layer, x: Tensor) -> Tensor:
    conversion = layer.conversion
    if conversion.backend == "theano":
        raise layer.refusal("Theano's flipped kernels")
    if x.name == conversion.graph.input:
        conversion.channels = "last" if has_channels_last(layer) else "first"
    y = _in_either_format(partial(_with_bias, convolve), layer, x)
    return activation(layer, y)


def _pool(operator: str, layer: Layer, x: Tensor) -> Tensor:
    window = layer.setting("pool_size")
    strides = layer.setting("strides", window)
    pads, sizes = _window(layer, x, window, strides)
    name = layer.op(operator, x.name, kernel_shape=window, strides=strides, pads=pads)
    return Tensor(name, (x.shape[0], *sizes))


def _global_pool(operator: str, layer: Layer, x: Tensor) -> Tensor:
    def pool(layer: Layer, x: Tensor) -> Tensor:
        ones = [1] * (len(x.shape) - 1)
        return Tensor(layer.op(operator, x.name), (x.shape[0], *ones))

    y = _in_either_format(pool, layer, x)
    return y if layer.setting("keepdims", False) else layer.reshape(y, [-1])


def _margins(layer: Layer, key: str) -> Array:
    """The cells [axes, 2] before and after each axis that the setting `key` gives."""
    return np.array(layer.setting(key), np.int64).reshape(-1, 2)


def _zero_padding(layer: Layer, x: Tensor) -> Tensor:
    before, after = _margins(layer, "padding").T
    pads = np.array([0, 0, *before, 0, 0, *after], np.int64)
    sizes = before + x.shape[1:] + after
    return Tensor(layer.op("Pad", x.name, pads), (x.shape[0], *sizes.tolist()))


def _cropping(layer: Layer, x: Tensor) -> Tensor:
    starts, from_ends = _margins(layer, "cropping").T
    ends = np.array(x.shape[1:], np.int64) - from_ends
    axes = np.arange(2, len(x.shape) + 1, dtype=np.int64)
    name = layer.op("Slice", x.name, starts, ends, axes)
    return Tensor(name, (x.shape[0], *(ends - starts).tolist()))


_BUILDERS: dict[str, Builder] = {
    "Conv": partial(_convolution, _ordinary),
    "DepthwiseConv": partial(_convolution, _depthwise),
    "SeparableConv": partial(_convolution, _separable),
    "MaxPooling": partial(_in_either_format, partial(_pool, "MaxPool")),
    "AveragePooling": partial(_in_either_format, partial(_pool, "AveragePool")),
    "GlobalMaxPooling": partial(_global_pool, "GlobalMaxPool"),
    "GlobalAveragePooling": partial(_global_pool, "GlobalAveragePool"),
    "ZeroPadding": partial(_in_either_format, _zero_padding),
    "Cropping": partial(_in_either_format, _cropping),
}
SPATIAL_LAYERS = {
    f"{kind}{rank}D": build for kind, build in _BUILDERS.items() for rank in (1, 2, 3)
}
