import csv
import io
from datetime import UTC, datetime, timedelta

import pytest

from support import arbitrary, first_free, sql, write_csv


@pytest.fixture
def played(api, db):
    api.run(["random", "naive"], games=200, name="old")
    sql(db, "UPDATE matches SET played_at = '2020-05-17 12:00:00.500000'")
    api.run(["random", "perfect"], games=200, name="new")
    return api


def lineups(frame):
    return [
        f"{first[0]}{second[0]}"
        for first, second in zip(frame["first"], frame["second"], strict=True)
    ]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, "rr rn nr nn rr rp pr pp"),
        ({"tournament": "new"}, "rr rp pr pp"),
        ({"tournament": 1, "policy": "naive"}, "rn nr nn"),
        ({"policy": "random", "seat": "second"}, "rr nr rr pr"),
        ({"policy": "random", "opponent": "perfect"}, "rp pr"),
        ({"policy": "random", "opponent": "perfect", "seat": "first"}, "rp"),
        ({"policy": "perfect", "result": "win"}, "rp pr"),
        ({"result": "draw"}, "pp"),
        ({"until": "2020-05-17"}, "rr rn nr nn"),
        ({"until": "2020-05-17T12:00:00"}, "rr rn nr nn"),
        ({"until": "2020-05-17T13:00+02:00"}, ""),
        ({"since": "2020-05-18"}, "rr rp pr pp"),
        ({"limit": 2}, "pr pp"),
    ],
)
@pytest.mark.stores
def test_history_filters(played, filters, expected):
    assert lineups(played.history(**filters)) == expected.split()


@pytest.mark.stores
def test_history_says_when_in_utc(played):
    last = played.history().iloc[-1]
    assert (last.tournament, last.env, last.seed) == ("new", "tic-tac-toe", 0)
    assert (
        timedelta(0)
        <= datetime.now(UTC) - datetime.fromisoformat(last.played_at)
        < timedelta(minutes=5)
    )


@pytest.mark.stores
def test_games_filters_agree_with_filtering_by_hand(played):
    everything = list(played.iter_games())
    assert len(everything) == 7 * 200

    def lost(game):
        loser = {"first": "second", "second": "first"}.get(game["winner"])
        return loser and game[loser] == "naive"

    assert list(played.iter_games(policy="naive", result="loss")) == list(filter(lost, everything))
    opened = [
        game for game in everything if game["actions"][:2] == [4, 0] and game["winner"] == "draw"
    ]
    assert list(played.iter_games(opening="5,1", result="draw")) == opened != []
    assert len(played.games(since="2021-01-01")) == 4 * 200


@pytest.mark.stores
def test_a_name_means_its_newest_version(cli, tmp_path):
    for seed in (1, 2):
        cli("register", "mine", write_csv(tmp_path / "mine.csv", arbitrary(seed)))
        cli("run", "mine", "--games", 1)
    for spec, versions in {"mine": [2], "mine@1": [1], "mine@*": [1, 2]}.items():
        assert [row["first_version"] for row in cli.json("history", "--policy", spec)] == versions


def test_replay_draws_each_move(cli, tmp_path):
    cli("register", "low", write_csv(tmp_path / "low.csv", first_free))
    cli("run", "low", "--games", 1)
    assert [move["action"] for move in cli.json("replay")] == list(range(7))
    drawn = cli("replay", "--match", 1, "--number", 0).stdout.splitlines()
    assert drawn[2].endswith("X: 7")
    assert [line[-5:] for line in drawn[3:6]] == ["X O X", "O X O", "X . ."]
    assert drawn[-1] == "low@1 (X, first) wins."


@pytest.mark.parametrize("name", ["matrix", "history", "games", "tournaments"])
def test_json_csv_and_dataframe_have_the_same_rows(played, cli, name):
    records, frame = cli.json(name), getattr(played, name)()
    rows = list(csv.DictReader(io.StringIO(cli(name, "--format", "csv").stdout)))
    assert list(records[0]) == list(rows[0]) == list(frame.columns)
    assert rows == [
        {key: "" if value is None else str(value) for key, value in row.items()} for row in records
    ]
    assert frame.astype(object).where(frame.notna(), None).to_dict("records") == records
    assert len(cli(name, "--format", "markdown").stdout.splitlines()) == len(records) + 2


def test_names_stay_text(cli, tmp_path):
    name = '=SUM(1,2)|[red]<b>}, {"first":'
    cli("register", name, write_csv(tmp_path / "low.csv", first_free))
    assert name in cli("run", name, "--games", 1, "--name", "+1").stdout
    [row] = csv.DictReader(io.StringIO(cli("history", "--format", "csv").stdout))
    assert (row["first"], row["tournament"]) == (f"'{name}", "'+1")
    assert cli.json("matrix")[0]["first"] == name
    assert r"=SUM(1,2)\|\[red\]&lt;b>" in cli("matrix", "--format", "markdown").stdout
