"""A torch file plays as torch plays it, or is asked about or refused."""

import io
import json
import pickle
import random
import warnings
from collections import OrderedDict

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import torch
from torch import nn

from arena import AmbiguousFileError, PolicyFileError
from arena.core.errors import LoaderNeededError
from arena.importers.layout import Layout
from arena.importers.read import from_files
from arena.importers.request import Request
from arena.policy.q_policy import QPolicy

from support import TABLES, TTT

STATES = TABLES.states[::40]
CELLS = torch.tensor(TTT.observe(STATES))
MOVERS = torch.tensor(TABLES.movers[::40])[:, None]
OWN = CELLS.eq(1 + MOVERS).float()
OTHER = CELLS.eq(2 - MOVERS).float()
SIGNS = OWN - OTHER
PLANES = torch.stack([OWN, OTHER], 1).reshape(-1, 2, 3, 3)
MARKS = {"marks": "empty=0,own=1,other=-1"}


def read(contents, **options):
    layout = Layout.of({"ties": "first", "seats": "both", **options})
    return from_files([contents], Request(None, layout))


def assert_plays(imported, outputs):
    q_values = QPolicy(TTT, imported.artifact).values(STATES)
    np.testing.assert_allclose(q_values, outputs.detach().numpy(), atol=2e-4, rtol=1e-4)


def saved(value, **options):
    file = io.BytesIO()
    torch.save(value, file, **options)
    return file.getvalue()


def as_npz(weights):
    file = io.BytesIO()
    np.savez(file, **{name: tensor.numpy() for name, tensor in weights.items()})
    return file.getvalue()


def as_json(weights, **options):
    lists = {name: tensor.tolist() for name, tensor in weights.items()}
    return json.dumps(lists, **options).encode()


def as_nested_json(weights):
    layers = {}
    for name, tensor in weights.items():
        layer, _, kind = name.rpartition(".")
        layers.setdefault(layer, {})[kind] = tensor.tolist()
    return json.dumps(layers).encode()


SAVES = {
    "state_dict": saved,
    "old format": lambda weights: saved(weights, _use_new_zipfile_serialization=False),
    "pickle": pickle.dumps,
    "checkpoint": lambda weights: saved({"model": weights, "epoch": 3, "td_mean": [0.5]}),
    "parallel": lambda weights: saved({f"module.{name}": one for name, one in weights.items()}),
    "safetensors": lambda weights: safetensors.torch.save(dict(weights)),
    "npz": as_npz,
    "json": as_json,
    "sorted json": lambda weights: as_json(weights, sort_keys=True),
    "nested json": as_nested_json,
}


def seeded(seed):
    torch.manual_seed(seed)
    return random.Random(seed)


def activation(rng, channels):
    makers = [
        *(nn.ReLU, nn.Tanh, nn.Sigmoid, nn.SiLU, nn.SELU, nn.Mish, nn.Softsign, nn.ReLU6),
        *(nn.Hardswish, nn.Hardsigmoid, nn.Dropout, nn.Identity, nn.GELU, nn.PReLU),
        lambda: nn.LeakyReLU(rng.random()),
        lambda: nn.ELU(rng.uniform(0.1, 3)),
        lambda: nn.CELU(rng.uniform(0.1, 3)),
        lambda: nn.GELU("tanh"),
        lambda: nn.Softplus(rng.uniform(0.2, 5), rng.choice([1, 20])),
        lambda: nn.Hardtanh(-rng.random(), rng.random()),
        lambda: nn.PReLU(channels),
        lambda: nn.Softmax(rng.choice([1, -1])),
        lambda: nn.LogSoftmax(rng.choice([1, -1])),
    ]
    return rng.choice(makers)()


def plane_layer(rng, shape):
    channels = shape[0]
    mode = rng.choice(["zeros", "reflect", "replicate", "circular"])
    flag = rng.random() < 0.5
    makers = [
        lambda: nn.Conv2d(channels, 4, (2, 3), rng.choice([1, 2]), 1, bias=flag, padding_mode=mode),
        lambda: nn.Conv2d(channels, 4, 2, padding="same", dilation=rng.choice([1, 2]), groups=2),
        lambda: nn.MaxPool2d(2, rng.choice([1, 2]), rng.choice([0, 1]), ceil_mode=flag),
        lambda: nn.AvgPool2d(2, rng.choice([1, 2]), 1, count_include_pad=flag),
        lambda: nn.AdaptiveAvgPool2d((1, None)),
        lambda: nn.AdaptiveMaxPool2d(1),
        lambda: nn.BatchNorm2d(channels, eps=0.1, affine=flag),
        lambda: nn.GroupNorm(2, channels, eps=0.1, affine=flag),
        lambda: nn.LayerNorm(shape[rng.randrange(3) :], eps=0.1, elementwise_affine=flag),
        lambda: activation(rng, channels),
    ]
    return rng.choice(makers)()


def random_sequential(rng, inputs):
    """A network with random layers and settings, for flat `inputs` or planes."""
    network = nn.Sequential()
    if inputs.ndim == 4:
        network.append(nn.Conv2d(2, 4, 3, padding=rng.choice([1, 2])))
        for _ in range(4):
            shape = network.eval()(inputs).shape[1:]
            if min(shape) > 1:
                network.append(plane_layer(rng, shape))
        network.append(nn.Flatten())
    for width in rng.choices([6, 9, 12], k=2):
        linear = nn.Linear(network.eval()(inputs).shape[1], width, bias=rng.random() < 0.8)
        norm = rng.choice([nn.Identity, nn.BatchNorm1d, lambda size: nn.LayerNorm(size, eps=0.1)])
        network.append(nn.Sequential(linear, norm(width), activation(rng, width)))
    network.append(nn.Linear(width, 9))
    for name, tensor in network.state_dict().items():
        if tensor.is_floating_point():
            tensor += torch.rand_like(tensor) - (0 if name.endswith("var") else 0.5)
    return network.eval()


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("seed", range(60))
def test_a_whole_sequential_plays_as_in_torch(seed):
    rng = seeded(seed)
    inputs, options = rng.choice([(SIGNS, MARKS), (PLANES, {"planes": "own,other"})])
    network = random_sequential(rng, inputs)
    old_format = saved(network, _use_new_zipfile_serialization=False)
    contents = rng.choice([saved(network), saved({"model": network}), old_format])
    assert_plays(read(contents, **options), network(inputs))


def dense_layers(names, widths):
    sizes = [9, *widths, 9]
    return {name: nn.Linear(*sizes[index : index + 2]) for index, name in enumerate(names)}


def run(layers, inputs=SIGNS):
    *hidden, last = layers
    for layer in hidden:
        inputs = layer(inputs).relu()
    return last(inputs)


def weights_of(layers):
    return OrderedDict(
        (f"{name}.{kind}", tensor)
        for name, layer in layers.items()
        for kind, tensor in layer.state_dict().items()
    )


PLAIN_NAMES = [
    [f"fc{number}" for number in range(1, 13)],
    [f"net.{number}" for number in range(0, 14, 2)],
    ["layers.0", "layers.1", "layers.2", "layers.3"],
    ["input_layer", "hidden1", "hidden2", "output_layer"],
]


@pytest.mark.parametrize("form", SAVES)
@pytest.mark.parametrize("names", PLAIN_NAMES, ids=lambda names: names[0])
def test_plain_weights_are_read_however_they_are_saved(names, form):
    rng = seeded(len(form))
    layers = dense_layers(names, [rng.choice([9, 12])] * (len(names) - 1))
    imported = read(SAVES[form](weights_of(layers)), **MARKS, activation="relu")
    assert_plays(imported, run(layers.values()))


@pytest.mark.parametrize("seed", range(24))
def test_layers_defined_in_any_order_are_read_rightly_or_asked_about(seed):
    rng = seeded(seed)
    names = rng.sample(["embed", "mix", "think", "decide", "squeeze"], 4)
    widths = rng.choices([7, 12, 16], k=3)
    layers = dense_layers(names, widths)
    shuffled = dict(rng.sample(list(layers.items()), 4))
    contents = SAVES[rng.choice(["state_dict", "safetensors", "sorted json"])](weights_of(shuffled))
    if len(set(widths)) == 1:  # the two middle layers fit either way round
        with pytest.raises(AmbiguousFileError) as raised:
            read(contents, **MARKS, activation="relu")
        assert "+".join(names) in [candidate["key"] for candidate in raised.value.candidates]
        imported = read(contents, **MARKS, activation="relu", key="+".join(names))
    else:
        imported = read(contents, **MARKS, activation="relu")
    assert_plays(imported, run(layers.values()))


def test_names_and_the_order_of_definition_that_disagree_are_a_question():
    seeded(0)
    layers = dense_layers(["fc1", "fc3", "fc2", "fc4"], [12, 12, 12])
    with pytest.raises(AmbiguousFileError):
        read(saved(weights_of(layers)), **MARKS, activation="relu")


@pytest.mark.parametrize("form", ["state_dict", "safetensors", "json"])
@pytest.mark.parametrize("names", [("online", "target"), ("eval_net", "target_net"), ("q1", "q2")])
def test_two_networks_are_a_question(names, form):
    seeded(0)
    networks = {name: dense_layers([f"{name}.0", f"{name}.2"], [12]) for name in names}
    contents = SAVES[form](weights_of(networks[names[0]] | networks[names[1]]))
    with pytest.raises(AmbiguousFileError) as raised:
        read(contents, **MARKS, activation="relu")
    assert {candidate["key"] for candidate in raised.value.candidates} == set(names)
    for name, layers in networks.items():
        assert_plays(read(contents, **MARKS, activation="relu", key=name), run(layers.values()))


def test_two_networks_without_submodules_are_not_chained():
    seeded(0)
    online = dense_layers(["fc1", "fc2"], [12])
    contents = saved(weights_of(online | dense_layers(["target_fc1", "target_fc2"], [12])))
    with pytest.raises(LoaderNeededError, match="one network or two"):
        read(contents, **MARKS, activation="relu")
    assert_plays(read(contents, **MARKS, activation="relu", key="fc1+fc2"), run(online.values()))


@pytest.mark.parametrize("form", ["state_dict", "safetensors"])
@pytest.mark.parametrize(
    ("policy", "trunk", "value"),
    [
        (["fc1", "fc2", "policy"], 2, ["value"]),
        (["shared.0", "shared.2", "pi.0", "pi.2"], 2, ["v.0", "v.2"]),
        (["actor.0", "actor.2"], 0, ["critic.0", "critic.2"]),
    ],
)
def test_the_value_head_is_kept(policy, trunk, value, form):
    seeded(0)
    layers = dense_layers(policy, [12] * (len(policy) - 1))
    sizes = [12 if trunk else 9, *[12] * (len(value) - 1), 1]
    head = {name: nn.Linear(*sizes[index : index + 2]) for index, name in enumerate(value)}
    imported = read(SAVES[form](weights_of(head | layers)), **MARKS, activation="relu")
    assert_plays(imported, run(layers.values()))
    [model] = [array for array in imported.artifact.arrays.values() if array.dtype == np.uint8]
    [values] = onnxruntime.InferenceSession(model.tobytes()).run(
        ["value"], {"input": SIGNS.numpy()}
    )
    expected = run([*list(layers.values())[:trunk], *head.values()])
    np.testing.assert_allclose(values, expected.detach().numpy(), atol=1e-5)


class Own(nn.Module):
    """A module of its author's own class, with any attributes."""

    def __init__(self, **attributes):
        super().__init__()
        for name, attribute in attributes.items():
            setattr(self, name, attribute)


def mlp(*middle):
    return nn.Sequential(nn.Linear(9, 12), *middle, nn.Linear(12, 9))


def test_a_module_of_its_author_s_class_is_never_taken_for_its_sequential_unasked():
    network = mlp(nn.ELU())
    contents = saved(Own(net=network, loss=nn.MSELoss(), gamma=0.9))
    for options in ({}, {"activation": "relu"}):
        with pytest.raises(PolicyFileError, match="activation"):
            read(contents, **MARKS, **options)
    assert_plays(read(contents, **MARKS, activation="elu"), network(SIGNS))
    assert_plays(read(contents, **MARKS, key="net"), network(SIGNS))


def double(_module, _inputs, output):
    return 2 * output


def hooked():
    network = mlp(nn.ReLU())
    network[0].register_forward_hook(double)
    return network


def quantised():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch.ao.quantization.quantize_dynamic(mlp(nn.ReLU())).state_dict()


def plain():
    return mlp(nn.ReLU()).state_dict()


def whole_numbers():
    return {name: (100 * tensor).to(torch.int8) for name, tensor in plain().items()}


REFUSED = {
    r"1 \(Own\)": lambda: mlp(Own()),
    r"1 \(Threshold\)": lambda: mlp(nn.Threshold(0.1, 2)),
    "dim=0": lambda: nn.Sequential(nn.Flatten(), mlp(nn.Softmax(0))),
    "running statistics": lambda: mlp(nn.BatchNorm1d(12, track_running_stats=False)),
    "Embedding": lambda: nn.Sequential(nn.Embedding(3, 1), nn.Flatten(), mlp()),
    "layer 0 has a hook": hooked,
    r"act \(Softplus\)": lambda: Own(net=mlp(), act=nn.Softplus(5)),
    r"net.2 \(Tanh\)": lambda: Own(net=mlp(nn.ReLU(), nn.Tanh())),
    r"scale \(float\)": lambda: Own(net=mlp(nn.ReLU()), scale=0.5),
    "1.weight": lambda: mlp(nn.PReLU()).state_dict(),
    "embedding.weight": lambda: Own(embedding=nn.Embedding(9, 9), fc=nn.Linear(9, 9)).state_dict(),
    "offset": lambda: plain() | {"offset": torch.ones(9)},
    "obs_mean": lambda: {"model": plain(), "obs_mean": torch.ones(9)},
    "whole numbers": whole_numbers,
    "quantised": quantised,
    r"\(0, 4\)": lambda: mlp(nn.ReLU(), nn.Tanh(), nn.Dropout()).state_dict(),
    r"\(0, 1, 3\)": lambda: mlp(nn.Linear(12, 12), nn.ReLU()).state_dict(),
    "at actor, .* critic instead": lambda: {
        "actor": mlp(nn.LayerNorm(12)).state_dict(),
        "critic": nn.Linear(9, 1).state_dict(),
    },
}


@pytest.mark.parametrize("culprit", REFUSED)
def test_what_cannot_be_read_is_named(culprit):
    with pytest.raises(LoaderNeededError, match=culprit):
        read(saved(REFUSED[culprit]()), **MARKS, activation="relu")


def test_a_key_does_not_leave_statistics_behind():
    weights = Own(online=mlp(nn.ReLU())).state_dict() | {"obs_rms.mean": torch.ones(9)}
    with pytest.raises(LoaderNeededError, match=r"obs_rms\.mean"):
        read(saved(weights), **MARKS, activation="relu", key="online")
