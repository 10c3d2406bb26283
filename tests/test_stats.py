"""Figures published by fastchess, choix, OpenSpiel, rliable and scipy."""

import numpy as np
import pytest

from arena.stats import groups
from arena.stats.estimates import Bounds, Estimate, Moments
from arena.stats.intervals import wilson
from arena.stats.populations import alpha_rank, nash
from arena.stats.ratings import Seatings, bradley_terry
from arena.stats.scores import elo

RPS = [[0, -1, 1], [1, 0, -1], [-1, 1, 0]]
BIASED = [[0, -0.5, 1], [0.5, 0, -0.1], [-1, 0.1, 0]]
LADDER = [[0, -1, -1], [1, 0, -1], [1, 1, 0]]


@pytest.mark.parametrize(
    ("successes", "trials", "interval"),
    [
        (1, 1, (0.20654931437723745, 1)),
        (0, 10, (0, 0.27753279986288926)),
        (10, 10, (0.7224672001371109, 1)),
        (5849, 10000, (0.5752116856475777, 0.5945231114290814)),
        (10000, 10000, (0.9996160016293234, 1)),
    ],
)
def test_wilson_intervals(successes, trials, interval):
    assert wilson(successes, trials) == pytest.approx(interval)


@pytest.mark.parametrize(
    ("counts", "difference", "error", "los"),
    [
        ([89, 123, 76], -15.6935207, 30.4580007, 15.5326435),
        ([96, 111, 136], 40.7024582, 30.4272179, 99.6010236),
        ([356, 0, 34], -407.9884324, 63.1645147, 0),
        ([34, 54, 63, 64, 75], 55.5797804, 27.6534295, 99.9970393),
        ([332, 433, 498, 333, 334], -8.6426673, 10.3341944, 5.0470067),
        ([7895, 8757, 5685, 568, 9999], -21.0435206, 2.9452809, 0),
    ],
)
def test_elo_and_likelihood_of_superiority(counts, difference, error, los):
    """fastchess gives the plain normal interval. Ours allows for one more game at each end."""
    score = score_of(counts)
    assert elo(score.mean) == pytest.approx(difference)
    assert (elo(score.high) - elo(score.low)) / 2 == pytest.approx(error, rel=sum(counts) ** -0.5)
    assert (elo(score.high) - elo(score.low)) / 2 > error
    assert 100 * score.chance_above(0.5) == pytest.approx(los, abs=30 * sum(counts) ** -0.5)


def score_of(counts):
    scores = np.linspace(0, 1, len(counts)).repeat(counts)
    return Estimate.of(Moments.of(scores), Bounds(0, 1))


@pytest.mark.parametrize("counts", [[0, 0, 10], [0, 10, 0], [1, 0, 0]])
def test_equal_results_do_not_give_an_empty_interval(counts):
    assert score_of(counts).high - score_of(counts).low > 0.2


@pytest.mark.parametrize(
    ("wins", "ratings"),
    [
        ([[0, 1, 0], [0, 0, 1], [1, 0, 0]], [0, 0, 0]),
        ([[0, 4, 2], [1, 0, 2], [3, 3, 0]], [49.063571, -98.127143, 49.063571]),
        (
            [
                [0, 60, 75, 90, 55],
                [40, 0, 62, 80, 30],
                [25, 38, 0, 70, 45],
                [10, 20, 30, 0, 15],
                [45, 70, 55, 85, 0],
            ],
            [129.557417, 21.705642, -30.818205, -209.207295, 88.762441],
        ),
    ],
)
def test_bradley_terry(wins, ratings):
    wins = np.array(wins)
    first, second = np.nonzero(wins + wins.T)
    games = (wins + wins.T)[first, second]
    found = bradley_terry(
        Seatings(first, second, wins[first, second] / games, games, 0.0 * games), len(wins), None
    )
    assert found.ratings == pytest.approx(ratings, abs=1e-5)
    assert not found.unbounded.any()


TRUE = np.array([0, 150, -80, 400, 30.0])
UNEVEN = np.array([0, 1, 1, 2, 3, 3, 4, 0, 2]), np.array([1, 0, 2, 3, 1, 4, 0, 0, 4])
EXPECTED = 1 / (1 + 10 ** (-(TRUE[UNEVEN[0]] - TRUE[UNEVEN[1]] + 60) / 400))


def test_an_uneven_schedule_recovers_known_gaps():
    found = bradley_terry(
        Seatings(*UNEVEN, EXPECTED, np.arange(1, 10) ** 3, np.zeros(9)), 5, anchor=0
    )
    assert [*found.ratings, found.first_move] == pytest.approx([*TRUE, 60], abs=1e-5)
    assert not found.errors.any()


def test_rating_errors_match_the_spread_of_simulated_tournaments():
    rng, games = np.random.default_rng(0), np.array([400, 4000] * 4 + [400])
    samples = [rng.binomial(games, EXPECTED) / games for _ in range(150)]
    fits = [
        bradley_terry(Seatings(*UNEVEN, scores, games, scores * (1 - scores) / games), 5, anchor=0)
        for scores in samples
    ]
    assert np.std([one.ratings for one in fits], axis=0) == pytest.approx(fits[0].errors, rel=0.2)


@pytest.mark.parametrize(
    ("payoffs", "settings", "shares"),
    [
        (
            [
                [0.875, 0.75, 0, 2.75, 0.75],
                [1, 1, -1, -1, -1],
                [0, 2, 0, 0, 0],
                [-2, 2, 0, 0, 0],
                [1, 2, 0, 0, 0],
            ],
            (0.1, 20, False),
            [0.40966787, 0.07959841, 0.20506998, 0.08505983, 0.2206039],
        ),
        (RPS, (1,), [1 / 3] * 3),
        (BIASED, (0.1,), [0.212955528, 0.677147168, 0.109897304]),
        (BIASED, (1,), [0.191639453, 0.668260881, 0.140099666]),
        (LADDER, (0.01,), [0.158005029, 0.270769494, 0.571225477]),
        (LADDER, (1,), [0, 0, 1]),
        (LADDER, (1e6,), [0, 0, 1]),
        (BIASED, (1e6,), [1 / 3] * 3),
    ],
)
def test_alpha_rank(payoffs, settings, shares):
    assert alpha_rank(np.array(payoffs, float), *settings) == pytest.approx(shares, abs=1e-7)


@pytest.mark.parametrize(
    ("payoffs", "mix", "averages"),
    [
        (LADDER, [0, 0, 1], [-1, -1, 0]),
        (RPS, [1 / 3] * 3, [0] * 3),
        (BIASED, [0.0625, 0.625, 0.3125], [0] * 3),
        (
            [[0, 234, 34, -270], [-234, 0, -38, -464], [-34, 38, 0, -270], [270, 464, 270, 0]],
            [0, 0, 0, 1],
            [-270, -464, -270, 0],
        ),
        (
            [[0, 4.6, -4.6, -4.6], [-4.6, 0, 4.6, 4.6], [4.6, -4.6, 0, 0], [4.6, -4.6, 0, 0]],
            [1 / 3, 1 / 3, 1 / 6, 1 / 6],
            [0] * 4,
        ),
        ([[0, 0], [0, 0]], [0.5, 0.5], [0, 0]),
    ],
)
def test_nash_averaging(payoffs, mix, averages):
    assert np.concatenate(nash(np.array(payoffs, float))) == pytest.approx(
        [*mix, *averages], abs=1e-6
    )


def test_nash_takes_a_large_matrix_that_is_not_antisymmetric():
    mix, averages = nash(np.random.default_rng(0).normal(size=(60, 60)))
    assert mix.sum() == pytest.approx(1)
    assert averages.max() < 1e-6


def test_interquartile_mean_and_chance_of_beating():
    x, y = np.array([[1, 2], [2, 2], [1, 1], [2, 1]]), np.array([[1, 1], [2, 2], [3, 3]])
    assert (groups.interquartile_mean(x), groups.interquartile_mean(y)) == (1.5, 2)
    assert groups.chance_of_beating(x, y) == pytest.approx(1 / 3)
