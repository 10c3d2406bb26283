"""Dense networks in torch, and their artifacts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import nn

from arena.core.errors import ArenaError
from arena.envs.base import Environment
from arena.policy.artifact import Artifact
from arena.policy.devices import device_named
from arena.policy.network import Encoding, dense_stack
from arena.policy.q_policy import network_artifact
from arena.policy.selection import ActionSelection
from arena.training.settings import Settings


def device_of(settings: Settings) -> torch.device:
    return device_named(str(settings.device))


def dense(inputs: int, outputs: int, settings: Settings) -> nn.Sequential:
    network, sizes = nn.Sequential(), [inputs, *(settings.layers or ())]
    for shape in pairwise(sizes):
        network.extend(
            [
                nn.Linear(*shape),
                nn.ReLU(),
                *([nn.Dropout(settings.dropout)] if settings.dropout else []),
            ]
        )
    return network.append(nn.Linear(sizes[-1], outputs)).to(device_of(settings))


def to_artifact(
    network: nn.Sequential, env: Environment, encoding: Encoding, seats: Sequence[int]
) -> Artifact:
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise ArenaError(
            "Training diverged: the network's weights are no longer finite. Lower --learning-rate."
        )
    linear = [layer for layer in network if isinstance(layer, nn.Linear)]
    weights = [
        (layer.weight.numpy(force=True).copy(), layer.bias.numpy(force=True).copy())
        for layer in linear
    ]
    layers, arrays = dense_stack(weights, ["relu"] * (len(linear) - 1) + ["linear"])
    return network_artifact(env, layers, arrays, encoding, ActionSelection(ties="first"), seats)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch and keep it to one thread, so that results repeat. The caller's settings come back afterwards."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
