"""Finding, in a user's data, the network or the table that their encoder is for."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from arena.core.errors import PolicyFileError, unknown
from arena.envs.base import Environment
from arena.importers.layout import Layout
from arena.importers.structure.networks.models import is_network
from arena.importers.structure.networks.stack import Stack
from arena.importers.structure.search import Search

_MAX_WRAPPING_KEYS = 20  # a dict with more is a table, and not a checkpoint


def as_tree(source: Any) -> Any:
    """`source` as the dicts, lists and arrays that a file of it would give."""
    if _is_tensor(source):
        return source.detach().cpu().numpy()
    if isinstance(source, Mapping) and _has_tensors(source):
        return {name: as_tree(value) for name, value in source.items()}
    if hasattr(source, "to_dict"):  # a DataFrame, with its states in a column or as its index
        return source.to_dict("records" if "state" in source else "index")
    if isinstance(source, Mapping | list | tuple | np.ndarray):
        return source
    return getattr(source, "__dict__", source)


def _is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")  # there can be no tensor unless the user has loaded it
    return torch is not None and isinstance(value, torch.Tensor)


def _has_tensors(node: object) -> bool:
    if "torch" not in sys.modules or not isinstance(node, Mapping):
        return False
    return any(_is_tensor(value) or _has_tensors(value) for value in node.values())


def network_or_table(tree: Any, told: Layout, env: Environment) -> Any:
    """The network in `tree` as an ONNX model's bytes, or else its table as a dict or an array.

    Args:
        tree: Plain data.
        told: The options that are stated, of which --key says where in the data to look.
        env: The environment that it is to play.
    """
    if _holds_network(tree):
        return _network(tree, told, env)
    table = tree
    for name in told.key.split("/") if told.key else ():
        children = table if isinstance(table, Mapping) else {}
        if name not in children:
            raise unknown("key", name, map(str, children), "Check --key.")
        table = children[name]
    if _may_wrap(table):  # as in {"q_table": ..., "epsilon": 0.1}, and any .npz
        inner = [value for value in table.values() if _is_table(value, env.actions)]
        if len(inner) == 1:
            [table] = inner
    if isinstance(table, Mapping):
        return {key: _plain(row) for key, row in table.items()}
    if not isinstance(table, list | tuple | np.ndarray):
        raise PolicyFileError("it holds no table or network for an encoder. Define load(path) too.")
    return np.asarray(table)


def _plain(row: Any) -> Any:
    """A row with no class of the user's or of arena's, so that a code entrant can unpickle it."""
    if isinstance(row, Mapping):
        return dict(row)
    return row.tolist() if isinstance(row, np.ndarray) else row


def _may_wrap(node: object) -> bool:
    if not isinstance(node, Mapping) or len(node) > _MAX_WRAPPING_KEYS:
        return False
    return all(isinstance(name, str) for name in node)


def _is_table(node: object, actions: int) -> bool:
    """Whether `node` is more than one state's row of values."""
    if isinstance(node, np.ndarray):
        return node.ndim > 1
    if isinstance(node, list):
        return bool(node) and isinstance(node[0], list)
    return isinstance(node, Mapping) and len(node) > actions


def _holds_network(node: Any) -> bool:
    if is_network(node):
        return True
    return _may_wrap(node) and any(map(_holds_network, node.values()))


def _network(tree: Any, told: Layout, env: Environment) -> bytes:
    parts = Search(env).parts(tree, told.key)
    stacks = {path: part for path, part in parts.items() if isinstance(part, Stack)}
    if len(stacks) != 1:
        raise PolicyFileError(f"it holds {', '.join(parts)}. Choose one network with --key.")
    [stack] = stacks.values()
    if stack.bare:
        if len(stack.bare) > 1 and not told.activation:
            raise PolicyFileError(
                "its weights do not say what follows each layer. "
                "Give --activation, or define load(path) too."
            )
        stack = stack.with_activations((told.activation or "linear").split(","))
    return stack.model
