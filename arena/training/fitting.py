"""A dense network fitted to the values that a few games teach."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch

from arena.core.errors import ArenaError
from arena.core.progress import Progress
from arena.envs.base import Environment
from arena.envs.board import BoardGame
from arena.policy.artifact import Artifact
from arena.policy.network import Encoding, dense_stack
from arena.policy.rule import Rule
from arena.policy.valued import network_artifact
from arena.training.settings import Settings
from arena.training.tabular import learn

OWN_OTHER = Encoding([[[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]], [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0]]])
_STEPS, _BATCH = 2500, 256


def train_network(env: Environment, settings: Settings, progress: Progress) -> Artifact:
    if not isinstance(env, BoardGame):
        raise ArenaError(f"Fitting needs a board game, and {env.spec} is not one.")
    tables, values = learn(env, settings)
    rows, actions = np.nonzero(~np.isnan(values))
    boards, firsts = np.unique(env.place(tables.states[rows], actions), return_index=True)
    inputs = torch.from_numpy(OWN_OTHER.encode(env.observe(boards), tables.movers[rows[firsts]]))
    targets = torch.from_numpy(values[rows, actions][firsts, None]).float()
    with _seeded(settings.seed):
        network = _dense([inputs.shape[1], 128, 128, 1])
        optimiser = torch.optim.Adam(network.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=_STEPS)
        for step in range(_STEPS):
            batch = torch.randint(len(inputs), (_BATCH,))
            loss = (network(inputs[batch]) - targets[batch]).square().mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            progress("Fitting", step + 1, _STEPS)
    linear = [layer for layer in network if isinstance(layer, torch.nn.Linear)]
    weights = [(layer.weight.detach().numpy(), layer.bias.detach().numpy()) for layer in linear]
    layers, arrays = dense_stack(weights, ["relu"] * (len(linear) - 1) + ["linear"])
    return network_artifact(env, layers, arrays, OWN_OTHER, Rule(ties="first"), range(env.seats))


def _dense(sizes: Sequence[int]) -> torch.nn.Sequential:
    layers = [part for shape in pairwise(sizes) for part in (torch.nn.Linear(*shape), torch.nn.ReLU())]
    return torch.nn.Sequential(*layers[:-1])


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed torch and keep it to one thread, so that results repeat. The caller's settings come back afterwards."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
