"""From a whole pickled torch module to a stack."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from arena.core.errors import LoaderNeededError, PolicyFileError
from arena.envs.base import Environment
from arena.envs.board import BoardGame
from arena.importers.structure.networks import torch_activations
from arena.importers.structure.networks.layer_order import joins_up
from arena.importers.structure.networks.stack import Dense, Stack
from arena.importers.structure.networks.torch_layers import LayerGraph, class_name, sizes_of
from arena.importers.structure.networks.torch_tensors import dense_layers, is_training_record

_NO_EFFECT = {"Identity", "Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "AlphaDropout"}
_FINAL_ACTIVATIONS = {"Softmax", "LogSoftmax"}
_DEPENDS_ON_SHAPE = re.compile("Conv|Embedding|Unflatten|Pool|Softmax")
_TRAINING_PACKAGES = ("torch.optim.", "torch.nn.modules.loss.")


def is_module(node: object) -> bool:
    """Whether `node` is the inert stand-in that unpickling gives for a `torch.nn.Module`."""
    return isinstance(node, dict) and "_modules" in node and hasattr(node, "class_path")


def runs_in_order(module: Any) -> bool:
    """Whether the file says what `module` does: it is a Sequential or a layer of torch's own."""
    return class_name(module) not in (None, "Module", "ModuleList", "ModuleDict")


def from_sequential(module: Any, env: Environment) -> Stack:
    """The whole network of a module that `runs_in_order`.

    Args:
        module: The pickled module.
        env: The environment, whose board gives the size of a convolution's input.
    """
    _check_hooks(module)
    if not all(np.isfinite(tensor).all() for tensor in _arrays(module)):
        raise PolicyFileError(
            "its weights hold NaN or infinity. Use a checkpoint from before training diverged."
        )
    layers = list(_layers(module, ""))
    plain = _as_dense_stack(layers)
    if plain:
        return plain
    shape, channels = _input_of(layers, env)
    graph = LayerGraph(shape, any(_needs_batch(one) for _, one in layers))
    for name, layer in layers:
        graph.add(name, layer)
    return Stack.of_model(graph.model(), shape, channels)


def state_dict(module: Any) -> dict[str, Any]:
    """The parameters and buffers of `module`, by their names in its state_dict."""
    return {
        prefix + name: tensor
        for prefix, part in _submodules(module, "")
        for name, tensor in {**part["_parameters"], **part["_buffers"]}.items()
        if tensor is not None
    }


def submodule(module: Any, prefix: str) -> Any:
    """The part of `module` whose tensors' names start with `prefix`, such as "actor.net."."""
    return dict(_submodules(module, ""))[prefix]


def shown_activations(module: Any) -> dict[str, str]:
    """The activation after each linear layer in the Sequentials of a module of its author's class.

    Its `forward` is not in the file, so it is taken for bare dense layers. It is refused if it
    holds anything else that `forward` may use.
    """
    _check_hooks(module)
    shown: dict[str, str] = {}
    for prefix, part in _submodules(module, ""):
        name = prefix.rstrip(".")
        if class_name(part) == "Sequential":
            shown |= _activations_in(list(_layers(part, name)))
        elif part["_modules"] or not name:
            _check_attributes(prefix, part)
        elif not _may_be_in_dense_stack(part):
            raise _unknown_use(name, part)
    return shown


def _submodules(module: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """`module` and all that it holds, each with the start of its tensors' names."""
    yield prefix, module
    for name, child in module["_modules"].items():
        if child is not None:
            yield from _submodules(child, f"{prefix}{name}.")


def _layers(module: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The layers of nested Sequentials in turn, with their names, except those with no effect."""
    if class_name(module) != "Sequential":
        if class_name(module) not in _NO_EFFECT:
            yield name, module
        return
    for child_name, child in module["_modules"].items():
        yield from _layers(child, f"{name}.{child_name}".lstrip("."))


def _arrays(module: Any) -> list[Any]:
    return [tensor for tensor in state_dict(module).values() if isinstance(tensor, np.ndarray)]


def _check_hooks(module: Any) -> None:
    for prefix, part in _submodules(module, ""):
        if any(part.get(key) for key in ("_forward_hooks", "_forward_pre_hooks", "forward")):
            where = f"its layer {prefix.rstrip('.')}" if prefix else "it"
            raise LoaderNeededError(f"{where} has a hook, which may change what it computes.")


def _activation_name(layer: Any) -> str | None:
    return torch_activations.name_of(class_name(layer), layer)


def _may_be_in_dense_stack(layer: Any) -> bool:
    if class_name(layer) in {"Linear", "Flatten", *_NO_EFFECT, *_FINAL_ACTIVATIONS}:
        return True
    return bool(_activation_name(layer)) or layer.class_path.startswith(_TRAINING_PACKAGES)


def _activations_in(layers: list[tuple[str, Any]]) -> dict[str, str]:
    """The activation after each linear layer of a Sequential that is part of a larger module."""
    shown = {}
    linear = None  # the layer before, if it is linear
    for position, (name, layer) in enumerate(layers):
        kind = class_name(layer)
        is_last = position == len(layers) - 1
        activation = "linear" if kind == "Linear" else _activation_name(layer)
        if is_last and kind in _FINAL_ACTIVATIONS:
            activation = "softmax" if kind == "Softmax" else "linear"
        if linear and activation:
            shown[linear] = activation
        elif kind != "Linear" and (position, kind) != (0, "Flatten"):
            raise _unknown_use(name, layer)
        linear = name if kind == "Linear" else None
    return shown


def _check_attributes(prefix: str, module: Mapping[str, Any]) -> None:
    """Refuse a tensor, a fraction or a function other than an activation that a module holds."""
    for name, attribute in module.items():
        path = getattr(attribute, "class_path", "")
        function_name = path.rpartition(".")[2]
        is_activation = path.startswith("torch.") and function_name in torch_activations.NAMED
        if is_activation or path.startswith(_TRAINING_PACKAGES) or is_training_record(name):
            continue
        is_function = isinstance(attribute, type) or path == "functools.partial"
        if is_function or _is_setting(name, attribute):
            raise _unknown_use(prefix + name, attribute)


def _unknown_use(name: str, part: object) -> LoaderNeededError:
    kind = getattr(part, "class_path", type(part).__name__).rpartition(".")[2]
    return LoaderNeededError(
        "it is a module of its author's own class, whose `forward` is not in the file, and it "
        f"holds more than a plain stack of dense layers: {name} ({kind})."
    )


def _is_setting(name: str, attribute: object) -> bool:
    """Whether an attribute is a tensor or a fraction, which is no size of a layer."""
    return isinstance(attribute, np.ndarray | float) and "drop" not in name


def _as_dense_stack(layers: list[tuple[str, Any]]) -> Stack | None:
    """The network, if it is only linear layers with an activation that has a name after each."""
    dense: list[Dense] = []
    activations = []
    previous = None
    for position, (name, layer) in enumerate(layers):
        kind = class_name(layer)
        activation = _activation_name(layer)
        if kind == "Linear":
            tensors = {f"{name}.{key}": tensor for key, tensor in state_dict(layer).items()}
            dense += dense_layers(tensors).values()
            activations.append("linear")
        elif previous == "Linear" and activation:
            activations[-1] = activation
        elif position > 0 or kind != "Flatten":
            return None
        previous = kind
    if not dense or not joins_up(dense):
        return None
    return Stack.of_bare(dense).with_activations(activations)


def _needs_batch(layer: Any) -> bool:
    kind = class_name(layer) or ""
    if kind == "Flatten":
        return bool(layer["start_dim"] == 1)
    return kind.startswith(("BatchNorm", "GroupNorm"))


def _input_of(
    layers: list[tuple[str, Any]], env: Environment
) -> tuple[tuple[int, ...], str | None]:
    """The shape of one input and where its planes are, going by the first layer that shows it."""
    for name, layer in layers:
        kind = class_name(layer)
        if kind == "Linear":
            return (layer["in_features"],), None
        if kind == "Unflatten" and layer["dim"] in (1, -1):
            sizes = sizes_of(layer["unflattened_size"])
            if min(sizes) > 0:
                return (math.prod(sizes),), None
        if kind == "Conv1d" and isinstance(env, BoardGame) and layer["in_channels"] == 1:
            return (1, env.cells), "first"
        if kind == "Conv2d" and isinstance(env, BoardGame):
            return (layer["in_channels"], *env.shape), "first"
        if kind is None or _DEPENDS_ON_SHAPE.search(kind):
            raise LoaderNeededError(
                f"the file does not say what its layer {name} ({layer.class_path}) is given."
            )
    raise LoaderNeededError(
        "it has no linear or convolutional layer to show the size of its input."
    )
