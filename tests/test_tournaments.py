import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from arena import Arena, ArenaError

from support import (
    allow_ctrl_c,
    arbitrary,
    chances,
    exact_of,
    first_free,
    free,
    games_of,
    spawn,
    sql,
    stored,
    wait_for_games,
    write_csv,
)

BASELINES = ["random", "naive", "perfect"]


@pytest.mark.stores
def test_every_seating_is_played_and_counted_for_the_right_side(api, tmp_path):
    api.register("low", write_csv(tmp_path / "low.csv", first_free))
    matrix = api.run(["low", "random"], games=1500).set_index(["first", "second"])
    assert len(matrix) == 4
    assert exact_of(matrix.loc["low", "random"]) == pytest.approx(chances(first_free, free))
    assert exact_of(matrix.loc["random", "low"]) == pytest.approx(chances(free, first_free))
    for (first, second), row in matrix.iterrows():
        games = api.games(policy=first, opponent=second, seat="first")
        winners = Counter(games["winner"])
        assert [winners[name] for name in ("first", "draw", "second")] == [
            row.first_wins,
            row.draws,
            row.second_wins,
        ]
        assert games["number"].tolist() == list(range(1500))
        assert row.distinct_games == len(set(map(tuple, games["actions"])))


def test_a_deterministic_pair_has_one_game_and_no_interval(cli, tmp_path):
    cli("register", "low", write_csv(tmp_path / "low.csv", first_free))
    [row] = cli.json("run", "low")
    assert (row["games"], row["distinct_games"], row["sampling_error"]) == (10_000, 1, None)
    assert "100/0/0*" in cli("matrix").stdout


def test_a_clean_sweep_by_a_varied_pair_keeps_its_interval(cli):
    row = cli.json("run", "perfect", "naive", "--games", 10)[2]
    assert row["second_wins"] == 10
    assert row["sampling_error"] == pytest.approx(1 - 0.6554627816930541)


def test_order_workers_and_other_entrants_change_no_game(api, tmp_path):
    api.run(["random", "naive"], games=2500, workers=1)
    with Arena(tmp_path / "other.db") as other:
        other.run(["perfect", "naive", "random"], games=2500, workers=2)
        assert games_of(api).items() <= games_of(other).items()
        other.run(["random"], games=2500, seed=1)
        assert games_of(other, tournament=2) != games_of(
            other, tournament=1, policy="random", opponent="random"
        )


def test_a_new_entrant_plays_only_its_own_pairings(cli, db):
    cli("run", "random", "naive", "--games", 100)
    told = cli("run", *BASELINES, "--games", 100).stderr
    assert "played and stored 500 games; reused 4 of 9 matches" in told
    assert "--seed" in told
    assert (
        sql(db, "SELECT sum(games) FROM blocks")
        == sql(db, "SELECT count(*) FROM games")
        == [(900,)]
    )
    assert len(cli.json("history")) == 13
    assert len(cli.json("games")) == 900


def test_a_shorter_match_is_the_start_of_a_longer_one(api, db, tmp_path):
    runs = [api.run(["random"], games=games) for games in (1200, 3300, 700)]
    assert [run.attrs["played"] for run in runs] == [1200, 2100, 0]
    assert sql(db, "SELECT count(*) FROM games") == [(3300,)]
    assert len(api.games(tournament=3)) == 700
    assert api.verify().empty
    for run in runs:
        with Arena(tmp_path / f"{run.games[0]}.db") as fresh:
            assert fresh.run(["random"], games=run.games[0]).equals(run.assign(match_id=1))
            assert games_of(fresh).items() <= games_of(api).items()


@pytest.mark.stores
def test_two_names_for_one_policy_share_their_games(api, db, tmp_path):
    for name in "ab":
        api.register(name, write_csv(tmp_path / "same.csv", arbitrary(0)))
    assert api.run(["a", "b", "random"], games=50)["games"].tolist() == [50] * 9
    assert sql(db, "SELECT sum(games) FROM blocks") == [(200,)]
    assert len(api.games(policy="b")) == 250


def test_a_one_seat_policy_is_scheduled_in_that_seat_alone(api, tmp_path):
    api.register("low", write_csv(tmp_path / "low.csv", first_free), seats="first")
    assert api.run(["low", "random"], games=5)["second"].tolist() == ["random"] * 2
    with pytest.raises(ArenaError, match="one of the seats"):
        api.run(["low"])


@pytest.mark.stores
def test_a_name_can_be_run_again_but_not_given_to_other_matches(api):
    api.run(["random"], games=5, name="cup")
    api.run(["random"], games=5, name="cup")
    with pytest.raises(ArenaError, match="another `name`"):
        api.run(["random"], games=6, name="cup")
    assert api.tournaments()["name"].tolist() == ["cup"]


GAMES = 3_000_000
LONG = ("run", "random", "naive", "--games", GAMES, "--workers", 1)


def test_ctrl_c_prints_the_command_that_continues(db):
    with spawn(db, *LONG, preexec_fn=allow_ctrl_c) as process:
        wait_for_games(db, 0)
        process.send_signal(signal.SIGINT)
        _, told = process.communicate()
    assert process.returncode == 130
    assert told.endswith(f"Continue with: arena --db {db} resume 1\n")


@pytest.mark.stores
def test_two_runs_of_the_same_games_at_once_store_each_once(db, tmp_path, monkeypatch):
    def run(location, *entrants):
        with Arena(location) as api:
            return api.run(entrants, games=300_000, workers=1).attrs["played"]

    monkeypatch.setattr("arena.tournament.runner._COMMIT_SECONDS", 0)
    with ThreadPoolExecutor(2) as pool:
        played = sum(pool.map(run, [db] * 2, ["random", "naive"], ["naive", "random"]))
    assert played == run(tmp_path / "alone.db", "random", "naive") == 1_200_000
    assert stored(db) == stored(tmp_path / "alone.db")


@pytest.mark.stores
def test_an_export_that_nobody_reads_does_not_hold_up_a_run(db, api):
    api.run(["random"], games=300_000)
    with spawn(db, "games", "--format", "csv") as export:
        assert export.stdout.readline().startswith("match_id")
        assert api.run(["naive"], games=100).attrs["played"] == 100
        export.stdout.close()
        assert export.stderr.read() == ""
