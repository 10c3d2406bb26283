"""The order in which dense layers run, which a state_dict does not record.

The evidence is their shapes, then their names. The order in which they were defined can cast doubt
on the names, but proves nothing alone.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import islice, pairwise

from arena.importers.structure.networks.stack import Dense

# The names of layers, from the first that runs to the last.
Order = tuple[str, ...]

MAX_ORDERS = 6
_MAX_STEPS = 20_000
_MAX_LAYERS = 100

_INPUT_WORDS = {"input", "in", "first"}
_OUTPUT_WORDS = {"output", "out", "head", "final", "last"}
_LAYER_WORDS = {"fc", "l", "lin", "linear", "layer", "layers", "dense", "affine", "h", "hidden"}
_TRUNK_WORDS = {"shared", "trunk", "body", "backbone", "base", "encoder", "feature", "features"}
_POLICY_WORDS = {"policy", "pi", "actor", "action", "advantage", "adv"}
_CRITIC_WORDS = {"value", "values", "val", "critic", "v", "vf"}


def possible_orders(
    layers: Mapping[str, Dense], output_sizes: Collection[int], defined: Order | None
) -> list[Order]:
    """The orders of all the `layers` that the evidence leaves open, or none if there are many.

    Args:
        layers: The layers by their names.
        output_sizes: The sizes that the last layer may have.
        defined: The order in which they were defined, if the file keeps it.
    """
    if not layers or len(layers) > _MAX_LAYERS:
        return []
    earlier = {name: {other for other in layers if _precedes(other, name)} for name in layers}
    orders = _chains(layers, output_sizes, earlier)
    if not orders:
        orders = _chains(layers, output_sizes, {name: set() for name in layers})
    if not orders:
        return []
    if defined and defined not in orders:
        ends_rightly = layers[defined[-1]].outputs in output_sizes
        if ends_rightly and joins_up([layers[name] for name in defined]):
            orders.append(defined)
    return orders if len(orders) <= MAX_ORDERS else []


def joins_up(layers: list[Dense]) -> bool:
    """Whether each of the `layers` takes what the one before it gives."""
    return all(before.outputs == after.inputs for before, after in pairwise(layers))


def is_critic(name: str) -> bool:
    """Whether a layer or a tensor is named as part of a value head."""
    return not _CRITIC_WORDS.isdisjoint(words(name))


def is_policy_head(name: str) -> bool:
    """Whether a layer is named as part of a policy head."""
    return not _POLICY_WORDS.isdisjoint(words(name))


def is_plain(name: str) -> bool:
    """Whether a layer's name gives only its place, as fc2 does, and not what network it is in."""
    place_words = _LAYER_WORDS | _INPUT_WORDS | _OUTPUT_WORDS
    return all(word.isdecimal() or word in place_words for word in words(name))


def words(name: str) -> list[str]:
    """The words and numbers in a name: policy, head and 2 in policyHead.2."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]{1,9}", name)]


def _chains(
    layers: Mapping[str, Dense], output_sizes: Collection[int], earlier: Mapping[str, set[str]]
) -> list[Order] | None:
    """Some orders whose shapes join up, with each layer after those that are `earlier` than it.

    It is None if the search is too long to finish.
    """
    steps = 0

    def extensions(order: Order) -> Iterator[Order]:
        nonlocal steps
        steps += 1
        if steps > _MAX_STEPS:
            return
        if len(order) == len(layers) and layers[order[-1]].outputs in output_sizes:
            yield order
        done = set(order)
        for name, layer in layers.items():
            fits = not order or layers[order[-1]].outputs == layer.inputs
            if fits and name not in done and earlier[name] <= done:
                yield from extensions((*order, name))

    orders = list(islice(extensions(()), MAX_ORDERS + 1))
    return orders if steps <= _MAX_STEPS else None


def _precedes(name: str, other: str) -> bool:
    """Whether their names say that one layer runs before the other."""
    own_words = words(name)
    other_words = words(other)
    while own_words and other_words and own_words[0] == other_words[0]:
        del own_words[0], other_words[0]
    if own_words and other_words and own_words[0].isdecimal() and other_words[0].isdecimal():
        return int(own_words[0]) < int(other_words[0])
    own_section = _section(own_words)
    other_section = _section(other_words)
    if own_section and other_section and own_section != other_section:
        return own_section == "trunk"
    return _place(own_words) < _place(other_words)


def _section(name_words: list[str]) -> str | None:
    """Whether the words of a name put it in the "trunk" or the "head", if they say."""
    if _TRUNK_WORDS.intersection(name_words):
        return "trunk"
    if _POLICY_WORDS.intersection(name_words):
        return "head"
    is_numbered_layer = (
        len(name_words) == 2 and name_words[0] in _LAYER_WORDS and name_words[1].isdecimal()
    )
    return "trunk" if is_numbered_layer else None


def _place(name_words: list[str]) -> int:
    """-1 for an input layer, 1 for an output layer, and 0 for any other."""
    if _INPUT_WORDS.intersection(name_words):
        return -1
    return 1 if _OUTPUT_WORDS.intersection(name_words) else 0
