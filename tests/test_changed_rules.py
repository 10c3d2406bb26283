"""Games belong to the rules that played them, and a script's own rules work all through it."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

from arena import Arena
from arena.core.errors import ArenaError
from arena.envs import registry
from arena.envs.fingerprint import fingerprint
from arena.envs.registry import make
from arena.policy.agent import Tabled, code_artifact, with_table
from arena.policy.loading import load

from local_client import request

PICK = '''
import numpy as np
from arena.environments import Listable, Outcomes, register_environment

WINNER = 0
SEEN = {"steps": 0}
LOG = []

def pay(actions):
    return np.where(actions == WINNER, 1.0, -1.0)

@register_environment
class Pick(Listable):
    """Each seat picks a number, and the second's pick decides."""

    name = "pick"
    version = 1
    seats = 2
    actions = 3
    step_limit = 2
    positions = 2
    memo = {}
    calls = 0
    numbered_states = 2

    def starts(self):
        return np.array([0]), np.array([1.0])

    def seat(self, states):
        return states

    def legal(self, states):
        return np.ones((len(states), 3), bool)

    def observe(self, states):
        return states[:, None]

    def outcomes(self, states, actions):
        SEEN["steps"] += 1
        LOG.append(len(states))
        self.memo[len(self.memo)] = 0
        type(self).calls += 1
        assert self.name in {"pick", "choose", "take"}
        second = pay(actions) * states
        rewards = np.stack([-second, second], 1)[:, None]
        after = np.ones((len(states), 1), int)
        return Outcomes(after, np.ones(after.shape), rewards, states[:, None] == 1)
'''
PRIZE = """
import gymnasium

REWARD = 1

class Prize(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(1)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, REWARD, True, False, {}

gymnasium.registry.pop("Prize-v0", None)
gymnasium.register("Prize-v0", entry_point=Prize)
"""
TASK = "gymnasium:Prize-v0"
TABLE = np.array([[1.0, 0, 0], [1, 0, 0]])


def cell(source):
    """Run code that has no file, as a notebook does."""
    scope = {"__name__": "__main__"}
    exec(source, scope)
    return scope


def forget():
    registry._KNOWN.pop("pick", None)
    gymnasium.registry.pop("Prize-v0", None)
    for spec in ("pick", TASK):
        registry._made.pop(spec, None)
    make.cache_clear()


@pytest.fixture
def lab(tmp_path):
    notes = []
    with Arena(tmp_path / "lab.db") as arena:
        arena._space._note = notes.append
        yield SimpleNamespace(arena=arena, notes=notes, db=tmp_path / "lab.db")
    forget()


def edit(db, statement):
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute(statement)


def rating(arena):
    return arena.ratings(env="pick").set_index("policy")["rating"]["zero"]


@pytest.mark.parametrize("version", [1, 2])
def test_ratings_keep_to_the_present_rules_whether_or_not_the_version_was_raised(lab, version):
    cell(PICK)
    lab.arena.register("zero", TABLE, env="pick", ties="random")
    lab.arena.run(["zero", "random"], games=2000)
    assert rating(lab.arena) > 0
    cell(PICK.replace("WINNER = 0", "WINNER = 1").replace("version = 1", f"version = {version}"))
    assert lab.arena.run(["zero", "random"], games=100).attrs["played"] == 400
    assert rating(lab.arena) == lab.arena.ratings(2).set_index("policy")["rating"]["zero"] < 0
    checked = lab.arena.verify()
    assert checked.empty
    assert (checked.attrs["matches"], checked.attrs["unchecked"]) == (4, 4)
    assert "the rules of pick have changed" in lab.notes[-1]
    assert len(lab.arena.history()) == 8
    with pytest.raises(ArenaError, match="cannot be replayed"):
        lab.arena.replay(match=1)


def test_a_changed_reward_is_played_anew_and_unchanged_rules_are_not(lab):
    def played(games):
        table = lab.arena.run("random", env=TASK, games=games)
        return table["mean_return"][0], table.attrs["played"]

    cell(PRIZE)
    assert played(10) == (1, 10)
    forget()
    scope = cell("# a comment\n" + PRIZE)
    assert played(10) == (1, 0)
    scope["REWARD"] = 100
    assert played(20) == (100, 20)
    edit(lab.db, "UPDATE tournaments SET games = 30 WHERE id = 1")
    with pytest.raises(ArenaError, match="have changed"):
        lab.arena.resume(1)


def test_a_reward_that_the_code_does_not_show_is_noticed(lab, monkeypatch):
    for reward in (1, 100):
        forget()
        monkeypatch.setenv("PRIZE", str(reward))
        cell("import os" + PRIZE.replace("0, REWARD,", "0, int(os.environ['PRIZE']),"))
        assert lab.arena.run("random", env=TASK, games=5)["mean_return"][0] == reward


def test_playing_does_not_change_the_rules(lab):
    cell(PICK)
    assert [lab.arena.run("random", env="pick", games=5).attrs["played"] for _ in "12"] == [5, 0]


def test_a_comparison_is_made_anew_under_changed_rules(lab):
    scope = cell(PICK)
    lab.arena.register("zero", TABLE, env="pick", ties="random")
    before = lab.arena.compare("zero", "random", sample=True, games=200)["score"][0]
    scope["WINNER"] = 1
    after = lab.arena.compare("zero", "random", sample=True, games=200)["score"][0]
    assert after < 0.5 < before


def test_a_seed_keeps_its_moves_when_the_rules_are_edited(lab):
    for winner in "01":
        cell(PICK.replace("WINNER = 0", f"WINNER = {winner}"))
        lab.arena.run("random", env="pick", games=30)
    old, new = (lab.arena.games(tournament=number) for number in (1, 2))
    assert list(old["actions"]) == list(new["actions"])
    assert list(old["winner"]) != list(new["winner"])


def test_games_whose_rules_were_not_recorded_are_kept_and_not_reused(lab):
    cell(PRIZE)
    lab.arena.run("random", env=TASK, games=10)
    make(TASK).rules_id, recorded = None, make(TASK).rules_id
    lab.arena.run("random", env=TASK, games=10, seed=1)
    make(TASK).rules_id = recorded
    assert lab.arena.run("random", env=TASK, games=10, seed=1).attrs["played"] == 10
    assert lab.arena.verify().attrs["unchecked"] == 1
    assert len(lab.arena.replay(match=2)) == 1


def test_a_missing_environment_stops_nothing_else(lab, cli, monkeypatch):
    lab.arena.run(["random", "perfect"], games=10)
    cell(PICK)
    lab.arena.run("random", env="pick", games=10)
    forget()
    broken = SimpleNamespace(name="pick", load=lambda: 1 / 0)
    monkeypatch.setattr("importlib.metadata.entry_points", lambda group: [broken])
    assert lab.arena.verify().attrs["unchecked"] == 1
    assert lab.arena.ratings().attrs["env"] == "tic-tac-toe"
    assert len(lab.arena.games(tournament=2)) == 10
    for command in ("verify", "ratings", "history", "tournaments", "matrix", "games", "envs"):
        assert cli("--db", str(lab.db), command).exit_code == 0
    for page in ("", "tournaments", "tournament?tournament=2", "games?match=5", "new"):
        assert request(lab.db, "GET", f"/pages/{page}").status_code == 200
    edit(lab.db, "UPDATE blocks SET checksum = 0")
    assert "match 5 " in " ".join(lab.arena.verify()["where"])


def test_a_network_plays_by_what_the_present_rules_show_it(lab):
    def first_game():
        tournament = lab.arena.run("net", games=1).attrs["tournament"]
        return list(lab.arena.games(tournament=tournament)["actions"][0])

    source = PICK.replace("numbered_states = 2", "")
    cell(source)
    weights = {"weight": np.array([[1.0], [0], [0]]), "bias": np.array([0, 0.5, 0])}
    lab.arena.register("net", weights, env="pick")
    assert first_game() == [1, 0]
    cell(source.replace("return states[:, None]", "return 1 - states[:, None]"))
    assert first_game() == [0, 1]


def test_a_table_of_answers_serves_only_the_rules_that_it_was_made_under(lab):
    cell(PICK)
    env = make("pick")
    agent = code_artifact(env, {}, [0, 1], 1, 100)
    agent = with_table(agent, env, np.arange(2), np.eye(4)[:2])
    assert isinstance(load(agent, env), Tabled)
    cell(PICK.replace("return states[:, None]", "return 1 - states[:, None]"))
    assert not isinstance(load(agent, make("pick")), Tabled)


@pytest.mark.parametrize(
    "source",
    [
        "X = {'a': [N]}\ndef f(): return X",
        "import numpy\nX = numpy.array([N])\ndef f(): return [X for _ in 'a']",
        "import functools\n@functools.cache\ndef g(): return N\ndef f(): return g()",
        "def g(n): return lambda: n\nf = g(N)",
        "def f(n=N): return f(n)",
        "def f(): return f.n\nf.n = N",
        "import collections\nX = collections.defaultdict(lambda: N)\ndef f(): return X[0]",
        "class A:\n    n = N\nclass f(A): pass",
        "class f:\n    @property\n    def n(self): return N",
        "class A: pass\nX = A()\nX.n = N\ndef f(): return X.n",
        "import types\nm = types.ModuleType('m')\nm.n = N\ndef f(): return m.n",
    ],
)
def test_a_fingerprint_follows_what_the_code_uses(source):
    one, same, other = (fingerprint(cell(source.replace("N", n))["f"]) for n in "112")
    assert one == same != other


def test_looking_up_a_default_changes_no_fingerprint():
    lookup = cell("import collections\nX = collections.defaultdict(int)\ndef f(): return X[0]")["f"]
    before = fingerprint(lookup)
    lookup()
    assert fingerprint(lookup) == before


SCRIPT = """
import functools
from arena import Arena
from arena.envs.registry import make

np.save("zero.npy", np.array([[1.0, 0, 0], [1, 0, 0]]))
np.save("first.npy", np.array([[1.0, 0]]))
with open("loader.py", "w") as file:
    file.write("import numpy\\ndef load(path): return numpy.load(path)")
@functools.cache
def factor():
    return 3
class Tripled(gymnasium.RewardWrapper):
    def reward(self, reward):
        return factor() * reward
wrappers = (Tripled.wrapper_spec(),)
gymnasium.register("Named-v0", entry_point="__main__:Prize", additional_wrappers=wrappers)
with Arena("lab.db") as arena:
    arena.register("zero", "zero.npy", env="pick", ties="random")
    arena.register("first", "first.npy", env="gymnasium:Named-v0", ties="random")
    arena.register("loaded", "zero.npy", env="pick", loader="loader.py", trust_code=True)
    print(arena.run("first", games=10, workers=2)["mean_return"][0])
print(make("pick").rules_id, make("gymnasium:Prize-v0").rules_id)
"""


def test_the_rules_of_a_script_reach_its_other_processes(lab, tmp_path):
    (tmp_path / "script.py").write_text(PICK + PRIZE + SCRIPT)
    variables = {**os.environ, "PYTHONHASHSEED": "7"}
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    cell(PICK + PRIZE)
    expected = ["3.0", make("pick").rules_id, make(TASK).rules_id]
    assert done.stdout.split() == expected, done.stderr


CORRIDOR = """
import gymnasium, numpy as np

class Corridor(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(21)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.place = 0
        return 0, {}

    def step(self, action):
        self.place += action
        if self.place == 20:
            return 20, float(np.loadtxt("prize.txt")), True, False, {}
        return self.place, -5.0, not action, False, {}

gymnasium.registry.pop("Prize-v0", None)
gymnasium.register("Prize-v0", entry_point=Corridor, max_episode_steps=30)
"""


def test_a_change_that_only_a_good_policy_meets_is_never_mixed_in(lab):
    cell(CORRIDOR)
    np.savetxt("prize.txt", [100])
    lab.arena.register("walker", np.tile([0.0, 1.0], (21, 1)), env=TASK, ties="first")
    assert lab.arena.run("walker", games=5)["mean_return"][0] == 5
    assert lab.arena.run("walker", games=6).attrs["played"] == 1
    np.savetxt("prize.txt", [200])
    for games in (6, 9):
        with pytest.raises(ArenaError, match="no longer gives the games"):
            lab.arena.run("walker", games=games)


def test_a_forfeit_in_a_users_task_is_worse_than_its_penalties(lab):
    cell(CORRIDOR)
    assert make(TASK).forfeit_rewards.tolist() == [[-5 * 30]]
