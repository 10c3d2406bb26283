"""Figures published by fastchess, choix, OpenSpiel, rliable and scipy."""

import numpy as np
import pytest
from made_up import SOLO
from scipy import stats

from arena import ArenaError
from arena.evaluation.groups import group_result
from arena.evaluation.utility import utility_of
from arena.stats import groups
from arena.stats.estimates import Bounds, Estimate, Moments
from arena.stats.intervals import margin, wilson
from arena.stats.populations import alpha_rank, nash
from arena.stats.ratings import Seatings, bradley_terry
from arena.stats.scores import elo
from arena.stats.sprt import Sprt

from support import TTT

RPS = [[0, -1, 1], [1, 0, -1], [-1, 1, 0]]
BIASED = [[0, -0.5, 1], [0.5, 0, -0.1], [-1, 0.1, 0]]
LADDER = [[0, -1, -1], [1, 0, -1], [1, 1, 0]]


@pytest.mark.parametrize(
    ("successes", "trials"), [(1, 1), (0, 10), (3, 10), (10, 10), (5849, 10000), (10000, 10000)]
)
def test_wilson_intervals(successes, trials):
    low, high = stats.binomtest(successes, trials).proportion_ci(method="wilsoncc")
    share = successes / trials
    assert wilson(successes, trials) == pytest.approx((low, high))
    assert margin(successes, trials) == pytest.approx(max(share - low, high - share))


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
    assert groups.chance_of_beating(np.array([0.1 + 0.2]), np.array([0.3])) == 0.5


@pytest.mark.parametrize("runs", [1, 3, 4, 7, 8, 21])
def test_the_interquartile_mean_is_scipys_trimmed_mean(runs):
    scores = np.random.default_rng(0).exponential(size=runs)
    assert groups.interquartile_mean(scores) == pytest.approx(stats.trim_mean(scores, 0.25))


def test_with_many_runs_the_bootstrap_interval_is_scipys():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=200)
    expected = stats.bootstrap(
        [scores],
        lambda sample, axis: stats.trim_mean(sample, 0.25, axis),
        n_resamples=4000,
        method="percentile",
        random_state=rng,
    ).confidence_interval
    assert groups.bootstrap_interval(scores) == pytest.approx(expected, abs=0.015)


def test_with_few_runs_the_bootstrap_interval_reaches_beyond_them():
    low, high = groups.bootstrap_interval(np.array([0.5, 0.6, 0.7, 0.8]))
    assert low < 0.5
    assert high > 0.8


def test_the_bootstrap_interval_leans_towards_the_failed_runs():
    scores = np.repeat([0.0, 1.0], [4, 16])
    low, high = groups.bootstrap_interval(scores)
    assert 1 - low > 1.3 * (high - 1)
    assert groups.bootstrap_interval(-scores) == pytest.approx((-high, -low))


def test_a_group_has_an_interval_from_four_runs_within_what_a_score_can_be():
    runs = list(map(Estimate.exactly, [0.1, 0.2, 0.6, 0.9]))
    assert group_result(runs[:3], utility_of(TTT)).interval is None
    assert group_result(runs, utility_of(TTT))[1:] == (pytest.approx(0.4), (0, 1))
    assert group_result(runs, utility_of(SOLO)).interval[0] < 0


def test_a_group_of_equal_runs_has_their_own_interval():
    result = group_result([Estimate(0.5, 0.4, 0.8)] * 4, utility_of(TTT))
    assert result.interval == pytest.approx((0.4, 0.8))


def test_moments_join_and_scale_as_their_games_do():
    joined = Moments.of(np.array([1.0, 4.0])).joined(Moments.of(np.array([-2.0, 3.0])))
    assert joined == (4, 6, 30, -2, 4)
    assert joined.counted_as(2) == (2, 3, 15, -2, 4)
    assert joined.standard_error(Bounds(-5, 9)) == pytest.approx(np.std([1, 4, -2, 3, -5, 9]) / 2)


@pytest.mark.parametrize(
    ("values", "bounds"),
    [
        ([3, 5] * 100, (0, 5)),
        ([-3, -5] * 50, (-5, 0)),
        ([3, 5] * 25, (-1, 6)),
        ([0] * 100, (-1, 1)),
        ([7] * 100, (-7, 14)),
        ([-7] * 100, (-14, 7)),
    ],
)
def test_what_one_more_game_is_allowed_to_give(values, bounds):
    assert Moments.of(np.array(values)).likely_bounds() == pytest.approx(bounds)


def test_an_interval_stays_within_its_bounds():
    estimate = score_of([1, 0, 1])
    assert (estimate.low, estimate.high) == (0, 1)


def test_estimates_add_and_mirror():
    parts = [Estimate(1, -2, 6), Estimate(2, -2, 14), Estimate.exactly(10)]
    total = Estimate.total(parts)
    assert total == Estimate(13, 8, 26)
    assert total.mirrored(10) == Estimate(7, -6, 12)
    assert total.margin == total.mirrored(10).margin == 13
    assert Estimate.total(parts[2:]).mirrored(0) == Estimate.exactly(-10)


def test_the_chance_above_a_level_agrees_with_the_interval():
    chances = [Estimate(1, 0, 5).chance_above(level) for level in (0, 1, 5)]
    assert chances == pytest.approx([0.975, 0.5, 0.025])
    assert [Estimate.exactly(1).chance_above(level) for level in (0, 1, 2)] == [1, 0.5, 0]


def test_a_clean_sweep_has_no_elo():
    assert elo(0) is elo(1) is None


def test_walds_bounds():
    assert Sprt(0, 5, alpha=0.05, beta=0.2).bounds == pytest.approx(np.log([0.2 / 0.95, 16]))


def test_without_draws_the_likelihood_ratio_is_that_of_a_coin():
    score = 1 / (1 + 10 ** (-50 / 400))
    expected = stats.binom.logpmf(60, 100, score) - stats.binom.logpmf(60, 100, 0.5)
    assert Sprt(0, 50, model="logistic").llr([40, 0, 60]) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("counts", [[3000, 3900, 3100], [500, 2400, 4000, 2550, 550]])
def test_the_normalized_likelihood_ratio_is_close_to_its_normal_form(counts):
    results = np.linspace(0, 1, len(counts)).repeat(counts)
    games = len(counts) // 2
    t_value = (results.mean() - 0.5) / results.std()
    t_tested = 5 * np.log(10) / 800 * games**0.5
    expected = len(results) / 2 * (t_value**2 - (t_value - t_tested) ** 2)
    assert Sprt(0, 5).llr(counts) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    "settings", [(5, 5), (0, 201), (-201, 0), (0, 5, 0.5), (0, 5, 0.1, 0), (0, 5, 0.1, 0.1, "x")]
)
def test_a_sequential_test_refuses_bad_settings(settings):
    with pytest.raises(ArenaError):
        Sprt(*settings)
