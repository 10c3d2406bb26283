"""From a whole pickled torch module to a stack."""

from collections.abc import Iterator
from typing import Any

from arena.core.arrays import Array
from arena.importers.structure.networks.stack import Stack
from arena.importers.structure.networks.state_dicts import from_state_dict
from arena.policy.network import ACTIVATIONS

_SEQUENTIAL = "torch.nn.modules.container.Sequential"
_NO_EFFECT = {"dropout", "flatten", "identity"}


def from_module(module: Any, actions: int) -> Stack:
    """The network of a module. It is bare unless the module is a plain Sequential.

    Args:
        module: The inert stand-in that unpickling gives for a `torch.nn.Module`.
        actions: The environment's number of actions, which tells the output layer.
    """
    stack = from_state_dict(dict(_tensors(module, "")), actions)
    kinds = [kind for kind in _layer_kinds(module) if kind not in _NO_EFFECT]
    activations = _activations(kinds)
    if activations is None or len(activations) != len(stack.bare):
        return stack
    return stack.with_activations(activations)


def layer_kind(class_path: str) -> str:
    """arena's name for the torch class at `class_path`, such as "relu" or "linear"."""
    class_name = class_path.rpartition(".")[2]
    return class_name.lower().replace("leakyrelu", "leaky_relu")


def _tensors(module: Any, prefix: str) -> Iterator[tuple[str, Array]]:
    """The items of the module's state_dict."""
    for name, tensor in {**module["_parameters"], **module["_buffers"]}.items():
        if tensor is not None:
            yield prefix + name, tensor
    for name, child in module["_modules"].items():
        yield from _tensors(child, f"{prefix}{name}.")


def _layer_kinds(module: Any) -> Iterator[str]:
    """The kind of each layer in turn. Any but torch's own, with its defaults, is "custom"."""
    if module.class_path == _SEQUENTIAL:
        for child in module["_modules"].values():
            yield from _layer_kinds(child)
        return
    has_defaults = module.get("negative_slope", 0.01) == 0.01 and module.get("alpha", 1) == 1
    if module.class_path.startswith("torch.nn.") and has_defaults:
        yield layer_kind(module.class_path)
    else:
        yield "custom"


def _activations(kinds: list[str]) -> list[str] | None:
    """The activation after each linear layer, or None if there is any other kind of layer."""
    activations: list[str] = []
    previous = None
    for kind in kinds:
        if kind == "linear":
            activations.append("linear")
        elif previous == "linear" and kind in ACTIVATIONS:
            activations[-1] = kind
        else:
            return None
        previous = kind
    return activations
