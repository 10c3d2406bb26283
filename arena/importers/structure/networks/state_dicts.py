"""From a state_dict to the networks of dense layers that it may hold."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

from arena.core.errors import LoaderNeededError, PolicyFileError, unknown
from arena.importers.structure.networks import layer_order
from arena.importers.structure.networks.layer_order import Order
from arena.importers.structure.networks.stack import Dense, Stack
from arena.importers.structure.networks.torch_stack import TorchStack
from arena.importers.structure.networks.torch_tensors import dense_layers

# Stands between the names of layers in --key, as in fc1+fc2+out.
THEN = "+"
# The layers without weights that are taken on trust: a Flatten at the start of a Sequential, and
# an activation and a Dropout between two dense layers.
_MAX_UNSEEN_AT_START = 1
_MAX_UNSEEN_BETWEEN = 2
_RESIDUAL = re.compile(r"(^|[._])(res(idual|block|net)?s?|skip|shortcut)([._\d]|$)", re.IGNORECASE)
_NAME_THE_LAYERS = f"If some run one after another, name them in order, as in `--key a{THEN}b`."


def from_state_dict(
    tensors: Mapping[str, Any], actions: int, shown: Mapping[str, str] | None = None
) -> dict[str, Stack]:
    """Each bare stack that `tensors` may be, by the value of --key that chooses it.

    The key is "" if there is only one.

    Args:
        tensors: Weights and biases, by torch's names.
        actions: The environment's number of actions, which tells the output layer.
        shown: If they are a pickled module's, the activations that it shows after its layers.
    """
    weights = _Weights(tensors, actions)
    orders = weights.networks()
    for order in orders.values():
        _check_names(order)
    if shown is None:
        for order in orders.values():
            _check_numbering(order)
    return {key: weights.stack(order, shown or {}) for key, order in orders.items()}


def in_order(
    tensors: Mapping[str, Any], key: str, actions: int, shown: Mapping[str, str] | None = None
) -> Stack:
    """The bare stack of the layers of `tensors` that `key` names, such as fc1+fc2+out."""
    weights = _Weights(tensors, actions)
    order = tuple(key.split(THEN))
    for name in order:
        if name not in weights.layers:
            raise unknown("layer", name, weights.layers, f"It has {_listed(weights.layers)}.")
    if not layer_order.joins_up([weights.layers[name] for name in order]):
        raise PolicyFileError(
            f"its layers do not join up in that order. It has {_listed(weights.layers)}."
        )
    return weights.stack(order, shown or {})


class _Weights:
    """The dense layers of a state_dict, for an environment with `actions`."""

    def __init__(self, tensors: Mapping[str, Any], actions: int) -> None:
        self.layers = dense_layers(tensors)
        self._actions = actions
        # Some formats sort the names, and then the order of definition is lost.
        self._is_sorted = list(tensors) == sorted(tensors)
        self._scope = _common_scope(self.layers)

    def networks(self) -> dict[str, Order]:
        """The policy layers of each network that they may make, by its key."""
        names = list(self.layers)
        critic = [name for name in names if layer_order.is_critic(self._short(name))]
        actor = [name for name in names if name not in critic]
        has_value_head = any(self.layers[name].outputs == 1 for name in critic)
        if has_value_head and actor:
            found = self._networks_of(actor, [self._actions])
            if found:
                return found
        any_size = [layer.outputs for layer in self.layers.values()]
        # With another size it is for another environment, which a later step says more clearly.
        for output_sizes in ([self._actions, 1], any_size):
            found = self._networks_of(names, output_sizes)
            if found:
                return found
        raise LoaderNeededError(
            f"its layers ({_listed(self.layers)}) do not form one plain stack in one clear order. "
            f"{_NAME_THE_LAYERS}"
        )

    def stack(self, order: Order, shown: Mapping[str, str]) -> Stack:
        """The layers in `order`, with the value head that the other layers make, if they do."""
        layers = [self.layers[name] for name in order]
        stack = TorchStack(
            shape=(layers[0].inputs,),
            bare=layers,
            widths=[layer.outputs for layer in layers],
            shown=[shown.get(name) for name in order],
        )
        unused = [name for name in self.layers if name not in order]
        critic = [name for name in unused if layer_order.is_critic(self._short(name))]
        value_orders = self._orders(critic, [1])
        if len(value_orders) != 1 or layers[-1].outputs == 1:
            return stack
        value_head = [self.layers[name] for name in value_orders[0]]
        in_head = [layer_order.is_policy_head(self._short(name)) for name in order]
        trunk = in_head.index(True) if any(in_head) else len(order) - 1
        if value_head[0].inputs != layers[trunk].inputs:  # it takes the action too, or the like
            return stack
        return replace(stack, value_head=value_head, trunk=trunk)

    def _networks_of(self, names: list[str], output_sizes: Collection[int]) -> dict[str, Order]:
        orders = self._orders(names, output_sizes)
        chains = {THEN.join(order): order for order in orders}
        separate = self._separate_networks(names, output_sizes)
        has_deep_submodules = any(len(order) > 1 for order in separate.values())
        is_plain = all(layer_order.is_plain(self._short(name)) for name in names)
        if separate and (has_deep_submodules or not is_plain):
            shapes = {self._shapes(order) for order in separate.values()}
            are_copies = has_deep_submodules and len(shapes) == 1
            return separate if are_copies else separate | chains
        if not is_plain and any(map(self._may_be_two_networks, orders)):
            raise LoaderNeededError(
                f"its layers ({_listed(self.layers)}) may be one network or two. {_NAME_THE_LAYERS}"
            )
        return {"": orders[0]} if len(orders) == 1 else chains

    def _separate_networks(
        self, names: list[str], output_sizes: Collection[int]
    ) -> dict[str, Order]:
        """The submodules, if there are several and each is a whole network for the same input."""
        scope = _common_scope(names)
        submodules = defaultdict(list)
        for name in names:
            submodules[scope + name.removeprefix(scope).partition(".")[0]].append(name)
        networks = {}
        for submodule, members in submodules.items():
            orders = self._orders(members, output_sizes)
            if len(orders) != 1:
                return {}
            networks[submodule] = orders[0]
        input_sizes = {self.layers[order[0]].inputs for order in networks.values()}
        return networks if len(networks) > 1 and len(input_sizes) == 1 else {}

    def _may_be_two_networks(self, order: Order) -> bool:
        """Whether `order` has a score for each action midway, and starts again from an input."""
        input_size = self.layers[order[0]].inputs
        midway = [self.layers[name].inputs for name in order[1:]]
        return input_size == self._actions and input_size in midway

    def _orders(self, names: list[str], output_sizes: Collection[int]) -> list[Order]:
        layers = {name: self.layers[name] for name in names}
        defined = None if self._is_sorted else tuple(names)
        return layer_order.possible_orders(layers, output_sizes, defined)

    def _shapes(self, order: Order) -> tuple[tuple[int, ...], ...]:
        return tuple(self.layers[name].weight.shape for name in order)

    def _short(self, name: str) -> str:
        return name.removeprefix(self._scope)


def _common_scope(names: Collection[str]) -> str:
    """The submodule that holds all the layers of these `names`, such as "module.net.", or ""."""
    scope = ""
    for parts in zip(*(name.split(".")[:-1] for name in names), strict=False):
        if len(set(parts)) > 1:
            break
        scope += parts[0] + "."
    return scope


def _check_names(order: Order) -> None:
    """Refuse layers that are named as in a residual network. Weights cannot show the skip."""
    named = [name for name in order if _RESIDUAL.search(name)]
    if named:
        raise LoaderNeededError(
            f"the name {named[0]} suggests a skip connection, which weights cannot show. If its "
            f"layers just run one after another, give `--key {THEN.join(order)}`."
        )


def _check_numbering(order: Order) -> None:
    """Refuse a Sequential whose numbers show layers without weights that cannot be guessed."""
    numbers_by_sequential = defaultdict(list)
    for name in order:
        sequential, _, number = name.rpartition(".")
        if number.isdecimal():
            numbers_by_sequential[sequential].append(int(number))
    for numbers in numbers_by_sequential.values():
        numbers.sort()
        gaps = [after - before - 1 for before, after in pairwise(numbers)]
        has_too_many = (
            numbers[0] > _MAX_UNSEEN_AT_START or max(gaps, default=0) > _MAX_UNSEEN_BETWEEN
        )
        lacks_an_activation = 0 in gaps and any(gaps)
        if has_too_many or lacks_an_activation:
            raise LoaderNeededError(
                f"the numbers of its layers ({', '.join(order)}) show layers without weights that "
                "are not one activation after each. Save the whole Sequential. Or, if only the "
                f"activations matter, give `--key {THEN.join(order)}` and one for each layer "
                "with --activation."
            )


def _listed(layers: Mapping[str, Dense]) -> str:
    sizes = [f"{name} {layer.inputs}-{layer.outputs}" for name, layer in layers.items()]
    return ", ".join(sizes[:12])
