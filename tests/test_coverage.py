"""Every printed 95% interval holds the truth at least 93% of the time, and is not much too wide.

Coverage is summed exactly where the possible samples can be listed, and simulated elsewhere.
"""

from bisect import bisect_left
from functools import cache
from itertools import permutations, product
from types import SimpleNamespace

import numpy as np
import pytest
from made_up import MARGINS, SOLO, rated, store_fixture  # noqa: F401
from scipy import stats

from arena.evaluation.comparison import head_to_head, sequential, side_by_side
from arena.evaluation.evaluator import Evaluator
from arena.evaluation.groups import group_result
from arena.evaluation.panel import Panel
from arena.evaluation.utility import utility_of
from arena.reports.columns import match_row
from arena.stats.estimates import Z_AFTER_STOPPING, Bounds, Estimate, Moments
from arena.stats.sprt import Sprt
from arena.store.policies import Version

from support import TTT

SCORES = Bounds(0, 1)
SHARES = np.linspace(0.001, 0.999, 999)
WIN_DRAW_LOSS = np.array([(a, b, 40 - a - b) for a in range(41) for b in range(41 - a)]) / 40
OURS, THEIRS = (Version(name, 1, name, "table", None, {}) for name in ("ours", "theirs"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def holds(intervals, truth):
    """Whether each of `intervals` [..., 2] holds `truth`."""
    intervals = np.array(intervals)
    return (intervals[..., 0] - 1e-12 <= truth) & (truth <= intervals[..., 1] + 1e-12)


def assert_covers(coverage):
    assert np.min(coverage) >= 0.93


def ends(estimate):
    return estimate.low, estimate.high


def around(centre, margin):
    return centre - margin, centre + margin


def relative_width(intervals, deviation):
    """The median width, over that of a normal interval with the true standard `deviation`."""
    return np.median(np.diff(intervals)[..., 0], axis=0) / (2 * 1.96 * deviation)


def expected_score(elo):
    return 1 / (1 + 10 ** (-elo / 400))


def binomial_coverage(interval_of, games, values):
    """For each of `SHARES`, the chance of the second of two `values`."""
    counts = np.arange(games + 1)
    intervals = [interval_of(np.repeat(values, [games - count, count])) for count in counts]
    chances = stats.binom.pmf(counts[:, None], games, SHARES)
    truths = values[0] + SHARES * (values[1] - values[0])
    return (chances * holds(np.array(intervals)[:, None], truths)).sum(axis=0)


def trinomial(games):
    """All counts of wins, draws and losses, and their chances [counts, WIN_DRAW_LOSS]."""
    counts = np.array(
        [(a, b, games - a - b) for a in range(games + 1) for b in range(games + 1 - a)]
    )
    orders = stats.multinomial.pmf(counts, games, [1 / 3] * 3) * 3.0**games
    return counts, orders[:, None] * (WIN_DRAW_LOSS ** counts[:, None]).prod(axis=2)


@pytest.mark.parametrize("games", [1, 2, 3, 4, 5, 6, 8, 10, 20, 40])
def test_scores_with_draws(games):
    counts, chances = trinomial(games)
    samples = [np.repeat([1, 0.5, 0], own) for own in counts]
    intervals = np.array([ends(Estimate.of(Moments.of(one), SCORES)) for one in samples])
    hits = holds(intervals[:, None], WIN_DRAW_LOSS @ [1, 0.5, 0])
    assert_covers((chances * hits).sum(axis=0))


@pytest.mark.parametrize("values", [(0.0, 1.0), (0.0, -1.0), (-1.0, 1.0), (10.0, 11.0)])
def test_returns_with_two_values_however_rare_one_is(store, values):
    def interval_of(returns):
        row = match_row(store.match(["a"], returns))
        return row["return_low"], row["return_high"]

    sizes = (1, 2, 5, 10, 30, 50, 100, 300)
    assert_covers([binomial_coverage(interval_of, games, values) for games in sizes])


RETURNS = {
    "normal": (lambda rng, size: rng.normal(0, 10, size), 0),
    "steps": (lambda rng, size: -1.0 * rng.geometric(0.1, size), -10),
    "lognormal": (lambda rng, size: rng.lognormal(0, 1, size), np.exp(0.5)),
    "rare early fall": (lambda rng, size: np.where(rng.random(size) < 0.03, 20.0, 500), 485.6),
    "rare failure": (lambda rng, size: rng.normal(10, 1, size) * (rng.random(size) > 0.02), 9.8),
}


@pytest.mark.parametrize("law", RETURNS)
def test_skewed_returns_and_rare_disasters(rng, law):
    draw, truth = RETURNS[law]
    for games in (1, 2, 5, 20, 50, 100, 1000):
        samples = draw(rng, (1000, games))
        intervals = [ends(Estimate.of(Moments.of(one))) for one in samples]
        assert_covers(holds(intervals, truth).mean())
        if games >= 100:
            assert relative_width(intervals, samples.std() / games**0.5) < 1.3


@pytest.mark.parametrize("games", [1, 2, 3, 4, 5, 7, 10, 20, 30])
def test_the_errors_of_the_matrix(store, games):
    counts, chances = trinomial(games)
    rows = [match_row(store.match("ab", np.repeat([1, 0, -1], own))) for own in counts]
    for share, truths in zip(counts.T / games, WIN_DRAW_LOSS.T, strict=True):
        errors = np.array([row["sampling_error"] or 1 for row in rows])
        assert_covers((chances * (abs(share[:, None] - truths) <= errors[:, None])).sum(axis=0))
    returns = np.array([around(row["first_mean_return"], row["return_error"]) for row in rows])
    assert_covers((chances * holds(returns[:, None], WIN_DRAW_LOSS @ [1, 0, -1])).sum(axis=0))


def test_the_errors_of_the_matrix_at_ordinary_sizes(store):
    def interval_of(returns):
        row = match_row(store.match("ab", returns))
        return around(row["first_mean_return"], row["return_error"])

    assert_covers([binomial_coverage(interval_of, games, (-1, 1)) for games in (50, 100, 300)])
    row = match_row(store.match("ab", [1, -1] * 200))
    assert row["sampling_error"] == pytest.approx(1.96 * 0.5 / 20, rel=0.05)
    assert row["return_error"] == pytest.approx(1.96 / 20, rel=0.05)


def evaluator_of(store, env, *returns, openings=None):
    """An evaluator whose matches have these `returns`, in the order in which it asks for them."""

    def matches(seatings):
        return {
            lineup: store.match([one.name for one in lineup], own, openings=openings)
            for (lineup, _), own in zip(seatings, returns, strict=True)
        }

    return Evaluator(None, env, list, SimpleNamespace(matches=matches), use_exact=False)


@pytest.mark.parametrize("shared_luck", [False, True])
@pytest.mark.parametrize(("games", "elo"), [(5, 0), (10, 0), (10, 150), (10, 500), (200, 50)])
def test_compare(store, rng, games, elo, shared_luck):
    """With shared luck, whoever wins a game in one seat tends to win it in the other."""
    first = expected_score(elo + 40)
    second = expected_score(elo - 40)
    estimates = []
    for luck in rng.random((500, 2, games)):
        other_luck = luck[0] if shared_luck else luck[1]
        returns = np.sign(first - luck[0]), np.sign(other_luck - second)
        comparison = head_to_head(evaluator_of(store, TTT, *returns), OURS, THEIRS, (0, 1))
        estimates.append(comparison.estimate)
    intervals = list(map(ends, estimates))
    assert_covers(holds(intervals, (first + second) / 2).mean())
    if games > 100:
        assert relative_width(intervals, np.std([one.mean for one in estimates])) < 1.15


@pytest.mark.parametrize("games", [1, 10, 100, 1000])
@pytest.mark.parametrize("gap", [0.01, 0.2])
def test_paired_differences(store, rng, games, gap):
    """Both policies succeed with good luck, and ours needs a little less of it."""
    intervals = []
    for luck in rng.random((400, games)):
        evaluator = evaluator_of(store, SOLO, luck < 0.5 + gap, luck < 0.5)
        comparison = side_by_side(evaluator, Panel(SOLO, []), OURS, THEIRS, (0,))
        intervals.append(ends(comparison.estimate))
    assert_covers(holds(intervals, gap).mean())
    if games == 1000:
        assert relative_width(intervals, (gap * (1 - gap) / games) ** 0.5) < 1.3


def stops(test, scores, most_pairs):
    """Yield each way for `test` to stop if pairs are won or lost whole, and its chance by score."""
    running = np.ones((len(scores), 1))  # the chance of each count of wins, from `fewest`
    fewest = 0
    for pairs in range(1, most_pairs + 1):
        lost = np.pad(running * (1 - scores[:, None]), [(0, 0), (0, 1)])
        running = lost + np.pad(running * scores[:, None], [(0, 0), (1, 0)])
        counts = range(fewest, fewest + running.shape[1])
        llr = cache(lambda wins, pairs=pairs: test.llr([pairs - wins, 0, 0, 0, wins]))
        start, stop = (bisect_left(counts, bound, key=llr) for bound in test.bounds)
        for place, wins in enumerate(counts):
            if not start <= place < stop or pairs == most_pairs:
                yield Moments(pairs, wins, wins, 0, 1), running[:, place]
        running = running[:, start:stop]
        fewest += start


def test_the_interval_after_a_long_sequential_test():
    scores = expected_score(np.linspace(-50, 100, 151))
    endings = list(stops(Sprt(0, 50, model="logistic"), scores, 800))

    def coverage(z):
        return sum(
            chances * holds(ends(Estimate.of(moments, SCORES, z)), scores)
            for moments, chances in endings
        )

    assert_covers(coverage(Z_AFTER_STOPPING))
    assert coverage(Z_AFTER_STOPPING).min() < 0.975
    assert coverage(1.96).min() < 0.93


@pytest.mark.parametrize("elo", [0, 60, 120])
def test_the_interval_after_a_short_sequential_test(store, rng, monkeypatch, elo):
    test = Sprt(0, 120, model="logistic")
    llr = cache(test.llr)
    monkeypatch.setattr(Sprt, "llr", lambda _, counts: llr(tuple(counts)))
    score = expected_score(elo)
    intervals = []
    for first, second in np.sign(score - rng.random((150, 2, 200))):
        matches = {
            (OURS, THEIRS): store.match(["ours", "theirs"], first),
            (THEIRS, OURS): store.match(["theirs", "ours"], -second),
        }
        player = SimpleNamespace(db=None, env=TTT, rounds=lambda _, matches=matches: [matches])
        intervals.append(ends(sequential(player, OURS, THEIRS, test).estimate))
    assert_covers(holds(intervals, score).mean())


def failing(share):
    return lambda rng, size: rng.normal(np.where(rng.random(size) < share, 0.2, 0.9), 0.02)


RUNS = {
    "normal": lambda rng, size: rng.normal(0.7, 0.05, size),
    "uniform": lambda rng, size: rng.uniform(0.5, 0.9, size),
    "skewed": lambda rng, size: 1 - rng.exponential(0.08, size),
    "a fifth fail": failing(0.2),
    "a third fail": failing(1 / 3),
}


@pytest.mark.parametrize(
    ("law", "runs"), [*product(list(RUNS)[:-1], [4, 5, 8, 20]), ("a third fail", 12)]
)
def test_groups(rng, law, runs):
    """Where over a quarter of runs fail, a few can all succeed, and then nothing shows that."""
    truth = stats.trim_mean(RUNS[law](rng, 200_000), 0.25)
    results = [
        group_result(list(map(Estimate.exactly, scores)), utility_of(TTT))
        for scores in RUNS[law](rng, (300, runs))
    ]
    intervals = [result.interval for result in results]
    assert_covers(holds(intervals, truth).mean())
    if law == "normal":
        most = 1.25 if runs == 20 else 1.9
        assert relative_width(intervals, np.std([result.iqm for result in results])) < most


def test_groups_of_alike_runs_that_met_the_same_luck(rng):
    intervals = []
    for luck in rng.random((300, 100)):
        run = Estimate.of(Moments.of(1.0 * (luck < 0.8)), SCORES)
        intervals.append(group_result([run] * 5, utility_of(TTT)).interval)
    assert_covers(holds(intervals, 0.8).mean())
    assert relative_width(intervals, 0.04) < 1.15


FIELD = {"random": 0, "a": 150, "b": -80, "c": 400}
ENVS = {"elo": TTT, "return": MARGINS}


def played(env, lead, luck):
    """The first seat's returns when its rating is `lead` higher. Moving first is worth 40."""
    if env is TTT:
        return np.sign(expected_score(lead + 40) - luck)
    return lead + 40 - 300 * (np.log(luck) + 1)


def assert_ratings_cover(tournaments, truths, widest=None):
    rows = [[ratings[name] for name in truths] for ratings in tournaments]
    intervals = np.array([[(one.low, one.high) for one in row] for row in rows], float)
    intervals = np.where(np.isnan(intervals), [-np.inf, np.inf], intervals)
    assert_covers(holds(intervals, np.array(list(truths.values()))).mean())
    if widest:
        deviations = np.std([[one.value for one in row] for row in rows], axis=0)
        assert relative_width(intervals, deviations).max() < widest


@pytest.mark.parametrize("unit", ENVS)
@pytest.mark.parametrize(
    ("games", "trials"),
    [([2] * 12, 60), ([10] * 12, 100), ([100] * 12, 250), ([2, 500, 0, 10, 30, 0] * 2, 100)],
    ids=["2", "10", "100", "uneven"],
)
def test_ratings(store, rng, unit, games, trials):
    env = ENVS[unit]

    def tournament():
        return [
            store.match([one, other], played(env, FIELD[one] - FIELD[other], rng.random(count)))
            for (one, other), count in zip(permutations(FIELD, 2), games, strict=True)
            if count
        ]

    tournaments = [rated(env, tournament()) for _ in range(trials)]
    truths = {name: FIELD[name] for name in "abc"}
    assert_ratings_cover(tournaments, truths, widest=1.25 if min(games) == 100 else None)


@pytest.mark.parametrize("games", [1, 2, 5])
def test_the_ratings_of_a_pair_with_clean_sweeps(store, games):
    elos = np.arange(-900, 901, 10)
    coverage = 0
    for first, second in product(range(games + 1), repeat=2):
        matches = [
            store.match(["a", "random"], np.repeat([1, -1], [first, games - first])),
            store.match(["random", "a"], np.repeat([-1, 1], [second, games - second])),
        ]
        rating = rated(TTT, matches)["a"]
        low = -np.inf if rating.low is None else rating.low
        high = np.inf if rating.high is None else rating.high
        chances = stats.binom.pmf(first, games, expected_score(elos + 40))
        chances *= stats.binom.pmf(second, games, expected_score(elos - 40))
        coverage += chances * holds([low, high], elos)
    assert_covers(coverage)


@pytest.mark.parametrize("unit", ENVS)
@pytest.mark.parametrize("sharing", ["luck", "openings"])
@pytest.mark.parametrize(("games", "trials"), [(2, 40), (10, 60), (100, 150)])
def test_the_ratings_of_copies_in_a_gauntlet(store, rng, unit, sharing, games, trials):
    """The copies repeat each other's games, so they are no more evidence on the panel than one."""
    env = ENVS[unit]
    openings = games if sharing == "openings" else None

    def gauntlet():
        for member, seat in product(["random", "a"], [0, 1]):
            order = 1 - 2 * seat
            returns = played(env, order * (100 - FIELD[member]), rng.random(games))
            for copy in range(8):
                names = [f"copy {copy}", member][::order]
                yield store.match(names, returns, f"{member} {seat}", openings)

    tournaments = [rated(env, list(gauntlet())) for _ in range(trials)]
    truths = {"a": FIELD["a"], "copy 0": 100}
    assert_ratings_cover(tournaments, truths, widest=1.3 if games == 100 else None)
