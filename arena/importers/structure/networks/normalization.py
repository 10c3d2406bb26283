"""Stable-Baselines3's VecNormalize statistics, as a piece of graph before a network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import LoaderNeededError, PolicyFileError
from arena.importers.companions import Companions
from arena.importers.formats.containers import unpack
from arena.importers.request import NO_STATISTICS, Upload
from arena.policy.graphs import Graph, prefixed

_CLASS_PATH = "stable_baselines3.common.vec_env.vec_normalize.VecNormalize"


@dataclass(frozen=True)
class Statistics:
    """What a VecNormalize does to an observation.

    Attributes:
        name: The name of its file.
        mean: What it subtracts. None if it normalises only rewards.
        deviation: What it then divides by.
        clip: The largest magnitude that it lets through.
    """

    name: str
    mean: Array | None = None
    deviation: Array | None = None
    clip: float = math.inf

    def fits(self, shape: Sequence[int]) -> bool:
        """Whether it can be that of a model whose input has `shape`."""
        return self.mean is None or self.mean.size == math.prod(shape)

    def explains(self, original: Array, seen: Array) -> bool:
        """Whether `seen` is nearer to `original` as these normalise it than to that itself."""
        if self.mean is None or self.deviation is None:
            return True
        normalised = ((original - self.mean) / self.deviation).clip(-self.clip, self.clip)
        return bool(np.abs(normalised - seen).sum() <= np.abs(original - seen).sum())


def read_statistics(file: Upload) -> Statistics:
    """The statistics in a `file` that `VecNormalize.save` wrote."""
    if file == NO_STATISTICS:
        return Statistics(file.name)
    not_statistics = PolicyFileError(
        f"{file.name} does not hold VecNormalize statistics, or is damaged. "
        "Give --normalize the file that VecNormalize.save() wrote."
    )
    try:
        _, saved = unpack(file.data)
        if not saved.class_path.endswith("VecNormalize"):
            raise not_statistics
        return _statistics_of(saved, file.name)
    except LoaderNeededError:
        raise
    except (PolicyFileError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise not_statistics from error


def _statistics_of(saved: Any, name: str) -> Statistics:
    if saved.class_path != _CLASS_PATH:
        raise LoaderNeededError(f"{name} holds a class of its own, not VecNormalize itself.")
    if not saved["norm_obs"]:
        return Statistics(name)
    moments = saved["obs_rms"]
    if not hasattr(moments, "class_path"):  # a plain dict has moments for each of its keys
        raise LoaderNeededError(f"the statistics in {name} are for observations that are a dict.")
    mean = np.array(moments["mean"], np.float64)
    variance = np.array(moments["var"], np.float64) + float(saved["epsilon"])
    if mean.shape != variance.shape or not (np.isfinite(mean + variance) & (variance > 0)).all():
        raise ValueError("the moments are not usable")
    return Statistics(name, mean, np.sqrt(variance), float(saved["clip_obs"]))


def given_statistics(companions: Companions) -> Statistics | None:
    """The statistics that --normalize names, if it is given. The caller must apply them."""
    if companions.normalize is None:
        return None
    companions.used_normalize = True
    return read_statistics(companions.normalize)


def found_statistics(companions: Companions, shape: Sequence[int]) -> list[Statistics]:
    """The statistics that came with a model whose input has `shape`, and that could be its own."""
    found = []
    for statistics in map(read_statistics, companions.statistics_files()):
        if statistics.fits(shape):
            found.append(statistics)
        else:
            companions.remarks.append(
                f"{statistics.name} is left out: it is for observations of another size."
            )
    return found


def normalized(model: bytes, shape: Sequence[int], statistics: Statistics) -> bytes:
    """The network `model`, whose input has `shape`, taking observations as they come."""
    mean = statistics.mean
    deviation = statistics.deviation
    if mean is None or deviation is None:
        return model
    if not statistics.fits(shape):
        raise PolicyFileError(
            f"it takes {math.prod(shape)} inputs, but {statistics.name} has statistics for "
            f"{mean.size}. Give --normalize those of this model. "
            "If it was trained on stacked frames, arena cannot play it as a network."
        )

    def build(graph: Graph) -> str:
        centred = graph.op("Sub", graph.input, mean.ravel())
        scaled = graph.op("Div", centred, deviation.ravel())
        return graph.op("Clip", scaled, -statistics.clip, statistics.clip)

    return prefixed(model, build)
