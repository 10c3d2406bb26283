"""ONNX files that torch exports: their outputs, and their weights in other files."""

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from arena.core.errors import AmbiguousFileError, ArenaError
from arena.importers.intake import from_files
from arena.importers.layout import Layout
from arena.importers.request import Request, Upload
from arena.policy.network import onnx_session
from arena.policy.q_policy import QPolicy

from support import TABLES, TTT, Server

pytestmark = [pytest.mark.xdist_group("libraries"), pytest.mark.filterwarnings("ignore")]

STATES = TABLES.states[::9]
CELLS = torch.tensor(TTT.observe(STATES))
MOVERS = torch.tensor(TTT.seat(STATES))[:, None]
SIGNED = CELLS.eq(1 + MOVERS).float() - CELLS.eq(2 - MOVERS).float()
OPTIONS = {"marks": "empty=0,own=1,other=-1", "ties": "first", "seats": "both"}


class Net(nn.Module):
    """Its outputs are what `finish` makes of its scores and its value."""

    def __init__(self, finish=lambda scores, value: scores, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.scores = nn.Sequential(nn.Linear(9, 12), nn.Tanh(), nn.Linear(12, 9, bias=False))
        self.value = nn.Linear(9, 1)
        self.finish = finish

    def forward(self, board):
        return self.finish(self.scores(board), self.value(board))

    def export(self, file, batch=None, **options):
        file.parent.mkdir(parents=True, exist_ok=True)
        axes = None if batch else {"board": {0: "batch"}}
        options |= {"input_names": ["board"], "dynamic_axes": axes, "dynamo": False}
        torch.onnx.export(self, SIGNED[: batch or 1], file, **options)
        return file

    def export_in_two(self, file, location=None):
        model = onnx.load(self.export(file))
        options = {"location": location or f"{file.name}.data", "size_threshold": 0}
        onnx.save(model, file, save_as_external_data=True, **options)
        return file

    def moves(self):
        return self.scores(SIGNED).argmax(dim=1).tolist()


def read(*files, **options):
    return from_files(files, Request(TTT.spec, Layout.of(OPTIONS | options)))


def moves(imported):
    return QPolicy(TTT, imported.artifact).values(STATES).argmax(axis=1).tolist()


@pytest.mark.parametrize("batch", [None, 1, 3])
@pytest.mark.parametrize(
    "finish",
    [
        lambda scores, value: (value, scores),
        lambda scores, value: (scores.softmax(1), value.squeeze(1), scores),
        lambda scores, value: (scores.argmax(1), value, scores),
    ],
)
def test_both_heads_are_kept(finish, batch, tmp_path):
    net = Net(finish)
    imported = read(net.export(tmp_path / "net.onnx", batch))
    assert moves(imported) == net.moves()
    session = onnx_session(imported.artifact.arrays["model"].tobytes())
    [values] = session.run(["value"], {"input": SIGNED.numpy()})
    assert values == pytest.approx(net.value(SIGNED).detach().numpy(), abs=1e-5)


@pytest.mark.parametrize("batch", [None, 1])
@pytest.mark.parametrize(
    "finish",
    [
        lambda scores, value: scores.argmax(),
        lambda scores, value: scores.argmax(1, keepdim=True).float(),
        lambda scores, value: (value, (-scores).argmin(1)),
        lambda scores, value: scores.max(1),
        lambda scores, value: scores.topk(1).indices,
        lambda scores, value: nn.functional.one_hot(scores.argmax(1), 9).float(),
    ],
)
def test_a_move_is_played_and_asks_what_comes_of_an_illegal_one(finish, batch, tmp_path):
    net = Net(finish)
    file = net.export(tmp_path / "net.onnx", batch)
    with pytest.raises(AmbiguousFileError):
        read(file)
    assert moves(read(file, illegal="random")) == net.moves()


@pytest.mark.parametrize(
    ("finish", "batch", "message"),
    [
        (lambda scores, value: scores.softmax(0), None, "others in its batch"),
        (lambda scores, value: scores - scores.mean(0), 3, "others in its batch"),
        (lambda scores, value: scores + (torch.rand_like(scores) < 1e-9), None, "random"),
        (lambda scores, value: scores[:, :8].argmax(1) + 1, None, "counted from 0"),
        (lambda scores, value: scores[:, :7].argmax(1), None, "among 7 actions"),
        (lambda scores, value: (scores[:, :7], value), None, "scores 7 actions"),
        (lambda scores, value: (scores.argsort(1), value), None, "several whole numbers"),
    ],
)
def test_what_would_be_misplayed_is_refused(finish, batch, message, tmp_path):
    file = Net(finish).export(tmp_path / "net.onnx", batch)
    with pytest.raises(ArenaError, match=message):
        read(file, illegal="random")


def test_two_outputs_that_score_the_moves_are_a_question(tmp_path):
    net = Net(lambda scores, value: (-scores, scores))
    file = net.export(tmp_path / "net.onnx", output_names=["cost", "gain"])
    with pytest.raises(AmbiguousFileError):
        read(file)
    assert moves(read(file, key="gain")) == net.moves()


def test_external_weights_come_from_beside_the_file_and_not_the_current_folder(tmp_path):
    nets = [Net(seed=1), Net(seed=2)]
    files = [net.export_in_two(tmp_path / f"in{i}/net.onnx") for i, net in enumerate(nets)]
    Net(seed=0).export_in_two(tmp_path / "net.onnx")
    assert moves(read(files[0])) == nets[0].moves()
    assert "net.onnx.data" in read(files[0]).remarks[0]
    assert read(files[0]).artifact.hash != read(files[1]).artifact.hash
    by_seat = np.where(MOVERS[:, 0] == 0, nets[0].moves(), nets[1].moves())
    assert moves(read(*files)) == by_seat.tolist()

    with pytest.raises(ArenaError, match="Send that file with it"):
        read(Upload("net.onnx", files[0].read_bytes()))
    (tmp_path / "in0/net.onnx.data").write_bytes(b"short")
    with pytest.raises(ArenaError, match="too short"):
        read(files[0])
    (tmp_path / "in0/net.onnx.data").unlink()
    with pytest.raises(ArenaError, match="missing"):
        read(files[0])


@pytest.mark.parametrize(
    "location", ["{top}/weights", "../weights", "..\\weights", "link", "up/weights", ".hidden"]
)
def test_weights_outside_the_folder_are_refused(location, tmp_path):
    file = Net().export_in_two(tmp_path / "net.onnx", "weights")
    model = onnx.load(file, load_external_data=False)
    for tensor in model.graph.initializer:
        [entry] = [entry for entry in tensor.external_data if entry.key == "location"]
        entry.value = location.format(top=tmp_path)
    folder = tmp_path / "folder"
    folder.mkdir()
    (folder / "net.onnx").write_bytes(model.SerializeToString())
    (folder / "link").symlink_to(tmp_path / "weights")
    (folder / "up").symlink_to(tmp_path)
    (folder / ".hidden").write_bytes((tmp_path / "weights").read_bytes())
    with pytest.raises(ArenaError, match="its weights are"):
        read(folder / "net.onnx")


def test_folders_and_submissions_hold_their_weights(api, tmp_path):
    Net().export_in_two(tmp_path / "class/ann/net.onnx", "weights.bin")
    Net().export_in_two(tmp_path / "class/bob.onnx")
    borrower = (tmp_path / "class/bob.onnx").read_bytes()
    (tmp_path / "class/cy.onnx").write_bytes(borrower)
    rows = api.enroll(tmp_path / "class", **OPTIONS)
    statuses = dict(zip(rows["policy"], rows["status"], strict=True))
    assert statuses == {"ann": "registered", "bob": "registered", "cy": "refused"}

    whole = read(Net().export(tmp_path / "whole.onnx"))
    assert api.register("one", tmp_path / "class/ann", **OPTIONS).hash == whole.artifact.hash
    for step in (10, 20):
        Net(seed=step).export_in_two(tmp_path / f"run/net{step}.onnx", f"a{step}.bin")
    assert api.register("run", tmp_path / "run", **OPTIONS).version == 2


def test_an_upload_brings_its_companions(api, tmp_path):
    file = Net().export_in_two(tmp_path / "net.onnx")
    expected = api.register("local", file, **OPTIONS).hash
    model = ("file", ("net.onnx", file.read_bytes()))
    weights = ("companions", ("net.onnx.data", (tmp_path / "net.onnx.data").read_bytes()))
    statistics = ("normalize", ("stats.pkl", b"1,2"))
    with Server(tmp_path / "served.db", config=tmp_path) as server:

        def upload(*files):
            data = {"name": "net", **OPTIONS}
            return server.full.post("/api/policies", data=data, files=files).json()

        assert "is missing" in upload(model)["detail"]
        assert "stats.pkl does not hold" in upload(model, weights, statistics)["detail"]
        assert upload(model, weights)["hash"] == expected
