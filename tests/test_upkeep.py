import pytest
from test_tournaments import LONG, wait_for_games

from arena import Arena

from support import arbitrary, spawn, sql, write_csv

pytestmark = pytest.mark.stores


def test_a_retired_policy_keeps_its_history(cli, tmp_path):
    for seed in (1, 2):
        cli("register", f"p{seed}", write_csv(tmp_path / "p.csv", arbitrary(seed)))
    cli("run", "p*", "random", "--games", 5)
    before = cli.json("history"), cli.json("ratings")
    cli("retire", "p1")
    assert (cli.json("history"), cli.json("ratings")) == before
    assert len(cli.json("games", "--policy", "p1")) == 25
    assert [row["name"] for row in cli.json("policies")] == ["p2"]
    assert "retired" in cli.error("run", "p1")
    assert len(cli.json("run", "p*", "--games", 5)) == 1
    cli("retire", "p1", "--undo")
    assert len(cli.json("policies")) == 2


def test_delete_asks_first_and_spares_shared_games(cli, db):
    cli("run", "random", "naive", "--games", 3000)
    cli("run", "random", "--games", 1500)
    kept = cli.json("games", "--tournament", 2)
    for answer in ("n\n", ""):
        assert cli.run("delete", 1, typed=answer).exit_code == 1
    assert len(cli.json("tournaments")) == 2
    cli("delete", 1, typed="y\n")
    assert cli.json("games") == kept
    assert sql(db, "SELECT sum(games) FROM blocks") == [(2000,)]
    assert cli.json("run", "random", "--games", 2500)[0]["games"] == 2500
    cli("verify")


def test_a_backup_of_a_running_tournament_is_whole(cli, db, tmp_path):
    with spawn(db, *LONG) as process:
        wait_for_games(db, 0)
        cli("backup", "copy.db")
        process.kill()
    with Arena(tmp_path / "copy.db") as copy:
        assert copy.verify().empty
        assert copy.matrix()["games"].sum() > 0
    assert "--overwrite" in cli.error("backup", "copy.db")
    assert "is the database" in cli.error("--db", "copy.db", "backup", "copy.db", "--overwrite")
