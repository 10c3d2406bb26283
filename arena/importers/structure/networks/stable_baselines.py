"""From a Stable-Baselines3 zip to a stack."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import PolicyFileError
from arena.importers.formats.saved_models import StableBaselinesArchive
from arena.importers.structure.networks.stack import LOAD_IT_YOURSELF, Dense, Stack
from arena.importers.structure.networks.torch_modules import layer_kind
from arena.policy.network import ACTIVATIONS

# In the order that they run.
_ACTOR_PREFIXES = (
    "q_net.q_net.",
    "mlp_extractor.shared_net.",
    "mlp_extractor.policy_net.",
    "action_net.",
)


def from_archive(archive: StableBaselinesArchive) -> Stack:
    """The actor of PPO or A2C, or the online network of DQN, in `archive`.

    Its JSON has a readable copy of each object that it pickles, so none is unpickled.
    """
    action_type = str(archive.data["action_space"].get(":type:"))
    if "Discrete'" not in action_type.replace("MultiDiscrete", ""):
        raise PolicyFileError(
            "its actions are not discrete. "
            "arena plays environments with one discrete action a step."
        )
    policy_kwargs = archive.data.get("policy_kwargs") or {}
    actor = _actor_tensors(archive.state_dict, policy_kwargs)
    activation = _activation(actor, policy_kwargs)
    tensors = [np.array(tensor) for tensor in actor.values()]
    layers = [Dense(*pair) for pair in zip(tensors[::2], tensors[1::2], strict=True)]
    stack = Stack.of_bare(layers).with_activations([activation])
    return _with_input(stack, archive.data["observation_space"])


def _actor_tensors(
    state_dict: Mapping[str, Array], policy_kwargs: Mapping[str, Any]
) -> dict[str, Array]:
    """The weight and then the bias of each layer that chooses the action."""
    actor: dict[str, Array] = {}
    for prefix in _ACTOR_PREFIXES:
        actor |= {name: tensor for name, tensor in state_dict.items() if name.startswith(prefix)}
    has_other_layers = any("features_extractor" in name or "lstm" in name for name in state_dict)
    if not actor or has_other_layers or "features_extractor_class" in policy_kwargs:
        raise PolicyFileError(f"it is not a plain MlpPolicy of PPO, A2C or DQN. {LOAD_IT_YOURSELF}")
    return actor


def _activation(actor: Mapping[str, Array], policy_kwargs: Mapping[str, Any]) -> str:
    is_dqn = any(name.startswith("q_net") for name in actor)
    printed_class = policy_kwargs.get("activation_fn", "ReLU" if is_dqn else "Tanh")
    activation = layer_kind(printed_class.strip("'>"))
    if activation not in ACTIVATIONS:
        raise PolicyFileError(
            f"its activation, {activation}, is not one that arena runs. {LOAD_IT_YOURSELF}"
        )
    return activation


def _with_input(stack: Stack, space: Mapping[str, Any]) -> Stack:
    """`stack`, with what the observation `space` says about its input."""
    if "Dict" in space[":type:"]:
        raise PolicyFileError(f"its observations are a dict. {LOAD_IT_YOURSELF}")
    if "MultiDiscrete" in space[":type:"]:  # each cell is one-hot in turn
        return replace(stack, channels="last")
    shape = tuple(space.get("_shape") or space.get("shape") or ())
    if math.prod(shape) == stack.shape[0]:
        return replace(stack, shape=shape)
    return stack
