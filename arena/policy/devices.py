"""Running a stack of layers in torch, which is how it reaches a GPU."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from arena.core.arrays import Array
from arena.core.errors import ArenaError, require
from arena.policy.network import same_padding


def device_named(name: str) -> torch.device:
    """The torch device called `name`, once it has been seen to work."""
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ArenaError(
            f"torch cannot use the device {name!r} here. Use `--device cpu`."
        ) from error
    return device


def on_device(
    layers: Sequence[Mapping[str, Any]], arrays: Mapping[str, Array], name: str
) -> Callable[[Array], Array]:
    """What `forward` does with `layers` and `arrays`, as a function that runs on device `name`."""
    require(
        all(layer["op"] != "onnx" for layer in layers),
        "ONNX models run on the processor. Leave out --device.",
    )
    device = device_named(name)
    weights = {
        key: torch.from_numpy(np.array(array, np.float32)).to(device)
        for key, array in arrays.items()
    }

    def run(inputs: Array) -> Array:
        signal = torch.from_numpy(inputs).to(device)
        for index, layer in enumerate(layers):
            weight = weights.get(f"{index}.weight")
            bias = weights.get(f"{index}.bias")
            signal = _apply(layer, weight, bias, signal)
        return signal.flatten(1).numpy(force=True)

    return run


def _apply(layer: Mapping[str, Any], weight: Any, bias: Any, signal: Any) -> Any:
    match layer["op"]:
        case "dense":
            return signal @ weight + bias
        case "scale":
            return signal * weight + bias
        case "conv":
            rows, columns = same_padding(signal.shape[1:3], weight.shape[:2], layer["strides"])
            padding = (*columns, *rows) if layer["padding"] == "same" else (0, 0)
            images = functional.pad(signal.permute(0, 3, 1, 2), padding)  # channels first
            kernel = weight.permute(3, 2, 0, 1)
            convolved = functional.conv2d(images, kernel, bias, layer["strides"])
            return convolved.permute(0, 2, 3, 1)
        case "reshape":
            return signal.reshape(len(signal), *layer["shape"])
        case "leaky":
            return functional.leaky_relu(signal, layer["slope"])
        case "softmax":
            return signal.softmax(-1)
        case "log":
            return signal.log()
        case name:
            return getattr(functional, name)(signal)
