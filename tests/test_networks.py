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
from test_tables import read
from torch import nn

from arena import AmbiguousFileError, ArenaError, PolicyFileError
from arena.policy.q_policy import QPolicy

from support import TABLES, TTT, chances, first_free, free, win_else_random

FILES = Path(__file__).parent / "files"
OUTPUTS = json.loads((FILES / "outputs.json").read_text())
SIGNS = {"marks": "empty=0,own=1,other=-1"}
# The mover's pieces and the other player's [positions, cells], in every position.
CELLS = torch.tensor(TTT.observe(TABLES.states))
MOVERS = torch.tensor(TABLES.movers)[:, None]
OWN = CELLS.eq(1 + MOVERS).float()
OTHER = CELLS.eq(2 - MOVERS).float()


def q_values(imported, states=TABLES.states):
    return QPolicy(TTT, imported.artifact).values(states)


def close_to(tensor):
    return pytest.approx(tensor.detach().numpy(), abs=1e-6)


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
    file = io.BytesIO()
    torch.save(value, file, **options)
    return file.getvalue()


def old_torch_bytes(value):
    return torch_bytes(value, _use_new_zipfile_serialization=False)


def saved_on_cuda(network):
    contents = old_torch_bytes(network.state_dict())
    return contents.replace(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:0")


def checkpoint(network):
    contents = {
        "online": network.state_dict(),
        "target": network.state_dict(),
        "optimiser": torch.optim.Adam(network.parameters()).state_dict(),
        "extras": [np.mean([1.0]), Namespace(rate=0.1), deque([1, 2]), Path("runs")],
    }
    return torch_bytes(contents)


class ActorCritic(nn.Module):
    """Its layers are saved in another order than they run."""

    def __init__(self, network):
        super().__init__()
        self.value_head = nn.Linear(12, 1)
        self.out = network[-1]
        self.shared = network[:-1]


SAVES = {
    "state_dict": lambda network: torch_bytes(network.state_dict()),
    "old format": lambda network: old_torch_bytes(network.state_dict()),
    "cuda": saved_on_cuda,
    "plain pickle": lambda network: pickle.dumps(network.state_dict()),
    "whole module": torch_bytes,
    "old whole module": old_torch_bytes,
    "own class with a value head": lambda network: torch_bytes(ActorCritic(network)),
    "safetensors": lambda network: safetensors.torch.save(network.state_dict()),
    "checkpoint": checkpoint,
}


@pytest.mark.parametrize("form", SAVES)
def test_torch_files(form):
    network = mlp()
    imported = read(SAVES[form](network), **SIGNS, activation="relu")
    assert q_values(imported) == close_to(network(OWN - OTHER))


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
    expected = close_to(network(OWN - OTHER))
    from_module = read(torch_bytes(network), **SIGNS)
    assert q_values(from_module) == expected
    weights = torch_bytes(network.state_dict())
    from_weights = read(weights, **SIGNS, activation=f"{name},{name},linear")
    assert q_values(from_weights) == expected


@pytest.mark.parametrize("save", [torch_bytes, safetensors.torch.save])
@pytest.mark.parametrize(
    "sizes",
    [
        {"fc1": 16, "fc2": 32, "fc3": 16, "fc4": 16, "fc5": 9},
        {"input_layer": 9, "hidden": 9, "output": 9},
        {"a": 12, "values": 9},
    ],
)
def test_layers_keep_their_order(save, sizes):
    torch.manual_seed(0)
    layers = nn.ModuleDict()
    inputs = 9
    for name, outputs in sizes.items():
        layers[f"{name}_"] = nn.Linear(inputs, outputs)  # a ModuleDict has its own `values`
        inputs = outputs
    imported = read(save(layers.state_dict()), **SIGNS, activation="linear", ties="first")
    network = nn.Sequential(*layers.values())
    assert q_values(imported) == close_to(network(OWN - OTHER))


@pytest.mark.parametrize(("channels", "axis"), [("first", 1), ("last", 2)])
def test_planes(channels, axis):
    network = mlp(inputs=27)
    empty = 1 - OWN - OTHER
    inputs = torch.stack([OTHER, empty, OWN], axis).flatten(1)
    imported = read(torch_bytes(network), planes="other,empty,own", channels=channels)
    assert q_values(imported) == close_to(network(inputs))


def test_one_value_for_the_board_after_the_move():
    network = mlp(outputs=1)
    imported = read(torch_bytes(network), **SIGNS)
    [values] = q_values(imported, TTT.position("5"))
    replies = [0, 1, 2, 3, 5, 6, 7, 8]
    afterstates = torch.eye(9)[replies]
    afterstates[:, 4] = -1
    assert values[replies] == close_to(network(afterstates).flatten())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("dense.keras", SIGNS),
        ("dense.h5", SIGNS),
        ("bare.weights.h5", SIGNS | {"activation": "relu"}),
        ("conv.keras", {"planes": "own,other"}),
        ("conv.h5", {"planes": "own,other"}),
        ("ppo.zip", SIGNS),
        ("dqn.zip", SIGNS),
    ],
)
def test_keras_and_stable_baselines(name, options):
    imported = read((FILES / name).read_bytes(), **options, ties="first")
    for moves, outputs in OUTPUTS[name].items():
        [values] = q_values(imported, TTT.position(moves))
        assert values == pytest.approx(outputs, abs=1e-5)


def test_sampling_does_not_apply_a_second_softmax():
    imported = read((FILES / "dense.keras").read_bytes(), **SIGNS, softmax=1)
    [probabilities] = QPolicy(TTT, imported.artifact).probabilities(TTT.position(""))
    assert probabilities[:9] == pytest.approx(OUTPUTS["dense.keras"][""], abs=1e-6)


def onnx_model(batch, weight):
    helper = onnx.helper
    graph = helper.make_graph(
        nodes=[
            helper.make_node("Flatten", ["board"], ["flat"]),
            helper.make_node("MatMul", ["flat", "w"], ["q"]),
        ],
        name="policy",
        inputs=[helper.make_tensor_value_info("board", onnx.TensorProto.FLOAT, [batch, 2, 3, 3])],
        outputs=[helper.make_tensor_value_info("q", onnx.TensorProto.FLOAT, None)],
        initializer=[weight],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    return model.SerializeToString()


WEIGHT = np.random.default_rng(0).normal(size=(18, 9)).astype(np.float32)


@pytest.mark.parametrize("batch", ["n", 1, 7])
def test_onnx(batch):
    model = onnx_model(batch, onnx.numpy_helper.from_array(WEIGHT, "w"))
    imported = read(model, planes="own,other", ties="first")
    planes = torch.hstack([OWN, OTHER]).numpy()
    assert q_values(imported) == pytest.approx(planes @ WEIGHT, abs=1e-5)


def test_weights_alone_are_asked_about_all_at_once():
    with pytest.raises(AmbiguousFileError) as raised:
        read(torch_bytes(mlp(inputs=18).state_dict()))
    for candidate in raised.value.candidates:
        assert {"planes", "channels", "activation"} <= candidate.keys()


def weights_of(*layers):
    return torch_bytes(nn.Sequential(*layers).state_dict())


def weights_with_nan():
    weights = mlp().state_dict()
    weights["0.bias"][0] = torch.nan
    return torch_bytes(weights)


def torchscript():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in ("model/data.pkl", "model/constants.pkl", "model/code/__torch__.py"):
            archive.writestr(name, "")
    return file.getvalue()


@pytest.mark.parametrize(
    ("make_file", "message"),
    [
        (weights_with_nan, "NaN"),
        (torchscript, "TorchScript"),
        (lambda: weights_of(*mlp(outputs=7)), "scores 7 actions"),
        (lambda: weights_of(*mlp(inputs=10)), "takes 10 inputs"),
        (lambda: weights_of(nn.Linear(9, 9), nn.LayerNorm(9)), "not a plain stack"),
        (lambda: weights_of(nn.Linear(9, 5), nn.Linear(6, 8)), "one plain stack"),
        (lambda: weights_of(*mlp())[:2000], "cut short"),
        ((FILES / "ppo.zip").read_bytes, "names its own activations"),
    ],
)
def test_networks_that_are_refused(make_file, message):
    with pytest.raises(PolicyFileError, match=message):
        read(make_file(), **SIGNS, activation="relu")


class Residual(nn.Module):
    """Gives a value and then a policy, and both differ in training mode."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(2, 2, 3, padding=1)
        self.norm = nn.BatchNorm2d(2)
        self.out = nn.Linear(18, 9)

    def forward(self, planes):
        hidden = planes + self.norm(self.conv(planes))
        hidden = nn.functional.dropout(hidden, training=self.training).flatten(1)
        return hidden.sum(1), self.out(hidden)


def test_a_live_module_plays_in_evaluation_mode_and_is_left_as_it_was(api):
    def encode(board):
        return np.stack([board == 1, board == -1]).reshape(2, 3, 3)

    module = Residual()
    api.register("live", module, encoder=encode)
    assert module.training
    assert module.norm.num_batches_tracked == 0

    planes = torch.zeros(1, 2, 3, 3)
    planes[0, 1, 0, 0] = 1  # the other player has taken the first cell
    _, [logits] = module.eval()(planes)
    assert api.inspect("live", "1")["value"].to_numpy() == close_to(logits[1:])


def first_seat_wins(api, name):
    return api.audit(name)["win_vs_random"][0]


def test_a_function_that_gives_a_move_and_an_array_that_plays_the_same(api):
    expected, _, _ = chances(first_free, free)
    api.register("move", lambda board, legal: legal[0])
    assert first_seat_wins(api, "move") == pytest.approx(expected)

    falling_values = np.tile(-np.arange(1, 10), (3**9, 1))
    api.register("array", falling_values, marks="empty=0,first=1,second=2", digits="big")
    assert first_seat_wins(api, "array") == first_seat_wins(api, "move")


def test_a_function_that_gives_probabilities(api):
    def probabilities(board, legal):
        cells = win_else_random("".join(board))
        return dict.fromkeys(cells, 1 / len(cells))

    api.register("mine", probabilities, marks="empty=.,first=X,second=O", softmax=1)
    expected, _, _ = chances(win_else_random, free)
    assert first_seat_wins(api, "mine") == pytest.approx(expected)


def test_a_dict(api):
    table = {"X........": {4: 1, 8: 0.5}, ".X.......": {0: 1}}
    api.register("mine", table, marks="empty=.,first=X,second=O", ties="random")
    replies = api.inspect("mine", "1").set_index("label")
    assert replies["probability"]["5"] == 1


def test_functions_that_are_refused(api):
    rng = np.random.default_rng(0)
    with pytest.raises(ArenaError, match=r"answers differently.*with `softmax=1`"):
        api.register("fickle", lambda board, legal: rng.choice(legal))
    with pytest.raises(ArenaError, match="must give one of"):
        api.register("stubborn", lambda board, legal: 4)
