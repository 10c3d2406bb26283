"""In a large game, every figure varies the openings or counts a repeated game once."""

import shutil
from contextlib import closing
from pathlib import Path
from statistics import fmean

import numpy as np
import pyspiel
import pytest

from arena import Arena
from arena.api import analysis
from arena.api.workspace import Workspace
from arena.core.errors import GamesNeededError

from support import records, sql

LAYOUT = {"env": "connect-four", "planes": "own,other", "channels": "first", "rows": "top"}
RULES = pyspiel.load_game("connect_four")
WEIGHTS = {
    name: np.random.default_rng(seed).normal(size=(7, 84)).astype(np.float32)
    for seed, name in enumerate("abc")
}
BIAS = np.linspace(0, 0.06, 7, dtype=np.float32)


def register(api, name, weights, **options):
    np.savez("net.npz", **{"0.weight": WEIGHTS[weights], "0.bias": BIAS})
    api.register(name, "net.npz", **LAYOUT, **options)


@pytest.fixture
def notes():
    return []


@pytest.fixture
def api(db, notes):
    with Arena(db, note=notes.append) as arena:
        register(arena, "a", "a")
        register(arena, "b", "b")
        yield arena


def first_seat_score(first, second, opening):
    """Two of the networks play on from an opening, by OpenSpiel's rules."""
    state = RULES.new_initial_state()
    for action in opening:
        state.apply_action(action)
    while not state.is_terminal():
        seat = state.current_player()
        cells = np.array(list("".join(str(state).split())))
        planes = np.concatenate([cells == "xo"[seat], cells == "ox"[seat]])
        values = WEIGHTS[(first, second)[seat]] @ planes + BIAS
        state.apply_action(max(state.legal_actions(), key=values.__getitem__))
    return (1 + state.returns()[0]) / 2


def scores_of_a(openings):
    """Its score against b from each opening, in each seat."""
    first = [first_seat_score("a", "b", line) for line in openings]
    second = [1 - first_seat_score("b", "a", line) for line in openings]
    return np.array([first, second])


def one_row(frame):
    [row] = records(frame)
    return row


def starts(api, policy, opponent):
    """The first six moves of the games of the latest match of a lineup."""
    match = api.history(policy=policy, opponent=opponent, seat="first")["match_id"].max()
    return [tuple(moves[:6]) for moves in api.games(match=int(match))["actions"]]


def test_progress_groups_and_compare_agree_from_openings(api, notes):
    compared = one_row(api.compare("a", "b", games=60))
    assert any("random `openings`" in note for note in notes)
    openings = starts(api, "a", "b")
    assert len(set(openings)) == 60
    expected = scores_of_a(openings)
    assert compared["score"] == pytest.approx(expected.mean())
    assert [compared["score_first"], compared["score_second"]] == pytest.approx(expected.mean(1))
    pairs = np.bincount((2 * expected.sum(0)).astype(int), minlength=5)
    assert (compared["pentanomial"], compared["games"]) == (pairs.tolist(), 120)
    assert not compared["exact"]
    assert 0.1 < compared["high"] - compared["low"] < 0.25
    curve = one_row(api.progress("a", against="b", games=60))
    for name in ("score", "low", "high"):
        assert curve[name] == pytest.approx(compared[name])
    assert curve["worst_case_loss"] is None
    assert one_row(api.groups(["a"], against="b", games=60))["iqm"] == pytest.approx(
        expected.mean()
    )


def test_a_mixed_panel_and_asking_again(api, db, notes):
    row = one_row(api.progress("a", against=["b", "random"], games=60))
    assert row["vs_b@1"] == pytest.approx(scores_of_a(starts(api, "a", "b")).mean())
    assert len({line[0] for line in starts(api, "a", "random")}) == 1
    assert len(starts(api, "a", "random")) == 60
    assert row["score"] == pytest.approx(fmean([row["vs_b@1"], row["vs_random"]]))
    counts = "SELECT (SELECT count(*) FROM tournaments), sum(games) FROM blocks"
    before = sql(db, counts)
    notes.clear()
    assert one_row(api.progress("a", against=["b", "random"], games=60)) == row
    assert sql(db, counts) == before
    assert sum("played and stored 0 games" in note for note in notes) == 2


def test_a_pair_that_varies_starts_from_the_empty_board(api, notes):
    row = one_row(api.compare("a", "random", games=50))
    assert (row["games"], row["pentanomial"]) == (100, None)
    assert "played and stored 100 games." in notes[-1]
    assert len(api.tournaments()) == 1


def test_a_nearly_deterministic_pair_starts_from_openings(api):
    register(api, "shaky", "a", softmax=0.05)
    assert 1 < api.run("shaky", against="b", games=300)["distinct_games"].max() < 30
    assert one_row(api.compare("shaky", "b", games=60))["pentanomial"]
    assert len(set(starts(api, "shaky", "b"))) == 60
    few = one_row(api.compare("shaky", "b", games=280, openings=1))
    assert few["score"] == pytest.approx(fmean([few["score_first"], few["score_second"]]))
    assert 14 < few["games"] < 140
    assert 2 * sum(few["pentanomial"]) >= few["games"]
    first = records(api.history(policy="shaky", seat="first"))[-1]
    assert few["score_first"] == pytest.approx((first["first_wins"] + first["draws"] / 2) / 280)


def test_all_who_meet_a_member_of_a_panel_start_alike(api):
    register(api, "loose", "c", softmax=5)
    api.compare("a", "loose", against=["b", "random"], games=40)
    assert starts(api, "loose", "b") == starts(api, "a", "b")
    assert starts(api, "b", "loose") == starts(api, "a", "b")
    assert len({line[0] for line in starts(api, "a", "random")}) == 1


def test_without_openings_a_repeated_game_counts_once(api):
    row = one_row(api.compare("a", "b", games=60, openings=0))
    assert (row["score"], row["games"]) == (scores_of_a([[]]).mean(), 2)
    assert row["high"] - row["low"] > 0.7
    assert "do not separate" in row["verdict"]
    assert one_row(api.compare("a", "b", games=60))["games"] == 120


def test_each_opening_weighs_the_same_however_often_it_is_played(api):
    expected = scores_of_a([[column] for column in range(7)])
    for games in (7, 10, 200):
        row = one_row(api.compare("a", "b", games=games, openings=1))
        assert (row["score"], row["games"]) == (pytest.approx(expected.mean()), 14)
        assert [row["score_first"], row["score_second"]] == pytest.approx(expected.mean(1))
        assert row["high"] - row["low"] > 0.3


def test_run_names_openings_and_ratings_of_repeats_are_wide(cli, api):
    assert "Run with --openings 6" in cli("run", "a", "b", "--games", 200).stderr
    assert "--openings 6" in cli("standings").stderr
    winner, loser = cli.json("ratings")  # from two different games
    assert loser["low"] is None
    assert loser["high"] > winner["elo"] + 100
    assert "--openings" not in cli("run", "a", "b", "--games", 20, "--openings", 4).stderr
    assert "--openings" not in cli("run", "a", "random", "--games", 20).stderr


def test_a_sequential_test_ends_with_the_openings(api):
    row = one_row(api.compare("a", "b", openings=1, sprt=(0, 5)))
    assert (row["games"], row["accepted"]) == (14, None)
    assert api.history()["games"].max() == 50


def test_without_playing_it_asks_for_openings_and_then_answers_from_them(api, db):
    def ask():
        with closing(Workspace(db)) as space:
            return next(analysis.progress(space, "a", None, against=["b", "random"]).records())

    def needed():
        with pytest.raises(GamesNeededError) as refusal:
            ask()
        return refusal.value.tournament

    plain = {
        "policies": ["a@1"],
        "against": ["b@1", "random"],
        "env": "connect-four",
        "games": 1000,
    }
    assert needed() == plain
    api.run(**plain | {"games": 40})
    varied = plain | {"against": ["b@1"], "openings": 6}
    assert needed() == varied
    api.run(**varied | {"games": 50})
    expected = scores_of_a(starts(api, "a", "b")).mean()
    api.run("a", against="b", games=300, openings=1)  # more games, but less evidence
    api.run("a", against="random", games=60, openings=6)
    row = ask()
    assert row["vs_b@1"] == pytest.approx(expected)
    assert row["vs_random"] == api.progress("a", against="random", games=40)["score"][0]


def test_a_grade_does_not_depend_on_a_classmate_that_needs_openings(api):
    Path("class").mkdir()
    shutil.copy("net.npz", "class/loose.npz")
    Path("class/loose.toml").write_text("softmax = 5")
    api.enroll("class", **LAYOUT)
    alone = one_row(api.grade(against="a", games=40, class_games=0))
    shutil.copy("net.npz", "class/strict.npz")
    api.enroll("class", **LAYOUT)
    loose, strict = records(api.grade(against="a", games=40, class_games=0))
    assert loose == alone
    assert strict["score"] == 1 - scores_of_a(starts(api, "a", "strict")).mean()


def test_another_seed_draws_other_openings(api):
    api.compare("a", "b", games=20)
    before = starts(api, "a", "b")
    api.compare("a", "b", games=20, seed=1)
    assert starts(api, "a", "b") != before


def test_a_pair_that_varies_counts_every_game_from_few_openings(api):
    assert one_row(api.compare("a", "random", games=70, openings=1))["games"] == 140


def test_it_plays_as_many_games_as_are_asked_for(api):
    assert api.compare("a", "b", games=1)["games"][0] == 2
    assert len(api.tournaments()) == 1
    assert [api.compare("a", "b", games=games)["games"][0] for games in (60, 40)] == [120, 80]


def test_more_games_than_openings(api):
    assert api.compare("a", "b", games=10_040)["games"][0] == 20_000
    assert api.history()["games"].max() == 10_000
    assert api.compare("a", "b", games=10_040, openings=6)["games"][0] == 20_000
    assert api.compare("a", "random", games=10_040, openings=6)["games"][0] == 20_080
