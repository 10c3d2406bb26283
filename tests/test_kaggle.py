"""Kaggle ConnectX submissions play as they are."""

import pytest

from arena import PolicyFileError

# Moves from 1. The second seat is to move, and the bottom row is 0 1 1 0 2 0 0.
POSITION = "2,5,3"

SUBMISSIONS = {
    "the last callable": """
def agent(obs, config):
    return 0

def better(obs, config):
    return obs.board[-config.columns:].index(obs["mark"]) if obs.step == 3 else obs.board.index(0)
""",
    "called act": """
def act(observation, configuration):
    assert observation.remainingOverageTime == 60 and configuration.actTimeout == 2
    assert (configuration.rows, configuration["columns"]) == (6, 7)
    return configuration.inarow if observation.mark == 2 else 0
""",
    "beside a class called Agent": """
import copy

class Agent:
    def act(self, obs):
        return copy.deepcopy(obs).step + 1 if obs.step < 6 else 0

def my_agent(obs, config):
    return Agent().act(obs)
""",
    "with one parameter": "def agent(obs):\n    return 2 * obs.mark\n",
}


def register(api, tmp_path, source, env="connect-four"):
    file = tmp_path / "submission.py"
    file.write_text(source)
    return api.register("mine", file, env=env, trust_code=True)


def column(api):
    moves = api.inspect("mine", POSITION)
    return int(moves.loc[moves["probability"].idxmax(), "label"])


@pytest.mark.parametrize("form", SUBMISSIONS)
def test_submissions(api, tmp_path, form):
    register(api, tmp_path, SUBMISSIONS[form])
    assert column(api) == 5


def test_an_agent_written_for_arena_is_not_taken_for_kaggle_s(api, tmp_path):
    source = "def act(observation, legal):\n    return legal[-1]\ndef helper(board, config): ...\n"
    version = register(api, tmp_path, source)
    assert column(api) == 7
    assert "connectx" not in version.settings


def test_only_connect_four_takes_them(api, tmp_path):
    with pytest.raises(PolicyFileError, match="connect-four"):
        register(api, tmp_path, SUBMISSIONS["with one parameter"], env="tic-tac-toe")


MEMORIES = {
    "a global": "turns = -1\ndef count():\n    global turns\n    turns += 1\n    return turns",
    "a list": "seen = []\ndef count():\n    seen.append(1)\n    return len(seen) - 1",
    "a default": "def count(seen=[]):\n    seen.append(1)\n    return len(seen) - 1",
    "an object": (
        "class Counter:\n    turns = -1\n    def __call__(self):\n"
        "        self.turns += 1\n        return self.turns\ncount = Counter()"
    ),
}


@pytest.mark.parametrize("memory", MEMORIES)
def test_each_game_has_its_own_globals(api, tmp_path, memory):
    source = """
def agent(obs, config):
    assert count() == obs.step // 2
    return obs.board.index(0)
"""
    register(api, tmp_path, MEMORIES[memory] + source)
    assert api.run(["mine", "random"], games=30)["forfeits"].sum() == 0
