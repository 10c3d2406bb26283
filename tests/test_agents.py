import os
import signal
import textwrap
import zipfile
from pathlib import Path

import pytest

from arena import Arena, ArenaError

from agents import FIRST_FREE, agent, guilty, misbehaving
from support import (
    allow_ctrl_c,
    chances,
    exact_of,
    first_free,
    free,
    games_of,
    spawn,
    sql,
    wait_for,
)


def test_code_runs_only_when_trusted(cli, tmp_path):
    Path("agent.py").write_text("raise ValueError('it ran')")
    assert "it ran" not in cli.error("register", "mine", "agent.py")
    assert "--trust-code" in cli.error("register", "mine", ".")
    assert "it ran" in cli.error("register", "mine", "agent.py", "--trust-code")
    Path("agent.py").write_text(FIRST_FREE)
    assert "1 s a move" in cli("register", "mine", "agent.py", "--trust-code").stdout


def test_an_agent_plays_its_own_moves_and_gets_no_exact_figures(api):
    agent(api, "low", FIRST_FREE)
    matrix = api.run(["low", "random"], games=300).set_index(["first", "second"])
    assert matrix["exact_draws"].isna().tolist() == [True, True, True, False]
    for actions in games_of(api, policy="low", seat="second").values():
        for turn in range(1, len(actions), 2):
            assert actions[turn] == min(set(range(9)) - set(actions[:turn]))
    assert api.inspect("low", "1")["probability"].tolist() == [1] + [0] * 7
    assert api.verify().empty


def test_declared_probabilities_give_exact_figures_and_are_held_to_it(api):
    agent(api, "low", "def probabilities(observation, legal):\n    return {legal[0]: 2}")
    matrix = api.run(["low"], against=["random"], games=9)
    assert exact_of(matrix.iloc[0]) == pytest.approx(chances(first_free, free))
    with pytest.raises(ArenaError, match="change when it is asked again"):
        agent(
            api,
            "liar",
            "import random\ndef probabilities(_, legal):\n    return {random.choice(legal): 1}",
        )
    with pytest.raises(ArenaError, match=r"in the position X\.\./\.\.\./\.\.\."):
        agent(api, "corner", "def probabilities(observation, legal):\n    return [1] + [0] * 8")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def act(", "SyntaxError"),
        ("import utils", "register its folder"),
        ("x = 1", "needs a function act"),
        ("import os; os._exit(0)", "process ended"),
        ("def act(observation, legal): return 'centre'", "gave 'centre'"),
        ("def act(board): return 0", "takes 1 positional argument"),
    ],
)
def test_an_agent_that_cannot_move_is_refused(cli, db, source, message):
    Path("agent.py").write_text(source)
    assert message in cli.error("register", "mine", "agent.py", "--trust-code")
    assert not db.exists()


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("return 8", "illegal move: gave 8"),
        ("return None", "illegal move: gave None"),
        ("legal.append(8); return 8", "illegal move: gave 8"),
        ("1 / 0", "error: ZeroDivisionError: division by zero (agent.py, line 5)"),
        ("sys.exit()", "exit: called sys.exit"),
        ("os._exit(3)", "exit: its process ended with code 3"),
        ("ctypes.string_at(0)", "exit: its process ended with signal 11"),
    ],
)
def test_only_the_guilty_games_are_forfeited(api, db, statement, cause):
    agent(api, "bad", misbehaving(statement), seats="first")
    api.run(["bad"], against=["random"], games=100)
    games = api.games()
    assert games["cause"].notna().tolist() == [guilty(actions) for actions in games["actions"]]
    assert set(games[games["cause"].notna()]["winner"]) == {"second"}
    assert sql(db, "SELECT DISTINCT cause FROM games WHERE ending = 'forfeit'") == [(cause,)]
    [fault] = api.faults().to_dict("records")
    assert (fault["policy"], fault["games"]) == ("bad", games["cause"].count())
    assert api.replay(match=fault["match_id"], number=fault["number"]).attrs["cause"] == cause
    assert api.verify().empty


def test_faults_before_a_crash_keep_their_own_causes(api):
    agent(api, "bad", misbehaving("os._exit(1) if observation[7] else 1 / 0"), seats="first")
    api.run(["bad"], against=["random"], games=200)
    games = api.games()
    for moves, cause in zip(games["actions"], games["cause"].fillna(""), strict=True):
        kind = cause.partition(":")[0]
        if guilty(moves):
            assert kind == ("exit" if 7 in moves else "error")
        else:
            assert kind == ""


def test_time_outs_can_be_played_again(api, cli, tmp_path):
    agent(
        api,
        "slow",
        misbehaving(f"time.sleep(9 * os.path.exists({str(tmp_path / 'busy')!r}))"),
        move_seconds=0.2,
    )
    Path("busy").touch()
    assert api.run(["slow"], against=["random"], games=50)["forfeits"].sum() > 0
    api.run(["slow"], against=["random"], games=30)
    Path("busy").unlink()
    Path("config").rename("elsewhere")
    assert "arena trust" in cli.error("resume", 1, "--replay-timeouts")
    assert api.tournaments()["finished"].all()
    cli("trust", "slow")
    cli("resume", 1, "--replay-timeouts")
    assert api.history()[["games", "forfeits"]].to_numpy().tolist() == [[50, 0]] * 2 + [[30, 0]] * 2
    assert api.verify().empty


def test_a_crash_costs_the_other_games_none_of_their_memory(api):
    source = """
        import os, random
        class Agent:
            def __init__(self):
                self.mine = []
            def act(self, observation, legal):
                assert sorted(self.mine) == [cell for cell in range(9) if observation[cell] == 1]
                if observation[8] == 2:
                    os._exit(1)
                self.mine.append(random.choice(legal))
                return self.mine[-1]
    """
    agent(api, "keeper", source, seats="first")
    api.run(["keeper"], against=["random"], games=100)
    games = api.games()
    assert games["cause"].notna().tolist() == [guilty(actions) for actions in games["actions"]]
    assert api.faults()["kind"].tolist() == ["exit"]


def test_randomness_is_seeded_however_the_games_are_split(api, tmp_path):
    source = """
        import random, numpy as np
        rng = np.random.default_rng()
        def act(_, legal):
            own = len(legal) == 9 and random.Random().randrange(9)
            draw = rng.integers(999) + own + np.random.randint(999) + random.randrange(999)
            return legal[draw % len(legal)]
    """
    agent(api, "dice", source)
    assert api.run(["dice"], games=1300, workers=2)["distinct_games"][0] > 1200
    with Arena(tmp_path / "other.db") as other:
        agent(other, "dice", source)
        for games in (70, 1100, 1300):
            other.run(["dice"], games=games, workers=1)
        assert games_of(other) == games_of(api)


def test_each_entrant_has_its_own_modules_and_each_seat_its_own_copy(api):
    source = """
        import utils
        def act(observation, legal):
            utils.SEATS.add(len(legal) % 2)
            assert len(utils.SEATS) == 1
            return legal[utils.INDEX]
    """
    for name, index in (("low", 0), ("high", -1)):
        Path(name).mkdir()
        Path(name, "utils.py").write_text("INDEX = int(open('weights.txt').read())\nSEATS = set()")
        Path(name, "weights.txt").write_text(str(index))
        Path(name, "agent.py").write_text(textwrap.dedent(source))
        api.register(name, name, trust_code=True)
    assert api.run(["low", "high"], games=3)["forfeits"].sum() == 0
    assert games_of(api)["low", "high", 0] == [0, 8, 1, 7, 2]


def test_an_agent_sees_no_secrets_in_its_environment(api, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "secret")
    source = "import os\nassert 'PGPASSWORD' not in os.environ\n" + FIRST_FREE
    assert agent(api, "nosy", source).version == 1


def test_code_exports_and_registers_again_to_the_same_hash(api):
    version = agent(api, "low", FIRST_FREE, seats="second", move_seconds=2)
    api.export("low", "low.zip")
    with zipfile.ZipFile("low.zip", "a") as archive:
        archive.writestr("../outside.py", "")
    assert api.register("again", "low.zip", trust_code=True).hash == version.hash


def test_giving_up_a_solo_task_is_worse_than_playing_on(api):
    source = (
        "def act(observation, legal):\n    return legal[0] if sum(observation[:16]) > 9 else 99"
    )
    agent(api, "quitter", source, env="cup-pong")
    quitter, random = api.run(["quitter", "random"], games=50)["mean_return"]
    assert quitter < -1000 < random


def test_no_agent_outlives_a_killed_tournament(api, db, tmp_path, monkeypatch):
    statement = f"while os.path.exists({str(db)!r}): open(f'pid-{{os.getpid()}}', 'w')"
    agent(api, "slow", misbehaving(statement), move_seconds=100)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with spawn(db, "run", "slow", "--against", "random", "--games", 50, "--workers", 1) as process:
        [marker] = wait_for(lambda: list(tmp_path.glob("*/pid-*")))
        os.kill(process.pid, signal.SIGKILL)
    status = Path("/proc", marker.name.removeprefix("pid-"))
    assert wait_for(lambda: not status.exists() and not marker.exists())


def test_games_take_turns_when_their_memories_do_not_all_fit(api):
    source = """
        class Agent:
            def __init__(self):
                self.room = bytes(20_000_000)
                self.turns = 0
            def act(self, observation, legal):
                self.turns += 1
                assert self.turns == 5 - len(legal) // 2
                return legal[0]
    """
    agent(api, "large", source, seats="first", memory_mb=500)
    assert api.run(["large"], against=["random"], games=60)["forfeits"].tolist() == [0]


def test_copies_keep_their_own_place_in_an_open_file(api):
    source = """
        book = open(__file__, "rb", buffering=0)
        turns = []
        def act(observation, legal):
            turns.append(book.read(1))
            assert book.tell() == len(turns)
            return legal[0]
    """
    agent(api, "reader", source)
    assert api.run(["reader"], games=3)["forfeits"].tolist() == [0]


def test_ctrl_c_does_not_wait_for_a_slow_agent(api, db, tmp_path, monkeypatch):
    statement = f"os.path.exists({str(db)!r}) and (os.mkdir('in'), time.sleep(99))"
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    agent(api, "slow", misbehaving(statement), move_seconds=99)
    with spawn(
        db, "run", "slow", "--against", "random", "--games", 50, preexec_fn=allow_ctrl_c
    ) as process:
        wait_for(lambda: list(tmp_path.glob("*/in")))
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
