"""Networks in the form that arena stored before it had one form: lists of layers.

Run with a release of that time first on PYTHONPATH, this file records their hashes and moves in
files/layered_moves.json.
"""

import json
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from arena.core.luck import Luck
from arena.envs.registry import make
from arena.policy.artifact import Artifact
from arena.policy.loading import load

RECORD = Path(__file__).parent / "files" / "layered_moves.json"
ENV = make("connect-four")
OWN_OTHER = [[[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]], [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0]]]
GREEDY = {
    "ties": "first",
    "softmax": None,
    "missing": 0.0,
    "illegal": "mask",
    "values_for": "mover",
}
ACTIVATIONS = ["relu", "leaky_relu", "elu", "tanh", "sigmoid", "silu", "gelu", "softplus"]


def normal(*shape, dtype="float32"):
    return np.random.RandomState(sum(shape)).normal(0, 0.3, shape).astype(dtype)


def dense(inputs, outputs, dtype="float32"):
    weight = normal(inputs, outputs, dtype=dtype)
    return {"op": "dense", "weight": weight, "bias": normal(outputs, dtype=dtype)}


def layered(*layers, channels="first", **rule):
    """The artifact of `layers`, each of which is an op's name, or its settings and arrays."""
    listed = []
    arrays = {}
    for index, layer in enumerate(layers):
        parts = {"op": layer} if isinstance(layer, str) else dict(layer)
        for name in ("weight", "bias", "model"):
            if name in parts:
                arrays[f"{index}.{name}"] = parts.pop(name)
        listed.append(parts)
    encoding = {"numbers": OWN_OTHER, "channels": channels, "states": 0}
    settings = {"layers": listed, "encoding": encoding, "rule": GREEDY | rule, "seats": [0, 1]}
    return Artifact("network", ENV.spec, settings, arrays)


def two_heads(batch, weight=None):
    """An ONNX model whose value head comes first. With no `batch`, it has no such axis."""
    shape = [84] if batch is None else [batch, 2, 6, 7]
    graph = helper.make_graph(
        [
            helper.make_node("Reshape", ["board", "shape"], ["flat"]),
            helper.make_node("MatMul", ["flat", "v"], ["outlook"]),
            helper.make_node("MatMul", ["flat", "w"], ["q"]),
        ],
        "two heads",
        [helper.make_tensor_value_info("board", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("outlook", "q")],
        [
            numpy_helper.from_array(np.array([-1 if batch == "n" else batch or 1, 84]), "shape"),
            numpy_helper.from_array(normal(84, 1), "v"),
            weight or numpy_helper.from_array(normal(84, 7), "w"),
        ],
    )
    model = helper.make_model(graph, ir_version=6, opset_imports=[helper.make_opsetid("", 11)])
    return model.SerializeToString()


def onnx_layer(model):
    return {"op": "onnx", "model": np.frombuffer(model, np.uint8)}


def convolutional(padding, strides, cells, dtype="float32"):
    kernel = {"weight": normal(2, 3, 2, 4, dtype=dtype), "bias": normal(4, dtype=dtype)}
    return layered(
        {"op": "reshape", "shape": [6, 7, 2]},
        {"op": "conv", "strides": strides, "padding": padding, **kernel},
        {"op": "scale", "weight": normal(4) + 1, "bias": normal(4)},
        {"op": "leaky", "slope": 0.3},
        dense(4, 3),
        {"op": "reshape", "shape": [3 * cells]},
        dense(3 * cells, 7),
        channels="last",
    )


def networks():
    """Every kind of layer, in each precision, and outputs that tie or nearly do."""
    found = {
        f"{name} {dtype}": layered(dense(84, 16, dtype), name, dense(16, 7, dtype))
        for name in ACTIVATIONS
        for dtype in ("float16", "float32", "float64")
    }
    last = dense(84, 7)
    close = {"op": "dense", "weight": 1 + 1e-10 * normal(84, 7, dtype="float64")}
    return found | {
        "apart only in float64": layered(last | close | {"bias": np.zeros(7)}),
        "tied at zero": layered(last | {"bias": last["bias"] - 1}, "relu", ties="last"),
        "tied at random": layered(last | {"bias": last["bias"] - 1}, "relu", ties="random"),
        "small sigmoids": layered(last | {"bias": last["bias"] - 30}, "sigmoid"),
        "large tanhs": layered(last | {"bias": last["bias"] + 3}, "tanh"),
        "probabilities": layered(last, "softmax", "log", softmax=1.0, ties="random"),
        "afterstates": layered(dense(84, 16), "relu", dense(16, 1)),
        "same padding": convolutional("same", [2, 2], 12),
        "valid padding": convolutional("valid", [1, 2], 15),
        "float64 kernel": convolutional("same", [1, 1], 42, "float64"),
        **{f"onnx {batch}": layered(onnx_layer(two_heads(batch))) for batch in ("n", 1, 7, None)},
    }


def positions():
    """200 positions of 8 to 17 stones, some of them more than once."""
    random = np.random.RandomState(0)
    found = []
    for _ in range(16):
        states = ENV.position("")
        for stones in range(17):
            states = ENV.place(states, random.choice(np.flatnonzero(ENV.legal(states)), 1))
            if stones >= 7:
                found.append(states)
    return np.concatenate(found + found[::4])


def record_of(artifact, states):
    moves = load(artifact, ENV).moves(states, Luck.plain(len(states)))
    return {"hash": artifact.hash, "moves": "".join(map(str, moves))}


if __name__ == "__main__":
    records = {name: record_of(artifact, positions()) for name, artifact in networks().items()}
    RECORD.write_text(json.dumps(records, indent=1) + "\n")
