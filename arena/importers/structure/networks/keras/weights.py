"""Where Keras's two formats keep each layer's weights, and which of them have been read."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import LoaderNeededError

# What training leaves beside a model. An optimiser's state is never loaded.
_TRAINING_STATE = re.compile(r"(^|/)(_?metrics|_?compile_metrics|_?loss_tracker)/.*vars/")


class Place(NamedTuple):
    """A layer in its model: its `name`, and the `folder` that its class and position give it."""

    name: str
    folder: str


def snake_case(class_name: str) -> str:
    """Keras's default name for a layer of that class, such as p_re_lu for PReLU."""
    words = re.sub(r"(.)([A-Z][a-z]+)", r"\1_\2", class_name)
    return re.sub(r"([a-z])([A-Z])", r"\1_\2", words).lower()


def weight_name(path: str) -> str:
    """The name of the weight at `path` in an .h5 file, such as kernel for dense/kernel_1:0."""
    return re.sub(r"(_\d+)?(:\d+)?$", "", path.rpartition("/")[2])


class Weights(ABC):
    """A file's arrays by path."""

    def __init__(self, datasets: Mapping[str, Array]) -> None:
        self._datasets = datasets
        self._unused = set(datasets)

    def take(self, places: Sequence[Place], name: str, position: int) -> Array:
        """One weight, as float32.

        Args:
            places: The nested models that hold the layer, outermost first, and then the layer.
            name: The weight's name. Keras 3 calls a depthwise layer's kernel just "kernel".
            position: Its position among the layer's weights.
        """
        paths = self._paths(places, name, position)
        if len(paths) != 1:
            raise LoaderNeededError(
                f"it does not hold exactly one {name} for its layer {places[-1].name}."
            )
        self._unused.discard(paths[0])
        return np.asarray(self._datasets[paths[0]], np.float32)

    def check_all_used(self) -> None:
        """Refuse a file with a weight that no layer has taken."""
        unused = [path for path in self._unused if not _TRAINING_STATE.search(path)]
        if unused:
            raise LoaderNeededError(f"it has a weight, {min(unused)}, whose use arena cannot tell.")

    @abstractmethod
    def _paths(self, places: Sequence[Place], name: str, position: int) -> list[str]:
        """The paths that may be the weight that `take` is asked for."""


class NamedWeights(Weights):
    """The weights in an .h5 file, at model_weights/OUTERMOST_LAYER/.../LAYER/WEIGHT."""

    def _paths(self, places: Sequence[Place], name: str, position: int) -> list[str]:
        folder = f"model_weights/{places[0].name}/"
        paths = [path for path in self._datasets if path.startswith(folder)]
        if len(places) > 1:
            scope = f"/{places[-1].name}"
            paths = [path for path in paths if path.rpartition("/")[0].endswith(scope)]
        names = {name, name.removeprefix("depthwise_")}
        return [path for path in paths if weight_name(path) in names]


class NumberedWeights(Weights):
    """The weights in a .keras file, at layers/FOLDER/vars/POSITION.

    A nested model's folder has a layers/ of its own.
    """

    def __init__(self, datasets: Mapping[str, Array]) -> None:
        super().__init__({modern_path(path): array for path, array in datasets.items()})

    def _paths(self, places: Sequence[Place], name: str, position: int) -> list[str]:
        folders = "".join(f"layers/{place.folder}/" for place in places)
        path = f"{folders}vars/{position}"
        return [path] if path in self._datasets else []


def modern_path(path: str) -> str:
    """`path` as Keras 3 writes it. Keras 2.13 has another word for layers, and Windows's slash."""
    return path.replace("\\", "/").replace("_layer_checkpoint_dependencies/", "layers/")
