"""Keras's activation functions, and the layers that apply one."""

from collections.abc import Callable

from arena.importers.structure.networks.keras.layer import Layer, Tensor

Builder = Callable[[Layer, Tensor], Tensor]

# The functions that are one ONNX operator, with its attributes.
_OPERATORS: dict[str, tuple[str, dict[str, float]]] = {
    "linear": ("Identity", {}),
    "relu": ("Relu", {}),
    "leaky_relu": ("LeakyRelu", {"alpha": 0.2}),
    "elu": ("Elu", {}),
    "selu": ("Selu", {}),
    "celu": ("Celu", {}),
    "gelu": ("Gelu", {}),
    "tanh": ("Tanh", {}),
    "sigmoid": ("Sigmoid", {}),
    "softplus": ("Softplus", {}),
    "softsign": ("Softsign", {}),
    "exponential": ("Exp", {}),
    "mish": ("Mish", {}),
    "hard_silu": ("HardSwish", {}),
    "hard_swish": ("HardSwish", {}),
    "softmax": ("Softmax", {"axis": -1}),
    "log_softmax": ("LogSoftmax", {"axis": -1}),
    "softmax_v2": ("Softmax", {"axis": -1}),  # as Keras 2 saves tf.nn.softmax
}


def activation(layer: Layer, x: Tensor) -> Tensor:
    """`x` after the function that the layer's "activation" setting names."""
    name = layer.setting("activation", "linear")
    if isinstance(name, dict):
        return _saved_object(layer, x)
    if name in ("silu", "swish"):
        return layer.apply("Mul", x, layer.apply("Sigmoid", x))
    if name == "relu6":
        return layer.apply("Clip", x, 0, 6)
    if name == "hard_sigmoid":
        slope = 1 / 6 if layer.conversion.keras_3 else 0.2
        return layer.apply("HardSigmoid", x, alpha=slope)
    if name not in _OPERATORS:
        raise layer.refusal(f"the activation {name}")
    operator, attributes = _OPERATORS[name]
    return layer.apply(operator, x, **attributes)


def _saved_object(layer: Layer, x: Tensor) -> Tensor:
    """An activation that is itself a layer, as in Dense(8, activation=LeakyReLU(0.1))."""
    saved = layer.setting("activation")
    kind = saved["class_name"]
    if kind not in ACTIVATION_LAYERS or not is_built_in(saved.get("module")):
        name = saved["config"] if kind == "function" else kind
        raise layer.refusal(f"the activation {name}")
    inner = Layer(layer.conversion, kind, saved["config"], layer.places)
    inner.check_dtype()
    y = ACTIVATION_LAYERS[kind](inner, x)
    inner.check_all_read()
    return y


def is_built_in(module: str | None) -> bool:
    """Whether a class saved with that `module` is Keras's own. An .h5 file names no modules."""
    return module is None or module.partition(".")[0] in ("keras", "tf_keras")


def _relu(layer: Layer, x: Tensor) -> Tensor:
    threshold = float(layer.setting("threshold", 0))
    slope = layer.setting("negative_slope", 0)
    ceiling = layer.setting("max_value")
    y = layer.apply("ThresholdedRelu", x, alpha=threshold) if threshold else layer.apply("Relu", x)
    if ceiling is not None:
        y = layer.apply("Min", y, ceiling)
    if slope:
        below = layer.apply("Min", layer.apply("Sub", x, threshold), 0)
        y = layer.apply("Add", y, layer.apply("Mul", below, slope))
    return y


def _leaky_relu(layer: Layer, x: Tensor) -> Tensor:
    slope = layer.setting("negative_slope", layer.setting("alpha", 0.3))
    return layer.apply("LeakyRelu", x, alpha=float(slope))


def _elu(layer: Layer, x: Tensor) -> Tensor:
    return layer.apply("Elu", x, alpha=float(layer.setting("alpha", 1)))


def _softmax(layer: Layer, x: Tensor) -> Tensor:
    axes = layer.axes(x)
    if len(axes) != 1:
        raise layer.refusal("several axes")
    return layer.apply("Softmax", x, axis=axes[0])


ACTIVATION_LAYERS: dict[str, Builder] = {
    "Activation": activation,
    "ReLU": _relu,
    "LeakyReLU": _leaky_relu,
    "ELU": _elu,
    "Softmax": _softmax,
}
