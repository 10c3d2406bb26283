"""From saved weights to a plain stack of layers."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, permutations
from typing import Any

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import PolicyFileError
from arena.policy.network import ACTIVATIONS, dense_stack, onnx_session

CUSTOM = "Load it in Python and pass the module to Arena.register, or export it to ONNX."
_CRITIC = re.compile(r"val|critic|(^|[._])vf?($|[._\d])", re.IGNORECASE)
_IDLE = {"dropout", "flatten", "identity"}


@dataclass(frozen=True)
class Stack:
    """A network whose input has `shape`. It is `layers` and `arrays` if the file gives all of it, and else only the
    weights and biases of `bare` dense layers, with the `activations` still to be told."""

    shape: tuple[int, ...]
    layers: list[dict[str, Any]] = field(default_factory=list)
    arrays: dict[str, Array] = field(default_factory=dict)
    bare: Sequence[tuple[Array, Array]] = ()
    channels: str | None = None

    def activated(self, activations: Sequence[str]) -> "Stack":
        """`activations` is one for all the hidden layers, or one for each layer in turn."""
        count = len(self.bare)
        names = list(activations) * (count - 1) if len(activations) == 1 else list(activations)
        if len(names) not in (count - 1, count):
            raise PolicyFileError(
                f"it has {count} layers, but --activation names {len(names)}. Give one, or one for each."
            )
        layers, arrays = dense_stack(self.bare, [*names, "linear"][:count])
        return replace(self, layers=layers, arrays=arrays, bare=())


def is_network(node: object) -> bool:
    if not isinstance(node, dict) or len(node) > 10_000:
        return isinstance(node, Stack)
    named = all(
        isinstance(name, str) and isinstance(value, np.ndarray) for name, value in node.items()
    )
    return "_modules" in node or (named and any(name.endswith("weight") for name in node))


def from_node(node: Any, actions: int) -> Stack:
    """From a state_dict, or a whole pickled module, whose class says what it does only if it is a Sequential."""
    if isinstance(node, Stack):
        return node
    if "_modules" not in node:
        return _from_state_dict(node, actions)
    stack = _from_state_dict(dict(_parameters(node, "")), actions)
    steps = [step for step in _sequence(node) if step not in _IDLE]
    follow = re.findall(r"linear(?: (?!linear)(\w+))?", " ".join(steps))
    plain = len(follow) == len(stack.bare) == len(steps) - sum(map(bool, follow))
    if plain and set(follow) <= {"", *ACTIVATIONS}:
        return stack.activated([name or "linear" for name in follow])
    return stack


def _parameters(module: Any, prefix: str) -> Iterator[tuple[str, Array]]:
    for name, value in {**module["_parameters"], **module["_buffers"]}.items():
        if value is not None:
            yield prefix + name, value
    for name, child in module["_modules"].items():
        yield from _parameters(child, f"{prefix}{name}.")


def _sequence(module: Any) -> list[str]:
    if module.kind == "torch.nn.modules.container.Sequential":
        return [step for child in module["_modules"].values() for step in _sequence(child)]
    usual = module.kind.startswith("torch.nn.") and module.get("negative_slope", 0.01) == 0.01
    return [_torch_name(module.kind) if usual and module.get("alpha", 1) == 1 else "custom"]


def _torch_name(path: str) -> str:
    return path.rpartition(".")[2].lower().replace("leakyrelu", "leaky_relu")


def _from_state_dict(tensors: Mapping[str, Array], actions: int) -> Stack:
    layers = {}
    for name, weight in tensors.items():
        prefix = name.removesuffix("weight").removesuffix("bias")
        if prefix == name or np.ndim(tensors.get(prefix + "weight", 0)) != 2:
            raise PolicyFileError(
                f"its weights are not a plain stack of dense layers ({name} has shape {weight.shape}), "
                f"and weights do not say how other layers connect. {CUSTOM}"
            )
        if name.endswith("weight"):
            bias = tensors.get(prefix + "bias", np.zeros(len(weight), weight.dtype))
            if bias.shape != weight.shape[:1]:
                raise PolicyFileError(f"{prefix}bias does not fit {name}. {CUSTOM}")
            wide = np.promote_types(weight.dtype, np.float32)
            layers[name] = np.array(weight, wide), np.array(bias, wide)
    critic = {name for name in layers if _CRITIC.search(name)}
    actor = {name: layer for name, layer in layers.items() if name not in critic}
    chain = (
        _chained(actor, [actions])
        if actor and any(len(layers[name][1]) == 1 for name in critic)
        else None
    )
    chain = (
        chain
        or _chained(layers, [actions, 1])
        or _chained(layers, [len(bias) for _, bias in layers.values()])
    )
    if chain is None:
        shapes = ", ".join(
            "{1}-{0}".format(*weight.shape) for weight, _ in list(layers.values())[:8]
        )
        raise PolicyFileError(f"its layers ({shapes}) do not form one plain stack. {CUSTOM}")
    return Stack((chain[0][0].shape[1],), bare=chain)


def _chained(
    layers: Mapping[str, tuple[Array, Array]], outputs: Sequence[int]
) -> list[tuple[Array, Array]] | None:
    """The layers in the order saved, else in that of their names, else in the only order that their shapes allow."""

    def fits(names: Sequence[str]) -> bool:
        joined = all(
            len(layers[before][1]) == layers[after][0].shape[1] for before, after in pairwise(names)
        )
        return joined and len(layers[names[-1]][1]) in outputs

    def place(name: str) -> tuple[int, str]:
        end = bool(re.search(r"out|head|final|last", name)) - bool(
            re.search(r"input|first|(^|[._])in[._]", name)
        )
        return end, re.sub(r"\d+", lambda number: number[0].zfill(9), name)

    saved, named = list(layers), sorted(layers, key=place)
    orders: list[Sequence[str]] = (
        [named, saved] if saved == sorted(saved) else [saved, named]
    )  # some formats sort
    if not any(map(fits, orders)):
        orders = list(filter(fits, permutations(named))) if len(named) <= 8 else []
        orders = orders if len(orders) == 1 else []
    return next(([layers[name] for name in order] for order in orders if fits(order)), None)


def from_stable_baselines(data: Mapping[str, Any], tensors: Mapping[str, Array]) -> Stack:
    """The actor of PPO or A2C, or the online network of DQN. The JSON has readable copies of what it pickles."""
    if "Discrete'" not in str(data["action_space"].get(":type:")).replace("MultiDiscrete", ""):
        raise PolicyFileError(
            "its actions are not discrete. arena plays environments with one discrete action a step."
        )
    parts = (
        "q_net.q_net.",
        "mlp_extractor.shared_net.",
        "mlp_extractor.policy_net.",
        "action_net.",
    )
    actor = {
        name: tensor for part in parts for name, tensor in tensors.items() if name.startswith(part)
    }
    settings = data.get("policy_kwargs") or {}
    custom = "features_extractor_class" in settings or any(
        "features_extractor" in n or "lstm" in n for n in tensors
    )
    if custom or not actor:
        raise PolicyFileError(f"it is not a plain MlpPolicy of PPO, A2C or DQN. {CUSTOM}")
    default = "ReLU" if any(name.startswith("q_net") for name in actor) else "Tanh"
    if (
        activation := _torch_name(settings.get("activation_fn", default).strip("'>"))
    ) not in ACTIVATIONS:
        raise PolicyFileError(f"its activation, {activation}, is not one that arena runs. {CUSTOM}")
    weights = [np.array(tensor) for tensor in actor.values()]
    bare = list(zip(weights[::2], weights[1::2], strict=True))
    stack = Stack((bare[0][0].shape[1],), bare=bare).activated([activation])
    space = data["observation_space"]
    shape = tuple(space.get("_shape") or space.get("shape") or ())
    if "Dict" in space[":type:"]:
        raise PolicyFileError(f"its observations are a dict. {CUSTOM}")
    if "MultiDiscrete" in space[":type:"]:
        return replace(stack, channels="last")
    return replace(stack, shape=shape) if math.prod(shape) == stack.shape[0] else stack


def from_onnx(model: bytes) -> Stack:
    inputs = onnx_session(model).get_inputs()
    shape: list[Any] = inputs[0].shape[len(inputs[0].shape) > 1 :] if len(inputs) == 1 else [None]
    if not all(isinstance(size, int) for size in shape):
        raise PolicyFileError(
            "the model must take one input, of fixed size apart from the batch. Export it so."
        )
    return Stack(tuple(shape), [{"op": "onnx"}], {"0.model": np.frombuffer(model, np.uint8)})
