"""Models as their libraries save them: settings and arrays, not yet interpreted."""

from dataclasses import dataclass
from typing import Any

from arena.core.arrays import Array


@dataclass(frozen=True)
class Hdf5File:
    """An HDF5 file's arrays by path, and what Keras adds to them.

    `model_config` is a whole model's JSON. `layer_names` orders the layers in a file of weights.
    `backend` is the library that Keras ran on.
    """

    datasets: dict[str, Array]
    model_config: str | bytes | None
    layer_names: list[str]
    backend: str | None = None


@dataclass(frozen=True)
class KerasArchive:
    """A .keras file: its config.json, and the arrays of its weights file by path."""

    config: dict[str, Any]
    datasets: dict[str, Array]


@dataclass(frozen=True)
class StableBaselinesArchive:
    """A Stable-Baselines3 zip: its JSON `data`, and the policy's state_dict."""

    data: dict[str, Any]
    state_dict: dict[str, Array]


@dataclass(frozen=True)
class OnnxModel:
    """A serialised ONNX model."""

    data: bytes
