"""Policies from Python objects. Code is run once for every position and kept as a table, so none is stored."""

import copy
import io
import sys
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from arena.core.arrays import Array, Floats, Ints
from arena.core.errors import ArenaError, PolicyFileError, require
from arena.envs.base import Environment
from arena.envs.board import BoardGame
from arena.envs.registry import DEFAULT, make
from arena.envs.tabular import TabularEnv, tabular
from arena.importers.containers import extra
from arena.importers.layout import Layout, Marks
from arena.importers.networks import encoding_of
from arena.importers.read import from_trees
from arena.importers.request import Imported, Request
from arena.importers.weights import from_onnx
from arena.policy.network import action_values
from arena.policy.q_policy import table_artifact

_OWN_OTHER = Marks("0", "1", "-1", relative=True)
_BATCH = 512


def from_object(source: Any, encoder: Callable[[Any], Any] | None, request: Request) -> Imported:
    torch = sys.modules.get("torch")
    if not callable(source):
        try:
            return from_trees([_plain(source, torch)], f"a Python {type(source).__name__}", request)
        except PolicyFileError as error:
            error.args = (f"Cannot register this {type(source).__name__}: {error.message}",)
            raise
    env, told = make(request.env or DEFAULT), request.told
    if (tables := tabular(env)) is None:
        if not (torch and isinstance(source, torch.nn.Module)) or encoder:
            raise ArenaError(
                f"{env.spec} has too many positions to list, so a function or an encoder cannot be kept as a table. "
                "Pass a torch module with marks or planes, or register a code entrant (docs/classes.md)."
            )
        return from_trees(
            [from_onnx(_exported(source, env, told))], "a torch module exported to ONNX", request
        )
    seats = told.seat_numbers(env.seats)
    rows = np.flatnonzero(np.isin(tables.movers, seats))
    if torch and isinstance(source, torch.nn.Module):
        require(
            encoder or told.marks or told.planes or env.seats == 1,
            "Say what the module takes: give an encoder, marks or planes.",
        )
        values, kind, ties = (
            _module_values(source, encoder, tables, rows, told),
            "a torch module",
            "first",
        )
    else:
        values, kind, ties = (
            _function_values(source, tables, rows, told),
            "a Python function",
            "random",
        )
    if told.softmax and np.nanmin(values) >= 0 and np.allclose(np.nansum(values, axis=1), 1):
        with np.errstate(divide="ignore"):  # these are probabilities already
            values, told = np.log(values), replace(told, missing="skip")
    artifact = table_artifact(env, tables.states[rows], values, told.rule(ties), seats)
    return Imported(artifact, f"{kind}, run in {len(rows):,} positions", layout=told)


def _exported(module: Any, env: Environment, told: Layout) -> bytes:
    """Its input is the first shape of the encoded position that it accepts: planes, a grid, or flat."""
    import torch

    require(
        told.marks or told.planes or not isinstance(env, BoardGame),
        "Say what the module takes: give marks or planes.",
    )
    start, network = env.position(""), copy.deepcopy(module).cpu().float().eval()
    flat = torch.from_numpy(
        encoding_of(told, env).encode(env.observe(start), env.seat(start))
    ).repeat(2, 1)
    grids = (
        [(*env.shape, -1) if told.channels == "last" else (-1, *env.shape)]
        if isinstance(env, BoardGame)
        else []
    )
    extra("onnx", "onnx")
    for sample in (*(flat.reshape(2, *shape) for shape in grids), flat):
        with suppress(RuntimeError), warnings.catch_warnings(action="ignore"):
            _head(network(sample), 2, env.actions)
            file = io.BytesIO()
            torch.onnx.export(
                network,
                (sample,),
                file,  # type: ignore[arg-type]
                input_names=["x"],
                dynamic_axes={"x": [0]},
                dynamo=False,
            )
            return file.getvalue()
    raise ArenaError(
        f"The module does not take {flat.shape[1]} inputs, or cannot be exported. Export it to ONNX yourself."
    )


def _plain(source: Any, torch: Any) -> Any:
    if torch and isinstance(source, torch.Tensor):
        return source.detach().cpu().numpy()
    if (
        isinstance(source, Mapping)
        and torch
        and any(isinstance(value, torch.Tensor) for value in source.values())
    ):
        return {name: _plain(value, torch) for name, value in source.items()}
    if hasattr(source, "to_dict"):  # a DataFrame with a row for each state
        return source.to_dict("records" if "state" in source else "index")
    return (
        source
        if isinstance(source, Mapping | list | tuple | np.ndarray)
        else getattr(source, "__dict__", source)
    )


def _observations(cells: Ints, movers: Ints, told: Layout, env: Environment) -> Array:
    """Each board in the user's marks, or each state's number."""
    if not isinstance(env, BoardGame):
        return cells[:, 0] if env.numbered_states else cells
    marks = [(told.marks or _OWN_OTHER).seen_by(seat) for seat in (0, 1)]
    try:
        numbers = np.array(marks, float)
        symbols = numbers if (numbers % 1).any() else numbers.astype(int)
    except ValueError:
        symbols = np.array([list(map(_mark, own)) for own in marks], object)
    observations: Array = symbols[movers[:, None], cells]
    return observations


def _mark(symbol: str) -> int | str | None:
    if symbol == "None":
        return None
    return int(symbol) if symbol.lstrip("-").isdigit() else symbol


def _module_values(
    module: Any, encoder: Callable[[Any], Any] | None, tables: TabularEnv, rows: Ints, told: Layout
) -> Floats:
    import torch

    env, network = tables.rules, copy.deepcopy(module).cpu().eval()
    dtype = next((weight.dtype for weight in network.parameters()), torch.float32)

    def run(cells: Ints, movers: Ints) -> Floats:
        if encoder:
            boards = _observations(cells, movers, told, env)
            inputs = torch.stack([torch.as_tensor(encoder(board)).cpu() for board in boards])
        else:
            inputs = torch.from_numpy(encoding_of(told, env).encode(cells, movers))
        with torch.no_grad():
            outputs = [
                _head(network(part.to(dtype)), len(part), env.actions)
                for part in torch.split(inputs, _BATCH)
            ]
        values: Floats = torch.cat(outputs).double().numpy()
        require(
            not np.isnan(values).any(),
            "The module gives NaN. Use a checkpoint from before training diverged.",
        )
        return values

    values = action_values(env, tables.states[rows], run)
    require(
        values.shape[1] == env.actions,
        f"The module gives one value, but {env.spec} has {env.actions} actions.",
    )
    return values


def _head(outputs: Any, batch: int, actions: int) -> Any:
    """Of a module's outputs, the one with a value for each action, or else the one with a single value."""
    if isinstance(outputs, Mapping):
        outputs = list(outputs.values())
    heads: Any = outputs if isinstance(outputs, tuple | list) else [outputs]
    heads = [getattr(head, "logits", head) for head in heads]
    for width in (actions, 1):
        for head in heads:
            if head.numel() == batch * width:
                return head.reshape(batch, width)
    raise ArenaError(
        f"The module gives shape {tuple(heads[0].shape)} for {batch} boards. Give {actions} values each, or one."
    )


def _function_values(
    function: Callable[..., Any], tables: TabularEnv, rows: Ints, told: Layout
) -> Floats:
    env = tables.rules
    boards = _observations(env.observe(tables.states[rows]), tables.movers[rows], told, env)

    def ask(place: int) -> Floats:
        legal = np.flatnonzero(tables.allowed[rows[place]]).tolist()
        return _answer(
            function(boards[place].copy(), list(legal)), legal, env.actions, told, boards[place]
        )

    values = np.stack([ask(place) for place in range(len(rows))])
    steady = all(
        np.array_equal(ask(place), values[place], equal_nan=True) for place in range(len(rows))
    )
    require(
        steady,
        "The function answers differently when asked again. Have it return probabilities, with softmax=1.",
    )
    return values


def _answer(answer: Any, legal: list[int], actions: int, told: Layout, board: Array) -> Floats:
    values = np.full(actions, np.nan)
    if isinstance(answer, Mapping):
        require(
            set(answer) <= set(range(actions)),
            f"On {board} the function names actions outside 0 to {actions - 1}.",
        )
        values[list(answer)] = list(answer.values())
        return values
    answer = np.asarray(answer)
    if answer.size == actions and answer.dtype.kind in "fiub":
        return np.asarray(answer, np.float64).ravel()
    allowed = legal if told.illegal in (None, "mask") else range(actions)
    if answer.size != 1 or answer.item() not in allowed:
        raise ArenaError(
            f"On {board} the function gives {answer}. It must give one of {legal}, or {actions} values."
        )
    return np.eye(actions)[int(answer.item())]  # type: ignore[no-any-return]
