"""Running a live torch module in every position, or exporting it. The module is left as it was."""

import copy
import io
import sys
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from arena.core.arrays import Floats, Ints
from arena.core.errors import ArenaError, require
from arena.envs.base import Environment
from arena.envs.board import BoardGame
from arena.envs.tabular import TabularEnv
from arena.importers.formats.extras import import_extra
from arena.importers.layout import Layout
from arena.importers.live.observations import Encoder, user_observations
from arena.importers.meaning.inputs import encoding_of
from arena.policy.network import action_values

_BATCH = 512
_EXPORT_BATCH = 2


def is_module(source: object) -> bool:
    """Whether `source` is a `torch.nn.Module`. This never loads torch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(source, torch.nn.Module)


def module_values(
    module: Any, encoder: Encoder | None, tabular_env: TabularEnv, rows: Ints, told: Layout
) -> Floats:
    """The module's values [rows, actions], in evaluation mode.

    Args:
        module: Gives a value for each action, or one for the board after a move.
        encoder: Turns one observation into its input. Without one, marks or planes do.
        tabular_env: The environment, with its positions listed.
        rows: The positions to run it in.
        told: The options that are stated.
    """
    import torch

    env = tabular_env.rules
    require(
        encoder or told.marks or told.planes or env.seats == 1,
        "Say what the module takes: give an encoder, --marks or --planes.",
    )
    network = copy.deepcopy(module).cpu().eval()
    dtype = next((weight.dtype for weight in network.parameters()), torch.float32)

    def encode(observed: Ints, movers: Ints) -> torch.Tensor:
        if not encoder:
            return torch.from_numpy(encoding_of(told, env).encode(observed, movers))
        observations = user_observations(observed, movers, told, env)
        inputs = [torch.as_tensor(encoder(observation)).cpu() for observation in observations]
        return torch.stack(inputs)

    def run(observed: Ints, movers: Ints) -> Floats:
        inputs = encode(observed, movers)
        heads = []
        with torch.no_grad():
            for batch in torch.split(inputs, _BATCH):
                outputs = network(batch.to(dtype))
                heads.append(_policy_head(outputs, len(batch), env.actions))
        values: Floats = torch.cat(heads).double().numpy()
        require(
            not np.isnan(values).any(),
            "The module gives NaN. Use a checkpoint from before training diverged.",
        )
        return values

    q_values = action_values(env, tabular_env.states[rows], run)
    require(
        q_values.shape[1] == env.actions,
        f"The module gives one value, but {env.spec} has {env.actions} actions.",
    )
    return q_values


def export_to_onnx(module: Any, env: Environment, told: Layout) -> bytes:
    """The module as an ONNX model. Its input is a grid if it accepts one, and otherwise flat.

    Args:
        module: Gives a value for each action, or one for the board after a move.
        env: The environment that it is to play.
        told: The options that are stated, which for a board must include marks or planes.
    """
    import torch

    require(
        told.marks or told.planes or not isinstance(env, BoardGame),
        "Say what the module takes: give --marks or --planes.",
    )
    network = copy.deepcopy(module).cpu().float().eval()
    start = env.position("")
    start_input = encoding_of(told, env).encode(env.observe(start), env.seat(start))
    flat_batch = torch.from_numpy(start_input).repeat(_EXPORT_BATCH, 1)
    import_extra("onnx", "onnx")
    for shape in _input_shapes(env, told):
        batch = flat_batch.reshape(_EXPORT_BATCH, *shape)
        with suppress(RuntimeError), warnings.catch_warnings(action="ignore"):
            _policy_head(network(batch), _EXPORT_BATCH, env.actions)  # checks input and output
            file: Any = io.BytesIO()
            torch.onnx.export(
                network, (batch,), file, input_names=["x"], dynamic_axes={"x": [0]}, dynamo=False
            )
            return bytes(file.getvalue())
    raise ArenaError(
        f"The module does not take {flat_batch.shape[1]} inputs, or cannot be exported. "
        "Export it to ONNX yourself."
    )


def _input_shapes(env: Environment, told: Layout) -> list[tuple[int, ...]]:
    flat = (-1,)
    if not isinstance(env, BoardGame):
        return [flat]
    grid = (*env.shape, -1) if told.channels == "last" else (-1, *env.shape)
    return [grid, flat]


def _policy_head(outputs: Any, batch_size: int, actions: int) -> Any:
    """The output [batch, actions] with a value for each action, or else one that is [batch, 1]."""
    if isinstance(outputs, Mapping):
        heads = list(outputs.values())
    elif isinstance(outputs, tuple | list):
        heads = list(outputs)
    else:
        heads = [outputs]
    heads = [getattr(head, "logits", head) for head in heads]  # a head may be a distribution
    for width in (actions, 1):
        for head in heads:
            if head.numel() == batch_size * width:
                return head.reshape(batch_size, width)
    raise ArenaError(
        f"The module gives shape {tuple(heads[0].shape)} for {batch_size} boards. "
        f"Give {actions} values each, or one."
    )
