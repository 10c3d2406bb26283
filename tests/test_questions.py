"""What `register` asks, and the look at a policy's play that it ends with."""

import os

import pytest
import torch

from arena import AmbiguousFileError, ArenaError
from arena.envs.registry import make
from arena.play.samples import sample_games, tactics
from arena.policy.baselines import baseline_policy

from support import spawn

READING = {"marks": "empty=0,own=1,other=-1", "rows": "top", "activation": "relu"}


@pytest.fixture
def network(tmp_path):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(42, 16), torch.nn.ReLU(), torch.nn.Linear(16, 7))
    torch.save(model.state_dict(), tmp_path / "net.pt")
    return tmp_path / "net.pt"


def answered(db, network, keys):
    ours, theirs = os.openpty()
    with spawn(db, "register", "net", network, "--env", "connect-four", stdin=theirs) as process:
        os.write(ours, keys)
        shown, asked = process.communicate()
    os.close(ours)
    os.close(theirs)
    return process.returncode, shown, asked


def test_a_terminal_is_asked_one_question_at_a_time(db, network):
    status, shown, asked = answered(db, network, b"99\n2\n2\n1\n")
    assert status == 0
    assert [line for line in asked.splitlines() if line.endswith("?")] == [
        "Which mark moved first?",
        "Which row of the board comes first?",
        "Which activation follows its hidden layers?",
    ]
    assert "--marks empty=0,first=1,second=-1 --rows bottom --activation relu" in shown
    assert "% of threats" in shown


def test_none_of_these_leads_to_a_loader(db, network):
    status, _, asked = answered(db, network, b"7\n")
    assert status == 1
    assert "--loader" in asked


def test_a_script_gets_each_question_once(api, network):
    with pytest.raises(AmbiguousFileError) as caught:
        api.register("net", network, env="connect-four")
    choices = [len(question["choices"]) for question in caught.value.questions]
    assert choices == [6, 2, 2]
    assert len(caught.value.candidates) == len(caught.value.scores) == 24


def test_answers_that_play_alike_are_not_offered(api, network):
    """For the first seat, its own mark is the first player's."""
    with pytest.raises(AmbiguousFileError) as caught:
        api.register("net", network, env="connect-four", seats="first", rows="top")
    assert len(caught.value.questions[0]["choices"]) == 3


def test_the_sampled_look_agrees_with_a_tournament(api, network):
    version = api.register("net", network, env="connect-four", **READING)
    first, second = version.details["first_look"]
    matrix = api.run(["net", "random"], games=4000).set_index(["first", "second"])
    wins = matrix.loc[("net", "random"), "first_wins"], matrix.loc[("random", "net"), "second_wins"]
    for row, won in zip((first, second), wins, strict=True):
        assert row["win_vs_random"] == pytest.approx(won / 4000, abs=row["high"] - row["low"])


def test_code_in_a_solo_task_gets_a_look(api, tmp_path):
    (tmp_path / "agent.py").write_text("def act(observation, legal):\n    return 0\n")
    version = api.register(
        "left", tmp_path / "agent.py", env="gymnasium:MountainCar-v0", trust_code=True
    )
    assert version.details["first_look"][0]["mean_return"] == -200


@pytest.mark.parametrize("seat", [0, 1])
def test_tactics_tell_a_search_from_chance(seat):
    env = make("connect-four")

    def shares(name):
        return tactics(env, sample_games(env, baseline_policy(name, env), seat, 60), seat)

    assert shares("minimax:depth=2") == (1, 1)
    assert shares("random") == pytest.approx((1 / 6, 1 / 7), abs=0.05)


def test_layers_named_as_residual_are_not_taken_for_a_plain_stack(api):
    shapes = {"fc1": (42, 8), "res1": (8, 8), "out": (8, 7)}
    layers = {name: torch.nn.Linear(*shape) for name, shape in shapes.items()}
    torch.save(torch.nn.ModuleDict(layers).state_dict(), "net.pt")
    with pytest.raises(ArenaError, match="skip connection"):
        api.register("net", "net.pt", env="connect-four", **READING)
    assert api.register("net", "net.pt", env="connect-four", key="fc1+res1+out", **READING).version


def test_a_lookup_whose_keys_never_match_is_refused(api):
    table = {(0,) * 9: {4: 1.0}, (0, 0, 0, 0, 2, 0, 0, 0, 0): {0: 1.0}}
    with pytest.raises(ArenaError, match="no value in any position after the first"):
        api.register("mine", lambda board, legal: table.get(tuple(board.tolist()), {}))
