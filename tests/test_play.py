import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena.core.luck import Luck, pick, splitmix64, thresholds
from arena.envs.base import Ending
from arena.play.games import Games
from arena.play.replay import breaks_rules
from arena.play.sampler import MatchSampler, Span, luck_of
from arena.play.tally import DISTINCT_CAP, tallies
from arena.policy.baselines import baseline
from arena.policy.loading import load
from arena.policy.q_policy import table_artifact
from arena.policy.selection import ActionSelection
from arena.store import blocks

from support import TABLES, TTT, winner_of

SERIES = "0123456789abcdef" * 2


def noisy(rule):
    values = np.random.default_rng(0).integers(0, 4, (TABLES.positions, 9)).astype(float)
    return load(table_artifact(TTT, TABLES.states, values, rule, [0, 1]), TTT)


def same(a, b):
    return (
        a.actions() == b.actions()
        and np.array_equal(a.returns, b.returns)
        and np.array_equal(a.endings, b.endings)
    )


def test_splitmix64_gives_its_reference_outputs():
    outputs = splitmix64(np.array([1234567], np.uint64), np.arange(3))
    assert outputs.tolist() == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_a_seed_gives_the_games_that_it_always_has(api):
    api.run(["random"], games=2, seed=0)
    assert api.games()["actions"].tolist() == [
        [8, 4, 0, 1, 7, 6, 5, 3, 2],
        [7, 6, 3, 5, 8, 4, 0, 1, 2],
    ]


def test_the_extreme_draws_never_pick_an_impossible_option():
    bounds = thresholds(np.array([[0, 0.1, 0, 0.2, 0.7, 0]] * 2))
    assert pick(bounds, np.array([0, 2**32 - 1], np.uint32)).tolist() == [1, 4]


def test_all_openings_of_five_moves_are_equally_likely():
    games = MatchSampler(TTT, [load(baseline("random"), TTT)]).play(
        [Span(SERIES, (0, 0), 0, 1_000_000)]
    )
    _, counts = np.unique(9 ** np.arange(5) @ games.moves[:5], return_counts=True)
    expected = len(games) / 15120
    assert len(counts) == 15120
    assert abs(((counts - expected) ** 2 / expected).sum() - 15119) < 4 * math.sqrt(2 * 15119)


@pytest.mark.parametrize(
    "rule",
    [
        ActionSelection(),
        ActionSelection(softmax=0.7),
        ActionSelection(illegal="forfeit"),
        ActionSelection(illegal="random"),
    ],
)
def test_lookup_plays_the_games_that_the_rules_and_policies_would(rule):
    policies = [noisy(rule), load(baseline("naive"), TTT)]
    spans = [Span(SERIES, (0, 1), 0, 3000), Span(SERIES[::-1], (1, 0), 500, 2500)]
    sampler = MatchSampler(TTT, policies)
    fast, exact = sampler.play(spans), sampler.exact([(0, 1)])[0].seats[0].mean_return
    policies[0].positional = False
    assert same(fast[:3000], MatchSampler(TTT, policies).play(spans[:1]))
    assert same(fast[3000:], MatchSampler(TTT, policies).play(spans[1:]))
    assert not breaks_rules(TTT, fast, luck_of(spans)).any()
    assert (fast.endings == Ending.FORFEIT).any() == (rule.illegal == "forfeit")
    assert fast.returns[:3000, 0].mean() == pytest.approx(exact, abs=4 / math.sqrt(3000))


def test_sampled_games_follow_the_rules_and_agree_with_the_exact_figures(api):
    for row in api.run(["random", "naive", "perfect"], games=200_000).to_dict("records"):
        for outcome in ("first_wins", "draws", "second_wins"):
            chance = row[f"exact_{outcome}"]
            assert abs(row[outcome] - chance * 200_000) <= 4 * math.sqrt(
                chance * (1 - chance) * 200_000
            )
    assert all(
        winner_of(game.actions) == game.winner for game in api.games(limit=3000).itertuples()
    )


@pytest.mark.parametrize(
    ("actions", "returns", "broken"),
    [
        ([0, 3, 1, 4, 2], [1, -1], False),
        ([0, 3, 1, 4, 2], [0, 0], True),
        ([0, 3, 1, 4], [1, -1], True),
        ([0, 3, 1, 4, 2, 5], [1, -1], True),
        ([0, 0, 1, 4, 2], [1, -1], True),
        ([0, 3, 1, 4, 11], [1, -1], True),
    ],
)
def test_replay_finds_records_that_break_the_rules(actions, returns, broken):
    game = Games(
        np.array(actions, np.uint8)[:, None],
        9,
        np.array([returns], float),
        np.array([Ending.FINISHED]),
    )
    assert breaks_rules(TTT, game, Luck.of(np.zeros(1, np.uint64), np.arange(1))).tolist() == [
        broken
    ]


def invented(rng, actions, steps, count, real):
    moves = rng.integers(0, actions, (steps, count)).astype(np.min_scalar_type(actions))
    moves[np.arange(steps)[:, None] >= rng.integers(0, steps + 1, count)] = actions
    returns = rng.normal(size=(count, 2)) if real else rng.integers(0, 2, (count, 2)).astype(float)
    return Games(moves, actions, returns, rng.integers(1, 4 if real else 2, count).astype(np.int8))


@given(
    st.sampled_from([2, 9, 15, 16, 255, 256, 4672]),
    st.sampled_from([1, 9, 10, 1000]),
    st.sampled_from([1, 7, 1001]),
    st.integers(0, 1999),
    st.booleans(),
)
def test_blocks_hold_any_games(actions, steps, count, start, real):
    games = invented(np.random.default_rng(start), actions, steps, count, real)
    [packed] = blocks.pack(games, [Span(SERIES, (0, 0), start, start + count)])
    assert same(Games.joined([blocks.unpack(block, actions) for block in packed]), games)
    played = {
        (tuple(moves), *returns)
        for moves, returns in zip(games.actions(), games.returns, strict=True)
    }
    halves = tallies(TTT, games[: count // 2 + 1], [count // 2 + 1])[0]
    if count > 2:
        halves = halves.joined(tallies(TTT, games[count // 2 + 1 :], [count - count // 2 - 1])[0])
    assert halves.result.distinct_games == len(played)
    assert halves.result.steps == (
        count,
        games.steps.sum(),
        np.square(games.steps, dtype=int).sum(),
        min(games.steps),
        max(games.steps),
    )
    for earned, seat in zip(games.returns.T, halves.result.seats, strict=True):
        assert seat.returns == pytest.approx(
            (count, earned.sum(), earned @ earned, earned.min(), earned.max())
        )


def test_distinct_games_stop_at_the_cap(api):
    assert api.run(["random"], games=100_000)["distinct_games"].tolist() == [DISTINCT_CAP]
