import csv
import io
import json
import pickle
from pathlib import Path

import pytest

from support import arbitrary, boards, chances, first_free, free, win_else_random, write_csv

LOW = "def act(observation, legal):\n    return legal[0]\n"


@pytest.fixture
def folder():
    root = Path("hw1")
    for name in ("cat", "dan", "empty"):
        (root / name).mkdir(parents=True)
    write_csv(root / "ann.csv", first_free)
    write_csv(root / "bob.csv", win_else_random)
    write_csv(root / "cat" / "table.csv", arbitrary(1))
    (root / "cat" / "train.py").write_text("raise SystemExit")
    (root / "dan" / "agent.py").write_text(LOW)
    (root / "dan" / "layout.toml").write_text("move_seconds = 3000")
    (root / "eve.py").write_text("def act(observation, legal):\n    return legal[4]")
    (root / "fay.pkl").write_bytes(pickle.dumps({"a": 1})[:-3])
    table = {
        board.replace(".", "0").replace("X", "1").replace("O", "2"): [1] * 9 for board in boards()
    }
    for name in ("gus", "hal"):
        (root / f"{name}.json").write_text(json.dumps(table))
    (root / "gus.toml").write_text('marks = "empty=0,first=1,second=2"\nties = "last"')
    for ignored in ("README.md", ".DS_Store", "ann.pdf"):
        (root / ignored).touch()
    return root


def by_name(rows):
    return {row["policy"]: row for row in rows}


def test_a_class_in_two_commands(cli, api, folder):
    rows = by_name(cli.json("enroll", folder, "--trust-code"))
    assert {name for name, row in rows.items() if row["status"] == "refused"} == {
        "empty",
        "fay",
        "hal",
    }
    assert "hal.toml" in rows["hal"]["reason"]
    assert api._space.roster().one("dan").settings["move_seconds"] == 1

    grades = by_name(
        csv.DictReader(io.StringIO(cli("grade", "--against", "random", "--format", "csv").stdout))
    )
    assert list(grades) == sorted(rows)
    (won, drawn, _), (_, tied, beat) = chances(first_free, free), chances(free, first_free)
    assert float(grades["ann"]["score"]) == pytest.approx(
        (won + beat) / 2 + (drawn + tied) / 4, abs=1e-6
    )
    assert (
        float(grades["dan"]["low"]) < float(grades["ann"]["score"]) < float(grades["dan"]["high"])
    )
    assert {name: row["identical_to"] for name, row in grades.items() if row["identical_to"]} == {
        "ann": "dan",
        "dan": "ann",
    }
    assert [name for name, row in grades.items() if "IndexError" in row["faults"]] == ["eve"]
    assert (grades["fay"]["score"], "cut short" in grades["fay"]["refused"]) == ("", True)
    assert len(api.matrix()) == 6 * 6
    shown = cli("grade", "--against", "random").stdout
    assert all(part in shown for part in ("ann, dan", "IndexError", "fay: "))


def test_a_resubmission_plays_only_its_own_pairings_and_moves_no_other_grade(cli, folder):
    cli("enroll", folder, "--trust-code")
    before = by_name(cli.json("grade", "--games", 50, "--class-games", 10))
    write_csv(folder / "bob.csv", arbitrary(2))
    (folder / "ann.csv").write_text("oops")
    statuses = {row["policy"]: row["status"] for row in cli.json("enroll", folder, "--trust-code")}
    assert [statuses[name] for name in ("ann", "bob", "cat")] == [
        "refused",
        "registered",
        "unchanged",
    ]
    done = cli("grade", "--games", 50, "--class-games", 10, "--format", "json")
    assert "stored 300 games" in done.stderr
    assert "stored 90 games" in done.stderr
    after = by_name(json.loads(done.stdout))
    assert (after["ann"]["score"], after["bob"]["version"]) == (None, 2)
    assert all(
        after[name]["score"] == before[name]["score"] for name in ("cat", "dan", "eve", "gus")
    )


def test_code_in_a_class_needs_trust_too(cli, folder):
    assert "--trust-code" in by_name(cli.json("enroll", folder))["dan"]["reason"]


def test_a_solo_task_is_graded_by_its_return(cli, api):
    Path("maze").mkdir()
    Path("maze/loop.py").write_text(LOW)
    api.train("q-table", "best", env="grid-world")
    api.export("best", "maze/walker.npz")
    cli("enroll", "maze", "--env", "grid-world", "--trust-code")
    loop, walker = cli.json("grade", "--games", 5)
    assert loop["score"] < walker["score"] == 1000


def test_a_folder_with_nothing_good_is_an_error(cli):
    Path("none").mkdir()
    assert "no submissions" in cli.error("enroll", "none")
    Path("none/a.txt").write_text("hello")
    assert cli.run("enroll", "none").exit_code == 1
    assert "was refused" in cli.error("grade")


def test_leaving_out_a_seat_does_not_pay(cli):
    Path("two").mkdir()
    for name in ("both", "half"):
        write_csv(Path(f"two/{name}.csv"), first_free)
    Path("two/half.toml").write_text('seats = "first"')
    cli("enroll", "two")
    both, half = cli.json("grade", "--against", "random", "--games", 5)
    won, drawn, _ = chances(first_free, free)
    assert both["score"] > half["score"] == pytest.approx((won + drawn / 2) / 2, abs=1e-6)
    both, half = cli.json("grade", "--against", "random", "--games", 5, "--seats", "first")
    assert both["score"] == half["score"] == pytest.approx(won + drawn / 2, abs=1e-6)
    Path("two/half.csv").unlink()
    assert "not in the class: half" in cli("enroll", "two").stderr
    assert len(cli.json("grade", "--games", 5)) == 1


def test_a_game_of_margins_is_graded_by_its_return(cli):
    Path("poker").mkdir()
    Path("poker/timid.py").write_text(LOW)
    cli("enroll", "poker", "--env", "openspiel:kuhn_poker", "--trust-code")
    [row] = cli.json("grade", "--class-games", 2)
    assert (
        row["low"] - 0.02 < -0.5 < row["high"] + 0.02
    )  # it folds to every bet, and the other bets half the time


def test_the_class_s_rules_reach_a_file_that_its_marks_do_not_fit(cli, api, folder):
    cli("enroll", folder, "--marks", "empty=0,first=1,second=2", "--ties", "first")
    assert [
        api._space.roster().one(name).settings["rule"]["ties"] for name in ("ann", "hal", "gus")
    ] == [
        "first",
        "first",
        "last",
    ]
    cli("retire", "ann")
    assert (
        by_name(cli.json("grade", "--games", 1, "--class-games", 1))["ann"]["refused"]
        == "It is retired."
    )
