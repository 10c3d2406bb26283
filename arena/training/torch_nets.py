"""Dense networks in torch, and their artifacts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import nn

from arena.core.errors import ArenaError
from arena.envs.base import Environment
from arena.policy.artifact import Artifact
from arena.policy.encoding import Encoding
from arena.policy.layers import dense_model
from arena.policy.q_policy import network_artifact
from arena.policy.selection import ActionSelection
from arena.training.settings import Settings


def device_of(settings: Settings) -> torch.device:
    """The device to train on, once it has been seen to work."""
    name = str(settings.device)
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ArenaError(
            f"torch cannot use the device {name!r} here. Use `--device cpu`."
        ) from error
    return device


def dense(inputs: int, outputs: int, settings: Settings) -> nn.Sequential:
    """A new network with the settings' hidden layers, each followed by ReLU and any dropout."""
    network = nn.Sequential()
    sizes = [inputs, *(settings.layers or ())]
    for size_in, size_out in pairwise(sizes):
        network.append(nn.Linear(size_in, size_out))
        network.append(nn.ReLU())
        if settings.dropout:
            network.append(nn.Dropout(settings.dropout))
    return network.append(nn.Linear(sizes[-1], outputs)).to(device_of(settings))


def to_artifact(
    network: nn.Sequential, env: Environment, encoding: Encoding, seats: Sequence[int]
) -> Artifact:
    """The artifact of a `dense` network that is fed by `encoding` and plays in `seats`."""
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise ArenaError(
            "Training diverged: the network's weights are no longer finite. Lower --learning-rate."
        )
    linear = [layer for layer in network if isinstance(layer, nn.Linear)]
    weights = [(layer.weight.numpy(force=True), layer.bias.numpy(force=True)) for layer in linear]
    activations = ["relu"] * (len(linear) - 1) + ["linear"]
    model = dense_model(weights, activations)
    return network_artifact(env, model, encoding, ActionSelection(ties="first"), seats)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch and keep it to one thread, so that results repeat. Then restore its settings."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
