"""Reading the `state,action,q_value` CSV, a torch state_dict of dense layers, and arena's own exports."""

import csv
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from arena.core.errors import PolicyFileError, require
from arena.envs.base import Environment
from arena.envs.board import BoardGame
from arena.importers import export
from arena.importers.layout import Layout
from arena.policy.artifact import Artifact
from arena.policy.network import ACTIVATIONS, Encoding, dense_stack
from arena.policy.valued import network_artifact, table_artifact


def read(path: Path, env: Environment, layout: Layout) -> Artifact:
    assert isinstance(env, BoardGame)
    try:
        if not zipfile.is_zipfile(path):
            return _table(path, env, layout)
        return export.read_back(path.read_bytes()) or _network(path, env, layout)
    except (OSError, ValueError, KeyError) as error:
        raise PolicyFileError(f"{path} cannot be read: {error}.") from error


def _table(path: Path, env: BoardGame, layout: Layout) -> Artifact:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [(re.findall(r"\w+", r["state"]), int(r["action"]), float(r["q_value"])) for r in csv.DictReader(file)]
    symbols = np.array([row[0] for row in rows])
    actions, values = np.array([row[1] for row in rows]) - 1, np.array([row[2] for row in rows])
    lead = (symbols == "X").sum(axis=1) - (symbols == "O").sum(axis=1)
    if layout.marks is None:
        layout = replace(layout, marks="empty=0,own=X,other=O" if lead.max() <= 0 else "empty=0,first=X,second=O")
    marks = np.array(layout.symbols())[np.abs(lead)]
    states, index = np.unique(env.from_cells((symbols[..., None] == marks[:, None]).argmax(-1)), return_inverse=True)
    table = np.full((len(states), env.actions), np.nan)
    table[index, actions] = values
    return table_artifact(env, states, table, layout.rule(), layout.seat_numbers())


def _network(path: Path, env: BoardGame, layout: Layout) -> Artifact:
    import torch

    require(layout.activation in ACTIVATIONS, f"Give --activation, one of {', '.join(ACTIVATIONS)}.")
    tensors = [tensor.numpy() for tensor in torch.load(path, map_location="cpu", weights_only=True).values()]
    weights = list(zip(tensors[::2], tensors[1::2], strict=True))
    layers, arrays = dense_stack(weights, [str(layout.activation)] * (len(weights) - 1) + ["linear"])
    encoding = Encoding([[[float(symbol)] for symbol in symbols] for symbols in layout.symbols()])
    return network_artifact(env, layers, arrays, encoding, layout.rule(), layout.seat_numbers())
