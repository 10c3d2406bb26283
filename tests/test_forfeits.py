"""A forfeit always loses, in every loop that plays a game."""

import numpy as np
import pytest

from arena.core.luck import Luck
from arena.envs.base import Ending
from arena.envs.registry import make, register_environment, scoring_key
from arena.envs.tabular import tabular
from arena.play.engine import play
from arena.play.replay import breaks_rules
from arena.play.single import SingleGame
from arena.policy.base import Policy

from small_games import Graph, Harvest, Nim, to


class Margins(Harvest):
    won_or_lost = False


def listed_harvest(turns=6, **declared):
    def options(turn):
        after = turn + 1 if turn + 1 < turns else None
        return {a: to(after, *np.roll([1 + 4 * a, 0], turn)) for a in (0, 1)}

    return Graph([(turn % 2, options(turn)) for turn in range(turns)], step_limit=turns, **declared)


class Scripted(Policy):
    def __init__(self, script):
        self.script = script

    def probabilities(self, states, luck=None):
        raise NotImplementedError

    def moves(self, states, luck):
        return np.array([self.script[luck.step]])


def play_scripts(env, scripts):
    padded = np.array([own + [env.no_move] * (env.step_limit - len(own)) for own in scripts])
    rows = np.arange(len(scripts))
    return play(env, lambda _, rows, luck: padded[rows, luck.step], rows, Luck.plain(len(rows)))


@pytest.mark.parametrize(
    ("env", "stake"),
    [
        (Harvest(), 1),
        (Margins(), 30),
        (listed_harvest(), 1),
        (tabular(listed_harvest()), 1),
        (tabular(listed_harvest(won_or_lost=False)), 30),
    ],
)
def test_a_forfeit_wipes_a_lead(env, stake):
    out = env.no_move
    scripts = [[1, 0, 1, 0, out], [0, 1, 0, out], [1, 0, 1, 0, 1, 0], [0, 1, 0, 1, 0, out], [out]]
    expected = [[-stake, stake], [stake, -stake], [15, 3], [stake, -stake], [-stake, stake]]
    games = play_scripts(env, scripts)
    assert games.returns.tolist() == expected
    assert (games.endings == Ending.FORFEIT).tolist() == [True, True, False, True, True]
    for script, returns, ending in zip(scripts, expected, games.endings, strict=True):
        game = SingleGame(env, [Scripted(script)] * 2, seed=0)
        while game.ending == Ending.RUNNING:
            game.move()
        assert game.returns.tolist() == returns
        assert game.ending == ending


def test_a_forfeit_wipes_a_lead_in_a_game_that_leaves_a_batch_of_tables_early():
    env = listed_harvest(turns=30)
    games = play_scripts(tabular(env), [[1, 0, env.no_move], [0] * 30])
    assert games.returns.tolist() == [[-1, 1], [15, 15]]
    assert not breaks_rules(env, games, Luck.plain(2)).any()


def test_in_a_game_of_margins_the_stake_is_the_largest_last_reward():
    env = Graph([(0, {0: to(1)}), (1, {0: to(None, 2, -2), 1: to(None, -7, 7)})], won_or_lost=False)
    assert env.forfeit_rewards.tolist() == [[-7, 7], [7, -7]]


def test_a_solo_forfeit_adds_the_worst_reward_for_every_step():
    moves = [(0, {0: to(1, 2), 1: to(1, -6)}), (0, {0: to(None, 0)})]
    env = Graph(moves, seats=1, step_limit=5)
    for loop in (env, tabular(env)):
        assert play_scripts(loop, [[0, env.no_move]]).returns.tolist() == [[2 - 30]]


@pytest.mark.parametrize(
    ("game", "lowest", "highest"),
    [("tic_tac_toe", -1, 1), ("kuhn_poker", -2, 2), ("tiny_hanabi", 0, 10)],
)
def test_a_forfeit_in_openspiel_gets_the_lowest_utility(game, lowest, highest):
    env = make(f"openspiel:{game}")
    games = play_scripts(env, [[env.no_move], [0, env.no_move]])
    assert games.returns.tolist() == [[lowest, highest], [highest, lowest]]


def test_an_agent_that_crashes_while_ahead_loses_and_is_blamed(api, tmp_path):
    register_environment(Harvest)
    path = tmp_path / "greedy.py"
    path.write_text("def act(observation, legal):\n    assert observation[0] < 4\n    return 1\n")
    api.register("greedy", path, env="harvest", trust_code=True)
    matrix = api.run(["greedy", "random"], env="harvest", games=20).set_index(["first", "second"])
    assert matrix.loc["greedy", "random"]["second_wins"] == 20
    assert matrix.loc["random", "greedy"]["first_wins"] == 20
    assert {name.partition("@")[0] for name in api.faults()["policy"]} == {"greedy"}


def test_only_environments_that_are_scored_in_their_own_way_add_to_a_key():
    class Mine(type(make("grid-world"))):
        pass

    gentle = Graph([(0, {0: to(None, -1), 1: to(None, 8)})], seats=1)
    plain = [Nim(), Mine(), gentle, make("cup-pong"), make("openspiel:tiny_hanabi")]
    assert [scoring_key(env) for env in plain] == [[]] * len(plain)
    assert scoring_key(Graph([(0, {0: to(None, -3)})], seats=1)) == [[[-30]]]
    assert scoring_key(Margins()) == [[[-30, 30], [30, -30]]]
    midway = Graph([(0, {0: to(1, 1, -1)}), (1, {0: to(None)})])
    general = Graph([(0, {0: to(1)}), (1, {0: to(None, 1, 0), 1: to(None, 3, 5)})])
    assert scoring_key(midway) == scoring_key(general) == [[[-1, 1], [1, -1]]]
