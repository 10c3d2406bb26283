"""From a state_dict to dense layers, in the order that they run."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise, permutations

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import PolicyFileError
from arena.importers.structure.networks.stack import LOAD_IT_YOURSELF, Dense, Stack

_CRITIC_NAME = re.compile(r"val|critic|(^|[._])vf?($|[._\d])", re.IGNORECASE)
_INPUT_NAME = re.compile(r"input|first|(^|[._])in[._]")
_OUTPUT_NAME = re.compile(r"out|head|final|last")
_MAX_LAYERS_TO_PERMUTE = 8


def from_state_dict(tensors: Mapping[str, Array], actions: int) -> Stack:
    """The bare stack in `tensors`, without its value head.

    Args:
        tensors: Weights and biases, by torch's names.
        actions: The environment's number of actions, which tells the output layer.
    """
    layers = _dense_layers(tensors)
    critic = {name: layer for name, layer in layers.items() if _CRITIC_NAME.search(name)}
    actor = {name: layer for name, layer in layers.items() if name not in critic}
    has_value_head = any(layer.outputs == 1 for layer in critic.values())

    order = None
    if actor and has_value_head:
        order = _running_order(actor, [actions])
    if order is None:
        order = _running_order(layers, [actions, 1])
    if order is None:  # it is for another environment, which a later step says more clearly
        order = _running_order(layers, [layer.outputs for layer in layers.values()])
    if order is None:
        sizes = [f"{layer.inputs}-{layer.outputs}" for layer in layers.values()]
        raise PolicyFileError(
            f"its layers ({', '.join(sizes[:8])}) do not form one plain stack. {LOAD_IT_YOURSELF}"
        )
    return Stack.of_bare([layers[name] for name in order])


def _dense_layers(tensors: Mapping[str, Array]) -> dict[str, Dense]:
    """Each dense layer, by the name of its weight. Any other tensor is refused."""
    layers = {}
    for name, tensor in tensors.items():
        prefix = name.removesuffix("weight").removesuffix("bias")
        if prefix == name or np.ndim(tensors.get(prefix + "weight", 0)) != 2:
            raise PolicyFileError(
                "its weights are not a plain stack of dense layers "
                f"({name} has shape {tensor.shape}), "
                f"and weights do not say how other layers connect. {LOAD_IT_YOURSELF}"
            )
        if not name.endswith("weight"):
            continue
        bias = tensors.get(prefix + "bias", np.zeros(len(tensor), tensor.dtype))
        if bias.shape != tensor.shape[:1]:
            raise PolicyFileError(f"{prefix}bias does not fit {name}. {LOAD_IT_YOURSELF}")
        dtype = np.promote_types(tensor.dtype, np.float32)
        layers[name] = Dense(np.array(tensor, dtype), np.array(bias, dtype))
    return layers


def _running_order(
    layers: Mapping[str, Dense], output_sizes: Sequence[int]
) -> Sequence[str] | None:
    """An order of all the layers in which their shapes join up and end in one of `output_sizes`.

    It is the order saved, else that of their names, else the only one that the shapes allow.
    """

    def fits(order: Sequence[str]) -> bool:
        chain = [layers[name] for name in order]
        joined = all(before.outputs == after.inputs for before, after in pairwise(chain))
        return joined and chain[-1].outputs in output_sizes

    as_saved = list(layers)
    by_name = sorted(layers, key=_name_order)
    likely_orders = [as_saved, by_name]
    if as_saved == sorted(as_saved):  # some formats sort, so that the saved order says nothing
        likely_orders.reverse()
    for order in likely_orders:
        if fits(order):
            return order
    if len(layers) > _MAX_LAYERS_TO_PERMUTE:
        return None
    possible = [order for order in permutations(by_name) if fits(order)]
    return possible[0] if len(possible) == 1 else None


def _name_order(name: str) -> tuple[int, str]:
    """Sorts input layers first and output layers last, and fc2 before fc10."""
    stage = 0
    if _INPUT_NAME.search(name):
        stage -= 1
    if _OUTPUT_NAME.search(name):
        stage += 1
    return stage, re.sub(r"\d+", lambda number: number[0].zfill(9), name)
