import csv
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch

from arena import ArenaError
from arena.training import jobs
from arena.training.learner import Job
from arena.training.settings import resolve

from support import TABLES, TTT, first_free, write_csv

POLICIES = Path(__file__).parent.parent / "policies"


@pytest.mark.parametrize(
    ("kind", "first", "second"), [("q-table", 0.989, 0.91), ("network", 0.96, 0.8)]
)
def test_the_defaults_cannot_lose_and_beat_the_published_figures(api, kind, first, second):
    audit = api.audit(api.train(kind, "mine", seed=1))
    assert audit["worst_case_loss"].tolist() == [0, 0]
    assert (audit["win_vs_random"] >= [first, second]).all()


@pytest.mark.parametrize("name", ["table.csv", "network.npz"])
def test_the_example_policies_cannot_lose(api, name):
    assert api.audit(api.register("example", POLICIES / name))["worst_case_loss"].tolist() == [0, 0]


def learned(**settings):
    learner = jobs.learner_for(Job(TTT.spec, resolve("q-table", TTT, settings)))
    learner.train_to(learner.settings.episodes)
    return learner.values(), learner.results


def test_one_episode_updates_only_the_last_moves():
    values, [result] = learned(episodes=1, learning_rate=0.5, win=2, tie=0.5, loss=-4)
    assert sorted(values[np.nan_to_num(values) != 0]) == ([-2, 1] if result else [0.25, 0.25])


def test_a_backward_episode_carries_the_win_to_the_start():
    values, [result] = learned(episodes=1, learning_rate=0.5, discount=0.8, backward=True, seed=1)
    assert result != 0
    winners = values[TABLES.movers == (result < 0)]
    path = winners[~np.isnan(winners)]
    assert path == pytest.approx([0.5 * 0.4**moves for moves in range(len(path))][::-1])


def test_q_learning_converges_to_the_best_response(api, tmp_path):
    """Against a fixed opponent at rate 1, a value is discounted once for each move still needed."""
    api.register("low", write_csv(tmp_path / "low.csv", first_free), seats="second")
    version = api.train(
        "q-table", "mine", opponent="low", learning_rate=1, epsilon=1, discount=0.5, episodes=5000
    )
    assert version.settings["seats"] == [0]
    assert api.inspect("mine")["value"].max() == 0.25
    assert version.details["training"]["opponent"] == "low@1"


def test_symmetry_gives_equal_corners(api):
    for symmetry in (True, False):
        api.train(
            "q-table", "mine", learning_rate=0.1, epsilon=0.5, episodes=3000, symmetry=symmetry
        )
        assert (api.inspect("mine")["value"][[0, 2, 6, 8]].nunique() == 1) == symmetry


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "q-table"},
        {"kind": "q-table", "learning_rate": 0.3},
        {"kind": "network", "method": "dqn"},
    ],
)
def test_checkpoints_change_nothing_and_the_seed_decides(api, settings):
    whole = api.train(name="whole", episodes=200, **settings)
    parts = api.train(name="parts", episodes=200, checkpoint_every=90, **settings)
    other = api.train(name="other", episodes=200, seed=np.int64(1), **settings)
    assert whole.hash == parts.hash
    assert whole.hash != other.hash
    assert api.progress("parts")["episodes"].tolist() == [90, 180, 200]


def test_training_continues_from_a_table(api):
    api.train("q-table", "mine", episodes=3000)
    api.train("q-table", "mine", start_from="mine", episodes=1)
    assert api.audit("mine@2")["win_vs_random"].min() > 0.85


def test_dqn_learns_and_leaves_torch_as_it_was(api):
    state = torch.get_rng_state()
    threads = torch.get_num_threads()
    version = api.train("network", "mine", method="dqn", episodes=1500, layers=[64, 32])
    assert (api.audit(version)["win_vs_random"] > [0.85, 0.6]).all()
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads
    assert len(api.training(version, losses=True)) > 1000


def test_history_is_stored_exported_and_plotted(cli, tmp_path):
    decay = ["--epsilon", 0.9, "--epsilon-decay", 0.01, "--epsilon-floor", 0.2]
    cli("train", "q-table", "mine", "--episodes", 500, "--opponent", "random", "--tie", 0.5, *decay)
    rows = cli.json("training", "mine", "--plot", "curves.svg")
    assert [row["epsilon"] for row in rows] == pytest.approx(
        0.2 + 0.7 * np.exp(-0.01 * np.arange(500)), abs=1e-5
    )
    assert {(row["result"], row["reward"]) for row in rows} == {
        ("win", 1),
        ("tie", 0.5),
        ("loss", -1),
    }
    assert "mean reward per 100 episodes" in (tmp_path / "curves.svg").read_text()
    cli("export", "mine", "log.csv", "--training")
    logged = list(csv.DictReader((tmp_path / "log.csv").read_text().splitlines()))
    assert list(logged[0]) == ["Episode", "Reward", "Result"]
    assert Counter(row["Result"] for row in logged) == Counter(row["result"] for row in rows)


def test_the_summary_of_training_names_rewards_and_results(cli):
    cli("train", "q-table", "mine", "--episodes", 10, "--opponent", "random", "--epsilon", 0.25)
    lines = cli("training", "mine").stdout.splitlines()
    assert "epsilon=0.25" in " ".join(lines[:-12])
    assert " ".join(lines[-12].split()) == "episodes mean reward % tie % win % loss epsilon"
    for line, row in zip(lines[-10:], cli.json("training", "mine"), strict=True):
        shares = ["100" if row["result"] == result else "0" for result in ("tie", "win", "loss")]
        assert line.split()[1:] == [f"{row['reward']:g}", *shares, "0.250"]


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("q-table", {"epsilon": 2}, "from 0 to 1"),
        ("q-table", {"discount": float("nan")}, "from 0 to 1"),
        ("q-table", {"layers": "8"}, "no effect"),
        ("q-table", {"planning": 10, "learning_rate": 0.1}, "no effect"),
        ("q-table", {"checkpoint_every": 0}, "checkpoint"),
        ("q-table", {"start_from": "random"}, "not a table"),
        ("network", {"layers": "8,x"}, "`layers`"),
        ("network", {"device": "abacus", "episodes": 1}, "device=.cpu"),
    ],
)
def test_bad_settings_are_refused(api, kind, settings, message):
    with pytest.raises(ArenaError, match=message):
        api.train(kind, "mine", **settings)
    assert api.policies().empty


def test_a_sweep_trains_what_train_would(api, tmp_path):
    text = 'seeds = [0, 1]\nlearning-rate = 0.2\nround-robin = ["random"]\n'
    for episodes in (50, 500):
        text += f'[[train]]\nname = "e{episodes}"\nepisodes = {episodes}\n'
    (tmp_path / "s.toml").write_text(text)
    table = api.sweep(tmp_path / "s.toml", workers=2)
    alone = api.train("q-table", "alone", learning_rate=0.2, episodes=500, seed=1)
    assert api.policies("e500-1")["hash"][0] == alone.hash
    wins = [api.audit(f"e50-{seed}")["win_vs_random"][0] for seed in (0, 1)]
    assert table["first_win_vs_random"][0] == pytest.approx(np.mean(wins))
    assert set(api.matrix()["first"]) == {"random", "e50-0", "e500-0"}


def test_a_person_plays_with_hints_mistakes_and_a_rematch(cli, tmp_path):
    cli("register", "low", write_csv(tmp_path / "low.csv", first_free))
    shown = cli("play", "human", "low", typed="5\n5\nten\nh\n3\n7\ny\n").stdout
    for text in (
        "Cell 5 is not open",
        "no cell 'ten'",
        "Its values",
        "human (X) wins.",
        "low (X) v human (O)",
        "Goodbye.",
    ):
        assert text in shown


def test_watching_a_game(cli):
    shown = cli("play", "perfect", "perfect", "--seed", 3).stdout
    assert shown == cli("play", "perfect", "perfect", "--seed", 3).stdout
    assert shown.count(" plays ") == 9
    assert shown.splitlines()[-1] == "A draw."
