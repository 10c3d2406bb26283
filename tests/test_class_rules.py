"""A class keeps its rules, and a member's grade depends on its own submission."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from arena import ArenaError
from arena.policy import agent as agent_module
from arena.policy.agent import HOSTS
from arena.store import policies

from agents import FIRST_FREE, RANDOM
from support import boards, chances, first_free, free, records, write_csv

FEW = {"against": "random", "games": 60, "class_games": 20}
HANGS = """import time
def act(observation, legal):
    if observation[8] == 2:
        time.sleep(99)
    return legal[0]
"""


@pytest.fixture
def hw():
    Path("hw").mkdir()
    return Path("hw")


def by_name(frame):
    return {row["policy"]: row for row in records(frame)}


def statuses(frame):
    return dict(zip(frame["policy"], frame["status"], strict=True))


def settings(api, name):
    return api._space.roster().one(name).settings


def forbid_processes(monkeypatch, error=AssertionError):
    def refuse(*arguments):
        raise error("No space left on device")

    HOSTS.idle.clear()
    monkeypatch.setattr(agent_module, "Host", refuse)


def test_a_class_keeps_its_game_and_limits_until_they_are_changed(cli, api, hw):
    (hw / "ann.py").write_text(FIRST_FREE)
    cli("enroll", hw, "--trust-code", "--env", "connect-four", "--move-seconds", 3)
    (hw / "bob.py").write_text(RANDOM)
    done = cli("enroll", hw, "--trust-code", "--memory-mb", 900)
    assert "--env connect-four --move-seconds 3.0 --memory-mb 900" in done.stderr
    for name in ("ann", "bob"):
        assert api._space.roster().one(name).env == "connect-four"
        assert (settings(api, name)["move_seconds"], settings(api, name)["memory_mb"]) == (3, 900)
    cli("enroll", hw, "--trust-code", "--unset", "move-seconds")
    assert (settings(api, "bob")["move_seconds"], settings(api, "bob")["memory_mb"]) == (1, 900)
    assert "memory_mb" in cli.error("enroll", hw, "--unset", "memory")
    assert "both given and unset" in cli.error("enroll", hw, "--unset", "ties", "--ties", "last")


def test_the_teachers_rule_outranks_a_students_until_it_is_unset(api, hw):
    for name in ("ann", "bob"):
        write_csv(hw / f"{name}.csv", first_free)
    (hw / "bob.toml").write_text('illegal = "random"\nties = "last"')
    api.enroll(hw, illegal="forfeit", ties="first")
    assert set(api.enroll(hw)["status"]) == {"unchanged"}
    assert settings(api, "ann")["rule"]["illegal"] == "forfeit"
    assert settings(api, "bob")["rule"]["illegal"] == "forfeit"
    assert settings(api, "bob")["rule"]["ties"] == "last"
    for unset in ("illegal", ()):
        api.enroll(hw, unset=unset)
        assert settings(api, "ann")["rule"]["illegal"] == "mask"
        assert settings(api, "ann")["rule"]["ties"] == "first"
        assert settings(api, "bob")["rule"]["illegal"] == "random"


def test_a_class_with_no_stored_rules_takes_them_from_its_members(api, db, hw):
    write_csv(hw / "ann.csv", first_free)
    for name in ("bob", "cat"):
        write_csv(hw / f"{name}.csv", first_free)
        (hw / f"{name}.toml").write_text('ties = "last"')
    (hw / "dan.py").write_text(FIRST_FREE)
    api.enroll(hw, trust_code=True, illegal="forfeit", move_seconds=3)
    with api._space.db.write() as connection:
        connection.exec_driver_sql("DELETE FROM classes")
    rows = api.enroll(hw)
    assert set(rows["status"]) == {"unchanged"}
    assert rows.attrs["options"] == {"illegal": "forfeit", "move_seconds": "3.0"}


def test_forgetting_trust_refuses_nobody(api, hw, monkeypatch):
    (hw / "ann.py").write_text(FIRST_FREE)
    (hw / "bob.py").write_text("oops(")
    write_csv(hw / "cat.csv", first_free)
    first = by_name(api.enroll(hw, trust_code=True))
    grades = records(api.grade(**FEW))
    forbid_processes(monkeypatch)
    again = by_name(api.enroll(hw, tags=["late"]))
    assert again["ann"]["status"] == "unchanged"
    assert again["bob"] == first["bob"]
    assert "late" in api._space.roster().one("ann").tags
    with pytest.raises(ArenaError, match=r"code of ann is new.*trust_code"):
        api.enroll(hw, move_seconds=5)
    for name in ("ann", "bob", "dan"):
        (hw / f"{name}.py").write_text(RANDOM)
    with pytest.raises(ArenaError, match="code of ann, bob, dan is new"):
        api.enroll(hw)
    assert records(api.grade(**FEW)) == grades


def test_enrolling_without_trust_trusts_nothing(api, hw, monkeypatch, tmp_path):
    (hw / "ann.py").write_text(FIRST_FREE)
    write_csv(hw / "cat.csv", first_free)
    for _ in range(2):
        assert statuses(api.enroll(hw))["ann"] == "refused"
    api.enroll(hw, trust_code=True)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "someone-else"))
    assert statuses(api.enroll(hw))["ann"] == "unchanged"
    assert policies.refusal(api._space.roster().one("ann"))


def test_a_fault_of_the_machine_keeps_a_working_submission(api, hw, monkeypatch):
    (hw / "ann.py").write_text(FIRST_FREE)
    api.enroll(hw, trust_code=True)
    (hw / "ann.py").write_text(RANDOM)
    with monkeypatch.context() as patch:
        forbid_processes(patch, OSError)
        [row] = records(api.enroll(hw, trust_code=True))
    assert (row["status"], row["version"]) == ("kept", 1)
    assert "No space left" in row["reason"]
    assert api.grade(**FEW)["version"].tolist() == [1]
    assert api.enroll(hw, trust_code=True)["version"].tolist() == [2]


def test_an_unchanged_class_starts_no_process(api, hw, monkeypatch):
    (hw / "ann.py").write_text(FIRST_FREE)
    (hw / "bob.py").write_text(RANDOM)
    api.enroll(hw, trust_code=True, env="connect-four")
    grades = records(api.grade(**FEW))
    forbid_processes(monkeypatch)
    assert set(api.enroll(hw, trust_code=True)["status"]) == {"unchanged"}
    assert records(api.grade(**FEW, workers=1)) == grades


@pytest.fixture
def library(tmp_path, monkeypatch):
    module = tmp_path / "site" / "library" / "__init__.py"
    module.parent.mkdir(parents=True)
    module.write_text("PLACE = 0")
    monkeypatch.setenv("PYTHONPATH", str(module.parents[1]))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return module


USER = "import library\ndef act(observation, legal):\n    return legal[library.PLACE]\n"


def test_a_missing_library_stops_only_its_user(cli, api, hw, library):
    (hw / "ann.py").write_text(USER)
    api.enroll(hw, trust_code=True)
    (hw / "bob.py").write_text(RANDOM)
    (hw / "cat.py").write_text(FIRST_FREE)
    HOSTS.idle.clear()
    shutil.rmtree(library.parent)
    with pytest.raises(ArenaError, match=r"Nobody could be run.*ann.*library"):
        api.grade(**FEW)
    api.enroll(hw, trust_code=True)
    done = cli("grade", "--against", "random", "--games", 60, "--class-games", 20)
    assert "have no grade: ann" in done.stderr
    assert "ann: It could not be run" in done.stdout
    rows = by_name(api.grade(**FEW))
    assert rows["ann"]["score"] is None
    assert "No module named 'library'" in rows.pop("ann")["refused"]
    (hw / "ann.py").unlink()
    api.enroll(hw)
    assert by_name(api.grade(**FEW)) == rows


def test_a_stored_grade_outlasts_a_missing_library(api, hw, library):
    (hw / "ann.py").write_text(USER)
    api.enroll(hw, trust_code=True)
    score = by_name(api.grade(**FEW))["ann"]["score"]
    HOSTS.idle.clear()
    shutil.rmtree(library.parent)
    for name in ("bob", "cat"):
        (hw / f"{name}.py").write_text(RANDOM)
    api.enroll(hw, trust_code=True)
    rows = by_name(api.grade(**FEW))
    assert (rows["ann"]["score"], rows["ann"]["class_rank"]) == (score, None)
    assert rows["bob"]["class_rank"] == 1


def test_one_member_is_regraded_from_scratch(cli, api, hw, library):
    library.write_text("PLACE = 99")
    for name in ("ann", "bob"):
        source = USER.replace("library.PLACE", "library.PLACE * (len(legal) < 7)")
        (hw / f"{name}.py").write_text(f"{source}# {name}")
    api.enroll(hw, trust_code=True)
    before = by_name(api.grade(**FEW))
    assert before["ann"]["score"] == before["bob"]["score"] == 0
    library.write_text("PLACE = 0")
    HOSTS.idle.clear()
    after = by_name(api.grade(**FEW, again="ann"))
    assert (after["ann"]["forfeits"], after["bob"]["score"]) == (0, 0)
    assert after["ann"]["score"] > 0.4
    assert api.tournaments()["finished"].all()
    assert api.verify().empty
    assert "ann" in cli.error("grade", "--again", "anne")


@pytest.mark.parametrize("env", ["tic-tac-toe", "connect-four"])
def test_copies_get_equal_grades_and_places(api, hw, env):
    for number in range(4):
        (hw / f"copy{number}.py").write_text(f"{RANDOM}# {number}")
    (hw / "other.py").write_text(FIRST_FREE)
    api.enroll(hw, trust_code=True, env=env)
    copies = api.grade(**FEW).iloc[:4]
    for field in ("score", "low", "high", "class_score", "class_rank"):
        assert copies[field].nunique() == 1
    assert copies["identical_to"][0] == "copy1, copy2, copy3"
    assert api.verify().empty


def test_matches_that_ended_early_are_graded_by_the_games_played(cli, api, hw):
    for name in ("ann", "bob"):
        (hw / f"{name}.py").write_text(f"{HANGS}# {name}")
    (hw / "cat.py").write_text(FIRST_FREE)
    api.enroll(hw, trust_code=True, move_seconds=0.05)
    options = {"against": "random", "games": 200, "class_games": 0}
    ann, bob, cat = records(api.grade(**options))
    history = api.history()
    as_first = history[history["first"] == "ann"].iloc[0]
    as_second = history[history["second"] == "ann"].iloc[0]
    assert as_first["games"] < 200 == as_second["games"]
    first_score = (as_first["first_wins"] + as_first["draws"] / 2) / as_first["games"]
    second_score = (as_second["second_wins"] + as_second["draws"] / 2) / 200
    assert ann["score"] == bob["score"] == pytest.approx((first_score + second_score) / 2, abs=1e-6)
    assert ann["high"] - ann["low"] > cat["high"] - cat["low"]
    assert (ann["ended_early"], cat["ended_early"]) == (1, 0)
    assert (ann["identical_to"], cat["identical_to"]) == ("bob", None)
    shown = cli("grade", "--against", "random", "--games", 200, "--class-games", 0).stdout
    assert "ended early" in shown


def test_a_class_score_counts_the_games_played_of_a_match_that_ended_early(api, hw):
    (hw / "ann.py").write_text(HANGS)
    (hw / "bob.py").write_text(RANDOM)
    api.enroll(hw, trust_code=True, move_seconds=0.05)
    ann, bob = records(api.grade(against="random", games=2, class_games=200))
    _, as_first, as_second, _ = records(api.matrix())
    assert as_first["games"] < 200 == as_second["games"]
    first_score = (as_first["first_wins"] + as_first["draws"] / 2) / as_first["games"]
    second_score = (as_second["second_wins"] + as_second["draws"] / 2) / 200
    assert ann["class_score"] == pytest.approx((first_score + second_score) / 2, abs=1e-6)
    assert bob["class_score"] == pytest.approx(1 - ann["class_score"], abs=1e-6)
    assert (ann["ended_early"], bob["ended_early"]) == (1, 0)


def write_sparse(path):
    """A table that plays the first free cell, has only negative values, and omits full cells."""
    table = {
        board: {str(cell): -1 - cell for cell in range(9) if board[cell] == "."}
        for board in boards()
    }
    Path(path).write_text(json.dumps(table))


def test_an_absent_entry_is_never_a_forfeit_but_stored_tables_play_as_before(api):
    write_sparse("sparse.json")
    api.register("new", "sparse.json", illegal="forfeit")
    [artifact] = api._space.artifacts([api._space.roster().one("new")])
    old_settings = {name: artifact.settings[name] for name in ("rule", "seats")}
    with api._space.db.write() as connection:
        policies.add(connection, "old", replace(artifact, settings=old_settings), "", {})
    matrix = api.run(["new", "old"], against=["random"], games=20)
    forfeits = matrix.groupby("first")["forfeits"].sum()
    assert (forfeits["new"], forfeits["old"]) == (0, 20)
    won, _, _ = chances(first_free, free)
    exact = api.matrix().iloc[0]
    assert exact["exact_first_wins"] == pytest.approx(won, abs=1e-6)
    assert api.verify().empty


def test_a_network_that_values_boards_never_forfeits(api):
    torch = pytest.importorskip("torch")
    network = torch.nn.Linear(9, 1)
    torch.nn.init.constant_(network.weight, 0.1)
    torch.nn.init.constant_(network.bias, -5)
    api.register("boards", network, marks="empty=0,own=1,other=-1", illegal="forfeit")
    assert api.run(["boards"], games=5)["forfeits"].tolist() == [0]
