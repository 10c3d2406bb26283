"""Following the connections of a Sequential or Functional model, and of the models inside it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from arena.core.errors import LoaderNeededError
from arena.importers.structure.networks.keras.activations import is_built_in
from arena.importers.structure.networks.keras.layer import Conversion, Layer, Tensor, plain
from arena.importers.structure.networks.keras.layers import build, unknown_layer
from arena.importers.structure.networks.keras.weights import Place, snake_case

# A layer or a model as its file describes it: a class_name, a config and perhaps inbound_nodes.
Saved = Mapping[str, Any]

_FUNCTIONAL = ("Functional", "Model")
MODELS = ("Sequential", *_FUNCTIONAL)


class _Source(NamedTuple):
    """One `output` of one `call` of the `layer` with that name. A shared layer has many calls."""

    layer: str
    call: int
    output: int


def layers_of(model: Saved) -> list[Saved]:
    """The layers of a saved `model`."""
    config = model["config"]
    return list(config if isinstance(config, list) else config["layers"])  # a list before Keras 2.2


def run(
    conversion: Conversion, saved: Saved, inputs: Sequence[Tensor], places: Sequence[Place] = ()
) -> list[Tensor]:
    """Add a layer or a whole model to the graph, and return its outputs.

    Args:
        conversion: The graph and the file's weights.
        saved: The layer or model.
        inputs: What it is called with.
        places: Where it is in the outermost model. That model itself has none.
    """
    kind = saved["class_name"]
    if not is_built_in(saved.get("module")):
        raise unknown_layer(f"{saved['module']}.{kind}", saved["config"].get("name"))
    if kind == "Sequential":
        outputs = list(inputs)
        for place, layer in _placed(saved):
            outputs = run(conversion, layer, outputs, [*places, place])
        return outputs
    if kind in _FUNCTIONAL:
        return _run_functional(conversion, saved, inputs, places)
    return [build(Layer(conversion, kind, saved["config"], places), inputs)]


def _placed(model: Saved) -> Iterator[tuple[Place, Saved]]:
    """Each layer of `model` with its place. Folders are numbered by class: dense, dense_1, ..."""
    seen = Counter[str]()
    for layer in layers_of(model):
        stem = snake_case(layer["class_name"])
        folder = f"{stem}_{seen[stem]}" if seen[stem] else stem
        seen[stem] += 1
        yield Place(layer.get("name") or layer["config"]["name"], folder), layer


def _run_functional(
    conversion: Conversion, model: Saved, inputs: Sequence[Tensor], places: Sequence[Place]
) -> list[Tensor]:
    layers = {place.name: (place, layer) for place, layer in _placed(model)}
    waiting, outputs = _connections(model, conversion.keras_3)
    tensors: dict[_Source, Tensor] = {}

    def call(name: str, number: int, arguments: Sequence[Tensor]) -> None:
        place, layer = layers[name]
        for index, tensor in enumerate(run(conversion, layer, arguments, [*places, place])):
            tensors[_Source(name, number, index)] = tensor

    entries = _sources(model["config"]["input_layers"])
    if len(entries) != len(inputs):
        names = ", ".join(entry.layer for entry in entries)
        raise LoaderNeededError(f"it takes {len(entries)} inputs ({names}), and arena gives one.")
    if len(entries) > 1 and isinstance(model["config"]["input_layers"], dict):
        raise LoaderNeededError("a model inside it takes its inputs by name.")
    for entry, tensor in zip(entries, inputs, strict=True):
        call(entry.layer, 0, [tensor])

    while waiting:
        count = len(waiting)
        for (name, number), sources in list(waiting.items()):
            if all(source in tensors for source in sources):
                call(name, number, [tensors[source] for source in sources])
                del waiting[name, number]
        if len(waiting) == count:
            name, _ = next(iter(waiting))
            raise LoaderNeededError(f"arena cannot tell what its layer {name} is connected to.")
    return [tensors[source] for source in outputs]


def _connections(
    model: Saved, keras_3: bool
) -> tuple[dict[tuple[str, int], list[_Source]], list[_Source]]:
    """The inputs of each call, by the layer's name and the call's number, and the model's outputs.

    Calls are numbered from 0 here. Keras counts the making of a nested model as its first call:
    Keras 3 only among the outputs, and Keras 2 everywhere, but not for every Sequential.
    """
    calls = {}
    for layer in layers_of(model):
        for number, node in enumerate(layer.get("inbound_nodes", [])):
            calls[layer["name"], number] = _arguments(layer["name"], plain(node))
    outputs = _sources(model["config"]["output_layers"])

    if keras_3:
        nested = {layer["name"] for layer in layers_of(model) if layer["class_name"] in _FUNCTIONAL}
        return calls, _renumbered(outputs, nested)
    used = [source for sources in (outputs, *calls.values()) for source in sources]
    nested = {layer["name"] for layer in layers_of(model) if layer["class_name"] in MODELS}
    from_one = nested - {source.layer for source in used if source.call == 0}
    calls = {call: _renumbered(sources, from_one) for call, sources in calls.items()}
    return calls, _renumbered(outputs, from_one)


def _renumbered(sources: Sequence[_Source], from_one: set[str]) -> list[_Source]:
    """`sources` with calls counted from 0, where the layers `from_one` count them from 1."""
    return [
        source._replace(call=max(source.call - 1, 0)) if source.layer in from_one else source
        for source in sources
    ]


def _arguments(name: str, node: Any) -> list[_Source]:
    """The inputs of one call of the layer `name`. Any other argument must be switched off."""
    if isinstance(node, dict):
        positional = node["args"]
        keywords = list(node["kwargs"].items())
    else:  # Keras 2 writes [layer, call, output, keywords] for each input
        positional = [node] if isinstance(node[0], str) else node
        keywords = [item for source in positional for extra in source[3:] for item in extra.items()]
    for key, value in keywords:
        values = value if isinstance(value, list) else [value]
        if key not in ("training", "mask") or any(values):
            raise LoaderNeededError(
                f"its layer {name} is called with the argument {key}, which arena does not read."
            )
    try:
        return _sources(positional)
    except TypeError:
        raise LoaderNeededError(
            f"its layer {name} is called with a constant, which arena does not read."
        ) from None


def _sources(structure: Any) -> list[_Source]:
    """The tensors that nested lists and dicts refer to. Anything else in them is a TypeError."""
    structure = plain(structure)
    if isinstance(structure, dict):
        if structure.get("class_name") == "__keras_tensor__":
            return _sources(structure["config"]["keras_history"])
        structure = list(structure.values())
    elif not isinstance(structure, list):
        raise TypeError(f"{structure} is not a tensor")
    elif structure and isinstance(structure[0], str):
        return [_Source(*structure[:3])]
    return [source for item in structure for source in _sources(item)]
