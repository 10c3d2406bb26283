import pytest
import torch

from arena import ArenaError

from support import arbitrary, chances, exact_of, first_free, free, mover, write_csv


def test_versions_are_immutable_and_named_by_content(api, tmp_path):
    path = tmp_path / "mine.csv"
    one = api.register("mine", write_csv(path, first_free), description="lowest cell", tags=["old"])
    two = api.register("mine", write_csv(path, arbitrary(0)))
    again = api.register("mine", write_csv(path, first_free), tags=["kept"])
    other_rule = api.register("mine", path, ties="last")
    path.unlink()
    assert [one.version, two.version, again.version, other_rule.version] == [1, 2, 1, 3]
    listed = api.policies("mine")
    assert listed.loc[0, ["description", "tags", "origin"]].tolist() == ["lowest cell", "kept,old", "mine.csv"]
    assert listed["hash"].nunique() == 3
    assert exact_of(api.run(["mine@2", "random"], games=1).iloc[1]) == pytest.approx(chances(arbitrary(0), free))


def test_a_state_dict_plays_as_torch_does(api, tmp_path):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(9, 16), torch.nn.Tanh(), torch.nn.Linear(16, 9))
    torch.save(network.state_dict(), tmp_path / "net.pth")

    def player(board):
        values = network(torch.tensor([0.0 if mark == "." else 1 if mark == mover(board) else -1 for mark in board]))
        return [max(free(board), key=values.tolist().__getitem__)]

    api.register("net", tmp_path / "net.pth", marks="empty=0,own=1,other=-1", activation="tanh")
    matrix = api.run(["net", "random"], games=1)
    assert exact_of(matrix.iloc[1]) == pytest.approx(chances(player, free))
    assert exact_of(matrix.iloc[2]) == pytest.approx(chances(free, player))


@pytest.mark.parametrize("kind", ["q-table", "network"])
def test_an_export_registers_again_to_the_same_hash(api, tmp_path, kind):
    trained = api.train(kind, "mine", episodes=20)
    api.export("mine", tmp_path / "mine.npz")
    assert api.register("copy", tmp_path / "mine.npz").hash == trained.hash


def test_an_export_replaces_nothing_unasked(api, db, tmp_path):
    api.register("low", path := write_csv(tmp_path / "low.csv", first_free))
    with pytest.raises(ArenaError, match="--overwrite"):
        api.export("low", path)
    with pytest.raises(ArenaError, match="is the database"):
        api.export("low", db, overwrite=True)
