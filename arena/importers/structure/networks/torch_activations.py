"""torch's activations as ONNX operators, and the names that --activation has for them."""

from collections.abc import Mapping
from typing import Any

from arena.policy.graphs import Graph

# The class that each value of --activation stands for, and its settings.
NAMED: dict[str, tuple[str, dict[str, Any]]] = {
    "linear": ("Identity", {}),
    "relu": ("ReLU", {}),
    "leaky_relu": ("LeakyReLU", {"negative_slope": 0.01}),
    "elu": ("ELU", {"alpha": 1}),
    "tanh": ("Tanh", {}),
    "sigmoid": ("Sigmoid", {}),
    "silu": ("SiLU", {}),
    "gelu": ("GELU", {"approximate": "none"}),
    "softplus": ("Softplus", {"beta": 1, "threshold": 20}),
}
_OPERATORS = {
    "Identity": "Identity",
    "ReLU": "Relu",
    "Tanh": "Tanh",
    "Sigmoid": "Sigmoid",
    "SELU": "Selu",
    "Softsign": "Softsign",
}


def name_of(kind: str | None, settings: Mapping[str, Any]) -> str | None:
    """The value of --activation for the class `kind` with these `settings`, if there is one."""
    for name, (named_kind, defaults) in NAMED.items():
        if kind == named_kind and all(
            settings.get(key, one) == one for key, one in defaults.items()
        ):
            return name
    return None


def add_named(graph: Graph, x: str, name: str) -> str:
    """Applies to the tensor `x` the activation that --activation calls `name`."""
    if name == "softmax":
        return graph.op("Softmax", x)
    activated = add(graph, x, *NAMED[name])
    assert activated
    return activated


def add(graph: Graph, x: str, kind: str | None, settings: Mapping[str, Any]) -> str | None:
    """Applies an activation to the tensor `x`. It is None if `kind` is no known activation.

    Args:
        graph: The graph that `x` is in.
        x: The tensor's name.
        kind: The name of the class in `torch.nn`.
        settings: The layer's attributes.
    """
    op = graph.op
    match kind:
        case str() if kind in _OPERATORS:
            return op(_OPERATORS[kind], x)
        case "LeakyReLU":
            return op("LeakyRelu", x, alpha=float(settings["negative_slope"]))
        case "ELU":
            return op("Elu", x, alpha=float(settings["alpha"]))
        case "CELU":
            return op("Celu", x, alpha=float(settings["alpha"]))
        case "GELU":
            return op("Gelu", x, approximate=settings.get("approximate", "none"))
        case "SiLU":
            return op("Mul", x, op("Sigmoid", x))
        case "Mish":
            return op("Mul", x, op("Tanh", op("Softplus", x)))
        case "Hardtanh" | "ReLU6":
            return op("Clip", x, float(settings["min_val"]), float(settings["max_val"]))
        case "Hardsigmoid":
            return op("HardSigmoid", x, alpha=1 / 6, beta=0.5)
        case "Hardswish":
            return op("Mul", x, op("HardSigmoid", x, alpha=1 / 6, beta=0.5))
        case "Softplus":
            beta = float(settings["beta"])
            scaled = op("Mul", x, beta)
            is_linear = op("Greater", scaled, float(settings["threshold"]))
            return op("Where", is_linear, x, op("Div", op("Softplus", scaled), beta))
    return None
