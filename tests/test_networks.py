"""Networks must give the values that their own library gives."""

import io
import json
import pickle
import zipfile
from argparse import Namespace
from collections import deque
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
from test_tables import read, saved
from torch import nn

from arena import AmbiguousFileError, ArenaError, PolicyFileError
from arena.policy.q_policy import QPolicy

from support import TABLES, TTT, chances, first_free, free, win_else_random

FILES = Path(__file__).parent / "files"
OUTPUTS = json.loads((FILES / "outputs.json").read_text())
SIGNS = {"marks": "empty=0,own=1,other=-1"}
CELLS = TTT.observe(TABLES.states)
OWN, OTHER = (
    torch.tensor(mark == CELLS).float()
    for mark in (1 + TABLES.movers[:, None], 2 - TABLES.movers[:, None])
)


def values(imported, states=TABLES.states):
    return QPolicy(TTT, imported.artifact).values(states)


def mlp(inputs=9, outputs=9, activation=nn.ReLU):
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Linear(inputs, 12),
        activation(),
        nn.Dropout(),
        nn.Linear(12, 12),
        activation(),
        nn.Linear(12, outputs),
    ).eval()


def torch_bytes(value, **options):
    return saved(lambda file, value: torch.save(value, file, **options), value)


class ActorCritic(nn.Module):
    def __init__(self):
        super().__init__()
        network = mlp()
        self.value_head, self.out, self.shared = nn.Linear(12, 1), network[-1], network[:-1]


SAVES = {
    "state_dict": lambda net: torch_bytes(net.state_dict()),
    "old format": lambda net: torch_bytes(net.state_dict(), _use_new_zipfile_serialization=False),
    "cuda": lambda net: torch_bytes(net.state_dict(), _use_new_zipfile_serialization=False).replace(
        b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:0"
    ),
    "plain pickle": lambda net: pickle.dumps(net.state_dict()),
    "whole module": torch_bytes,
    "old whole module": lambda net: torch_bytes(net, _use_new_zipfile_serialization=False),
    "own class with a value head": lambda net: torch_bytes(ActorCritic()),
    "safetensors": lambda net: safetensors.torch.save(net.state_dict()),
    "checkpoint": lambda net: torch_bytes(
        {
            "online": net.state_dict(),
            "target": net.state_dict(),
            "optimiser": torch.optim.Adam(net.parameters()).state_dict(),
            "extras": [np.mean([1.0]), Namespace(rate=0.1), deque([1, 2]), Path("runs")],
        }
    ),
}


@pytest.mark.parametrize("form", SAVES)
def test_torch_files(form):
    imported = read(SAVES[form](mlp()), **SIGNS, activation="relu")
    assert values(imported) == pytest.approx(mlp()(OWN - OTHER).detach().numpy(), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "layer"),
    [
        ("tanh", nn.Tanh),
        ("leaky_relu", nn.LeakyReLU),
        ("elu", nn.ELU),
        ("gelu", nn.GELU),
        ("silu", nn.SiLU),
        ("sigmoid", nn.Sigmoid),
        ("softplus", nn.Softplus),
    ],
)
def test_activations_are_torch_s_and_a_sequential_names_its_own(name, layer):
    network = mlp(activation=layer)
    wanted = pytest.approx(network(OWN - OTHER).detach().numpy(), abs=1e-6)
    assert values(read(torch_bytes(network), **SIGNS)) == wanted
    assert (
        values(read(torch_bytes(network.state_dict()), **SIGNS, activation=f"{name},{name},linear"))
        == wanted
    )


@pytest.mark.parametrize("save", [torch_bytes, safetensors.torch.save])
@pytest.mark.parametrize(
    "sizes",
    [
        {"fc1": 16, "fc2": 32, "fc3": 16, "fc4": 16, "fc5": 9},
        {"input_layer": 9, "hidden": 9, "output": 9},
        {"a": 9, "values": 9},
    ],
)
def test_layers_keep_their_order(save, sizes):
    torch.manual_seed(0)
    layers = nn.ModuleDict(
        {
            f"{name}_": nn.Linear(size, sizes[name])
            for name, size in zip(sizes, [9, *sizes.values()], strict=False)
        }
    )
    imported = read(save(layers.state_dict()), **SIGNS, activation="linear", ties="first")
    assert values(imported) == pytest.approx(
        nn.Sequential(*layers.values())(OWN - OTHER).detach().numpy(), abs=1e-6
    )


@pytest.mark.parametrize(("channels", "axis"), [("first", 1), ("last", 2)])
def test_planes(channels, axis):
    inputs = torch.stack([OTHER, 1 - OWN - OTHER, OWN], axis).flatten(1)
    imported = read(torch_bytes(mlp(27)), planes="other,empty,own", channels=channels)
    assert values(imported) == pytest.approx(mlp(27)(inputs).detach().numpy(), abs=1e-6)


def test_one_value_for_the_board_after_the_move():
    found = values(read(torch_bytes(mlp(outputs=1)), **SIGNS), TTT.position("5"))[0]
    after = -torch.eye(9)[4] + torch.eye(9)
    assert np.delete(found, 4) == pytest.approx(
        np.delete(mlp(outputs=1)(after).detach().numpy(), 4), abs=1e-6
    )


@pytest.mark.parametrize(
    "name",
    ["dense.keras", "dense.h5", "bare.weights.h5", "conv.keras", "conv.h5", "ppo.zip", "dqn.zip"],
)
def test_keras_and_stable_baselines(name):
    options = (
        {"planes": "own,other"}
        if "conv" in name
        else SIGNS | ({"activation": "relu"} if "bare" in name else {})
    )
    imported = read((FILES / name).read_bytes(), **options, ties="first")
    for moves, outputs in OUTPUTS[name].items():
        assert values(imported, TTT.position(moves))[0] == pytest.approx(outputs, abs=1e-5)


def test_sampling_does_not_apply_a_second_softmax():
    imported = read((FILES / "dense.keras").read_bytes(), **SIGNS, softmax=1)
    assert QPolicy(TTT, imported.artifact).probabilities(TTT.position(""))[0, :9] == pytest.approx(
        OUTPUTS["dense.keras"][""], abs=1e-6
    )


def onnx_model(batch, weight):
    make, floats = onnx.helper, onnx.TensorProto.FLOAT
    nodes = [
        make.make_node("Flatten", ["board"], ["flat"]),
        make.make_node("MatMul", ["flat", "w"], ["q"]),
    ]
    graph = make.make_graph(
        nodes,
        "policy",
        [make.make_tensor_value_info("board", floats, [batch, 2, 3, 3])],
        [make.make_tensor_value_info("q", floats, None)],
        [weight],
    )
    return make.make_model(
        graph, ir_version=8, opset_imports=[make.make_opsetid("", 13)]
    ).SerializeToString()


WEIGHT = np.random.default_rng(0).normal(size=(18, 9)).astype(np.float32)


@pytest.mark.parametrize("batch", ["n", 1, 7])
def test_onnx(batch):
    imported = read(
        onnx_model(batch, onnx.numpy_helper.from_array(WEIGHT, "w")),
        planes="own,other",
        ties="first",
    )
    assert values(imported) == pytest.approx(torch.hstack([OWN, OTHER]).numpy() @ WEIGHT, abs=1e-5)


def test_onnx_cannot_read_another_file(tmp_path):
    weight = onnx.numpy_helper.from_array(WEIGHT, "w")
    (tmp_path / "private").write_bytes(weight.raw_data)
    onnx.external_data_helper.set_external_data(weight, "private")
    weight.ClearField("raw_data")
    with pytest.raises(PolicyFileError):
        read(onnx_model("n", weight), planes="own,other")


def test_weights_alone_are_asked_about_all_at_once():
    with pytest.raises(AmbiguousFileError) as asked:
        read(torch_bytes(mlp(18).state_dict()))
    assert all(
        {"planes", "channels", "activation"} <= candidate.keys()
        for candidate in asked.value.candidates
    )


def poisoned():
    weights = mlp().state_dict()
    weights["0.bias"][0] = torch.nan
    return torch_bytes(weights)


def scripted():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in ("model/data.pkl", "model/constants.pkl", "model/code/__torch__.py"):
            archive.writestr(name, "")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (poisoned, "NaN"),
        (scripted, "TorchScript"),
        (lambda: torch_bytes(mlp(outputs=7).state_dict()), "scores 7 actions"),
        (lambda: torch_bytes(mlp(inputs=10).state_dict()), "takes 10 inputs"),
        (
            lambda: torch_bytes(nn.Sequential(nn.Linear(9, 9), nn.LayerNorm(9)).state_dict()),
            "not a plain stack",
        ),
        (
            lambda: torch_bytes(nn.Sequential(nn.Linear(9, 5), nn.Linear(6, 8)).state_dict()),
            "one plain stack",
        ),
        (lambda: torch_bytes(mlp().state_dict())[:2000], "cut short"),
        (lambda: (FILES / "skip.keras").read_bytes(), "branches"),
        (lambda: (FILES / "ppo.zip").read_bytes(), "names its own activations"),
    ],
)
def test_networks_that_are_refused(contents, message):
    with pytest.raises(PolicyFileError, match=message):
        read(contents(), **SIGNS, activation="relu")


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.out = (
            nn.Conv2d(2, 2, 3, padding=1),
            nn.BatchNorm2d(2),
            nn.Linear(18, 9),
        )

    def forward(self, planes):
        hidden = nn.functional.dropout(
            planes + self.norm(self.conv(planes)), training=self.training
        ).flatten(1)
        return hidden.sum(1), self.out(hidden)


def test_a_live_module_plays_in_evaluation_mode_and_is_left_as_it_was(api):
    module = Residual()
    api.register(
        "live", module, encoder=lambda board: np.stack([board == 1, board == -1]).reshape(2, 3, 3)
    )
    assert module.training
    assert module.norm.num_batches_tracked == 0
    planes = torch.zeros(1, 2, 3, 3)
    planes[0, 1, 0, 0] = 1
    assert api.inspect("live", "1")["value"].tolist() == pytest.approx(
        module.eval()(planes)[1][0, 1:].tolist(), abs=1e-6
    )


def test_functions_dicts_and_arrays(api):
    def wins(name):
        return api.audit(name)["win_vs_random"][0]

    api.register("move", lambda board, legal: legal[0])
    api.register(
        "array",
        np.tile(-np.arange(1, 10), (3**9, 1)),
        marks="empty=0,first=1,second=2",
        digits="big",
    )
    assert wins("move") == wins("array") == pytest.approx(chances(first_free, free)[0])

    def shares(board, legal):
        cells = win_else_random("".join(board))
        return dict.fromkeys(cells, 1 / len(cells))

    api.register("shares", shares, marks="empty=.,first=X,second=O", softmax=1)
    assert wins("shares") == pytest.approx(chances(win_else_random, free)[0])
    api.register(
        "dict",
        {"X........": {4: 1, 8: 0.5}, ".X.......": {0: 1}},
        marks="empty=.,first=X,second=O",
        ties="random",
    )
    assert api.inspect("dict", "1").set_index("label")["probability"]["5"] == 1
    with pytest.raises(ArenaError, match="answers differently"):
        api.register("fickle", lambda board, legal, rng=np.random.default_rng(0): rng.choice(legal))  # noqa: B008
    with pytest.raises(ArenaError, match="must give one of"):
        api.register("stubborn", lambda board, legal: 4)
