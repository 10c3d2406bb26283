import math
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from made_up import MARGINS, SOLO, rated, store_fixture, tournament  # noqa: F401
from scipy.optimize import minimize

from arena import ArenaError
from arena.envs.registry import make
from arena.evaluation import ratings as evaluation
from arena.evaluation.evidence import pooled
from arena.evaluation.utility import utility_of
from arena.play.openings import MAX_LINES
from arena.play.results import ExactResult, ExactSeat, MatchResult, SeatResult
from arena.policy.baselines import baseline
from arena.reports import ratings as tables
from arena.store.matches import Entrant, Match

from small_games import Graph, to
from support import TTT, arbitrary, chances, first_free, free, write_csv


def match(first, second, wins, draws, losses, series=None):
    """A sampled match with no exact figures, and luck of its own."""
    lineup = tuple(Entrant(0, name, 1, baseline(name).hash) for name in (first, second))
    seats = SeatResult(wins), SeatResult(losses)
    result = MatchResult(seats, games=wins + draws + losses, draws=draws, distinct_games=5)
    return Match(0, tournament(), series or f"{first} {second}", lineup, None, result, None)


def both(one, other, wins, draws, losses):
    return [match(one, other, wins, draws, losses), match(other, one, losses, draws, wins)]


def ratings(matches, method, alpha, env=TTT):
    entrants = list(dict.fromkeys(entrant for one in matches for entrant in one.lineup))
    return tables.ratings(evaluation.rate(None, env, matches), entrants, method, alpha)


def rate(matches, method="elo", env=TTT):
    return {row["policy"]: row for row in ratings(matches, method, 100, env).records()}


BASE = both("a", "random", 70, 10, 20)


def test_a_pair_is_rated_by_the_elo_formula():
    rows = rate(BASE)
    assert [rows["random"][name] for name in ("elo", "low", "high")] == [0, 0, 0]
    assert rows["a"]["elo"] == pytest.approx(400 * math.log10(3))
    assert rows["a"]["low"] < rows["a"]["elo"] - 40


def test_shared_games_add_no_certainty_but_new_ones_do():
    assert rate([*BASE, *BASE, match("a", "random", 7, 1, 2)]) == rate(BASE)
    assert (
        rate([*BASE, match("a", "random", 70, 10, 20, series="another seed")])["a"]["low"]
        > rate(BASE)["a"]["low"]
    )


def test_sweeps_give_bounds_and_leave_the_others_finite():
    rows = rate(
        BASE
        + both("best", "a", 100, 0, 0)
        + both("worst", "random", 0, 0, 100)
        + both("dull", "a", 0, 50, 0)
    )
    assert {name: row["status"] for name, row in rows.items() if row["status"] != "rated"} == {
        "best": "at least",
        "worst": "at most",
    }
    assert rows["best"]["high"] is rows["worst"]["low"] is None
    assert rows["a"]["elo"] == pytest.approx(rate(BASE)["a"]["elo"], abs=0.01)
    assert rows["dull"]["low"] < rows["a"]["elo"] < rows["dull"]["high"]
    assert list(rows)[::4] == ["best", "worst"]


def test_an_entrant_with_no_games_moves_nobody():
    rows = rate([*BASE, match("idle", "a", 0, 0, 0), match("alone", "alone", 9, 0, 1)])
    assert rows.pop("idle")["status"] == rows.pop("alone")["status"] == "unrated"
    assert rows == rate(BASE)


def test_groups_that_never_met_are_reported_as_two():
    rows = rate(both("x", "y", 60, 0, 40) + BASE)
    assert {name: (row["group"], row["anchor"]) for name, row in rows.items()} == {
        **dict.fromkeys(["a", "random"], (1, "random")),
        **dict.fromkeys("xy", (2, "mean")),
    }
    assert rows["x"]["elo"] == pytest.approx(200 * math.log10(1.5))


def test_a_cycle_is_named_and_the_population_methods_see_it():
    cycle = (
        both("paper", "rock", 90, 0, 10)
        + both("rock", "scissors", 80, 0, 20)
        + both("scissors", "paper", 70, 0, 30)
    )
    named = ratings(cycle, "elo", 100).about["cycle"]
    assert " ".join(named) in "paper@1 rock@1 scissors@1 paper@1 rock@1"
    assert len(named) == 3
    assert ratings(BASE, "elo", 100).about["cycle"] == []
    shares = {name: row["share"] for name, row in rate(cycle, "nash").items()}
    assert shares == pytest.approx({"paper": 3 / 9, "rock": 2 / 9, "scissors": 4 / 9}, abs=1e-6)
    with pytest.raises(ArenaError, match="every pair"):
        rate(cycle[:4], "alpha-rank")


def test_exact_ratings_do_not_depend_on_games_or_seeds(api):
    columns = ["policy", "elo", "low", "high"]
    api.run(["random", "naive", "perfect"], games=1)
    first = api.ratings()[columns]
    api.run(["naive", "random"], games=500, seed=7)
    assert api.ratings()[columns].equals(first)
    assert first["policy"].tolist() == ["perfect", "naive", "random"]
    assert first["low"].equals(first["high"])
    assert len(api.ratings(2)) == 2


def score(one, other):
    (win, draw, _), (_, drawn, won) = chances(one, other), chances(other, one)
    return (win + won + (draw + drawn) / 2) / 2


def test_compare_is_exact_and_sampling_agrees(api, cli, tmp_path):
    api.register("low", write_csv(tmp_path / "low.csv", first_free))
    expected = score(first_free, free)
    [exact] = cli.json("compare", "low", "random")
    assert [exact[name] for name in ("score", "low", "high", "los")] == pytest.approx(
        [expected] * 3 + [1]
    )
    assert exact["elo"] == pytest.approx(-400 * math.log10(1 / expected - 1))
    assert api.tournaments().empty
    [sampled] = cli.json("compare", "random", "low", "--sample", "--games", 2000)
    assert sampled["low"] < 1 - expected < sampled["high"] < sampled["low"] + 0.04
    assert sampled["verdict"].startswith("low@1 is better than random")
    assert "exactly even" in cli("compare", "low", "low").stdout


def test_a_gauntlet_plays_only_its_pairings(cli, tmp_path):
    for seed, name in enumerate(["ppo-1", "ppo-2", "ppo-2", "dqn"]):
        cli(
            "register",
            name,
            write_csv(tmp_path / "p.csv", arbitrary(seed)),
            "--tag",
            "odd" if seed % 2 else "even",
        )

    def met(*arguments):
        rows = cli.json("run", *arguments, "--games", 1)
        assert len(rows) == 2 * sum(row["first"] in ("random", "naive") for row in rows)
        return [
            f"{row['first']}@{row['first_version']}" for row in rows if row["second"] == "random"
        ]

    assert met("ppo-*", "--against", "random", "naive") == ["ppo-1@1", "ppo-2@2"]
    assert met("tag:odd", "--against=random") == ["dqn@1", "ppo-2@1"]
    assert met("ppo-2@*", "--against", "naive", "--against", "random") == ["ppo-2@1", "ppo-2@2"]
    assert "matches 'tag:none'" in cli.error("run", "tag:none")


def test_progress_and_groups_score_against_a_fixed_panel(api, cli, tmp_path):
    players = [arbitrary(seed) for seed in range(4)]
    for player in players:
        api.register("mine", write_csv(tmp_path / "p.csv", player))
    expected = [score(player, free) for player in players]
    rows = cli.json("progress", "mine", "--against", "random")
    assert (
        [row["score"] for row in rows]
        == [row["vs_random"] for row in rows]
        == pytest.approx(expected)
    )
    mine, perfect = cli.json("groups", "mine@*", "perfect", "--against", "random")
    assert mine["iqm"] == pytest.approx(sum(sorted(expected)[1:3]) / 2)
    assert 0 <= mine["low"] < mine["iqm"] < mine["high"] <= 1
    assert (mine["beats_perfect"], perfect["beats_mine@*"], perfect["low"]) == (0, 1, None)


@pytest.mark.parametrize(
    "command", [["matrix"], ["ratings"], ["ratings", "--method", "nash"], ["progress", "$a_b$"]]
)
def test_plots_name_the_policies(cli, tmp_path, command):
    cli("register", "$a_b$", write_csv(tmp_path / "low.csv", first_free))
    cli("run", "$a_b$", "random", "--games", 10)
    cli(*command, "--plot", "picture.svg")
    assert "$a_b$" in (tmp_path / "picture.svg").read_text()
    cli(*command, "--plot", "picture.svg")
    (tmp_path / "photo.png").touch()
    assert "not a plot" in cli.error(*command, "--plot", "photo.png")
    assert ".png or .svg" in cli.error(*command, "--plot", "picture.gif")


def test_a_winless_entrant_leaves_the_others_finite_without_random():
    rows = rate(both("x", "y", 60, 0, 40) + both("z", "x", 0, 0, 100) + both("z", "y", 0, 0, 100))
    assert [row["status"] for row in rows.values()] == ["rated", "rated", "at most"]
    assert rows["x"]["elo"] == pytest.approx(200 * math.log10(1.5), abs=0.01)


def column(rows, name):
    return {policy: row[name] for policy, row in rows.items()}


def exactly(one, win, draw):
    """The match, with the first seat's exact chances."""
    loss = 1 - win - draw
    seats = ExactSeat(win, win - loss), ExactSeat(loss, loss - win)
    return one._replace(exact=ExactResult(seats, draw))


SMALL = [
    ("a", "random", 2, 0, 1),
    ("random", "a", 11, 3, 26),
    ("a", "b", 200, 50, 150),
    ("b", "a", 2, 0, 0),
    ("b", "random", 5, 1, 4),
    ("c", "b", 1, 1, 5),
    ("random", "c", 40, 9, 20),
    ("c", "c", 12, 3, 5),
]


@pytest.mark.parametrize("apart", [(60, 0, 40), (100, 0, 0)])
def test_policies_that_play_only_each_other_change_nobody_else(apart):
    matches = [match(*counts) for counts in SMALL]
    rows = rate([match("x", "y", *apart), match("y", "x", 90, 0, 10), *matches])
    others = [rows.pop(name) for name in "xy"]
    assert list(rows.items()) == list(rate(matches).items())
    assert {(row["group"], row["rank"]) for row in others} == {(2, 1), (2, 2)}
    assert others[0]["first_move"] != rows["a"]["first_move"]


def test_each_group_is_listed_together_and_the_unrated_come_last():
    rows = rate([match("idle", "a", 0, 0, 0), *both("x", "y", 99, 0, 1), *BASE])
    ranks = list(column(rows, "rank").items())
    assert ranks == [("a", 1), ("random", 2), ("x", 1), ("y", 2), ("idle", None)]


def test_equal_ratings_share_a_rank():
    rows = rate(BASE + both("twin", "random", 7, 1, 2) + both("even", "random", 3, 1, 3))
    assert column(rows, "rank") == {"a": 1, "twin": 1, "random": 3, "even": 3}
    close = rate(BASE + both("close", "random", 7001, 1000, 1999))
    assert column(close, "rank") == {"close": 1, "a": 2, "random": 3}


def test_small_matches_give_the_plain_maximum_likelihood_fit():
    def surprise(terms):
        elos = dict(zip(["a", "b", "c", "first move"], 400 * terms, strict=True), random=0)
        total = 0
        for first, second, wins, draws, losses in SMALL:
            score = 1 / (1 + 10 ** ((elos[second] - elos[first] - elos["first move"]) / 400))
            total -= (wins + draws / 2) * np.log(score) + (losses + draws / 2) * np.log(1 - score)
        return total

    expected = 400 * minimize(surprise, np.zeros(4), method="BFGS", jac="3-point").x
    table = ratings([match(*counts) for counts in SMALL], "elo", 100)
    rows = {row["policy"]: row for row in table.records()}
    found = [*(rows[name]["elo"] for name in "abc"), table.about["first_move"]]
    assert found == pytest.approx(expected, abs=0.01)
    assert column(rows, "games") == {"a": 445, "b": 419, "c": 76, "random": 122}


def test_a_seating_weighs_as_its_games_up_to_the_cap_which_an_exact_one_gets():
    def elo_of_a(*seating):
        rest = both("b", "random", 500, 0, 500) + both("a", "b", 500, 0, 500)
        return rate([*seating, *rest])["a"]["elo"]

    def won(games, series=None):
        return match("a", "random", games * 4 // 5, 0, games // 5, series)

    capped = elo_of_a(won(10_000))
    assert elo_of_a(won(10)) < elo_of_a(won(9000)) < capped - 0.1
    assert elo_of_a(won(1_000_000)) == pytest.approx(capped)
    assert elo_of_a(won(10_000), won(30_000, "another seed")) == pytest.approx(capped)
    assert elo_of_a(exactly(won(5), 0.7, 0.2)) == pytest.approx(capped)


def test_games_beyond_the_cap_still_narrow_the_interval():
    row = rate(both("a", "random", 500_000, 0, 500_000))["a"]
    assert row["high"] == pytest.approx(1.96 * 400 / math.log(10) * 2 / 2e6**0.5, rel=1e-3)


def test_one_seating_alone_does_not_show_the_first_move():
    row = rate([match("a", "random", 3, 0, 1)])["a"]
    assert (row["elo"], row["first_move"]) == (pytest.approx(400 * math.log10(3)), None)
    rows = rate([match("a", "random", 9, 0, 0), match("random", "a", 9, 0, 0)])
    assert (rows["a"]["elo"], rows["a"]["first_move"]) == (0, None)


def test_a_sweep_is_rated_as_if_one_more_game_were_drawn():
    won, lost = both("a", "random", 10, 0, 0)
    assert rate([won, lost])["a"]["elo"] == pytest.approx(400 * math.log10(21), abs=0.01)
    certain = rate([exactly(won, 1, 0), exactly(lost, 0, 0)])["a"]
    assert certain["elo"] == pytest.approx(400 * math.log10(2001), abs=0.01)


def test_a_game_of_margins_is_rated_by_least_squares(store):
    rng = np.random.default_rng(0)
    matches = []
    design = []
    leads = []
    for first, second, *counts in SMALL:
        returns = rng.normal([3, 1], 5, (sum(counts), 2))
        matches.append(store.match([first, second], returns))
        design += [[(name == first) - (name == second) for name in "abc"] + [1]] * len(returns)
        leads += list(returns @ [0.5, -0.5])
    rows = rate(matches, env=MARGINS)
    found = [*(rows[name]["rating"] for name in "abc"), rows["a"]["first_move"]]
    assert found == pytest.approx(np.linalg.lstsq(design, leads, rcond=None)[0])
    assert "elo" not in rows["a"]


def test_margins_without_random_have_a_mean_of_zero(store):
    matches = [store.match("xy", [7, 3]), store.match("yx", [-1])]
    found = rated(MARGINS, matches)
    assert (found["x"].value, found["y"].value, found["x"].first_move) == (1.5, -1.5, 2)


def test_a_solo_rating_is_the_mean_return_over_all_games(store):
    matches = [
        store.match(["random"], [0, 1] * 500),
        store.match(["a"], [1, 3] * 100),
        store.match(["a"], [4, 6] * 200),
        store.match(["b"], [4] * 3),
    ]
    rows = rate(matches, env=SOLO)
    assert column(rows, "rating") == {"a": 4, "b": 4, "random": 0.5}
    assert column(rows, "rank") == {"a": 1, "b": 1, "random": 3}
    assert column(rows, "games") == {"a": 600, "b": 3, "random": 1000}
    reach = 1.96 * (3 / 600) ** 0.5
    assert [rows["a"]["low"], rows["a"]["high"]] == pytest.approx([4 - reach, 4 + reach], abs=0.01)
    with pytest.raises(ArenaError, match="play against each other"):
        rate(matches, "nash", SOLO)


def test_leads_are_mean_returns_over_both_seats(store):
    for env, size in (TTT, 1), (MARGINS, 3):
        first = size * np.repeat([1, -1], [900, 100])
        second = size * np.repeat([1, -1], [500, 500])
        found = evaluation.rate(None, env, [store.match("xy", first), store.match("yx", second)])
        reach = 1.96 * np.sqrt((first.var() + second.var()) / 1000) / 2
        assert found.leads == pytest.approx(size * np.array([[0, 0.4], [-0.4, 0]]))
        assert found.margins[0, 1] == pytest.approx(reach, rel=0.01)


def test_a_cycle_that_may_be_luck_is_not_named():
    cycle = both("x", "y", 6, 0, 4) + both("y", "z", 6, 0, 4) + both("z", "x", 6, 0, 4)
    assert ratings(cycle, "elo", 100).about["cycle"] == []


def test_population_methods_rank_by_share_before_elo():
    matches = both("x", "y", 55, 0, 45) + both("x", "z", 55, 0, 45) + both("y", "z", 99, 0, 1)
    assert list(rate(matches)) == ["y", "x", "z"]
    assert rate(matches, "nash")["x"]["rank"] == rate(matches, "alpha-rank")["x"]["rank"] == 1


@pytest.mark.parametrize(("method", "alpha"), [("glicko", 1), ("nash", 0), ("nash", 1e13)])
def test_a_bad_method_is_refused(method, alpha):
    with pytest.raises(ArenaError):
        tables.check_method(method, alpha)


def test_draws_from_the_same_openings_are_no_surer_for_being_repeated_by_copies(store):
    def width(copies):
        matches = [
            store.match([f"copy {copy}", member], [0] * 200, openings=200)
            for copy in range(copies)
            for member in ("random", "a")
        ]
        rating = rated(TTT, matches)["a"]
        return rating.high - rating.low

    assert width(10) == pytest.approx(width(1))


def games_counted(matches, env=TTT):
    [evidence] = pooled(None, env, utility_of(env), matches).values()
    return [sample.games for sample in evidence.samples]


def repeating(games, distinct, series, openings=None):
    one = match("a", "b", games, 0, 0, series)
    result = one.result._replace(distinct_games=distinct)
    return one._replace(result=result, tournament=tournament(openings))


def test_the_longer_of_two_matches_with_the_same_games_is_kept():
    assert games_counted([repeating(10, 5, "same"), repeating(30, 5, "same")]) == [30]


def test_the_same_openings_played_the_same_way_count_once_under_any_seed():
    assert games_counted([repeating(90, 9, seed, openings=9) for seed in "12"]) == [9]
    assert games_counted([repeating(90, 10, seed, openings=9) for seed in "12"]) == [90, 90]
    assert games_counted([repeating(90, 7, "1", 7), repeating(90, 9, "2", 9)]) == [7, 9]


def test_a_repeated_game_counts_once_only_in_a_large_game():
    matches = [repeating(100, 1, "1"), repeating(1, 1, "2")]
    assert games_counted(matches) == [100, 1]
    assert games_counted(matches, make("connect-four")) == [1]


def test_repeats_weigh_and_narrow_as_the_games_that_differ():
    repeated = match("a", "random", 800, 0, 200)
    repeated = repeated._replace(tournament=tournament(openings=5))
    rest = both("a", "b", 5, 0, 5) + both("b", "random", 5, 0, 5)
    found = rate([repeated, *rest])["a"]
    expected = rate([match("a", "random", 4, 0, 1), *rest])["a"]
    assert found == pytest.approx(expected | {"games": 1020})


def test_a_few_games_repeated_in_a_large_game_count_once_under_any_seed():
    matches = [repeating(100, 3, seed) for seed in "12"]
    assert games_counted(matches, make("connect-four")) == [3]


def test_openings_drawn_by_different_seeds_are_different_games():
    one, other = (repeating(50, 50, seed, openings=MAX_LINES) for seed in "12")
    other = other._replace(tournament=replace(other.tournament, openings_key="other openings"))
    assert games_counted([one, other]) == [50, 50]


def test_forfeits_that_an_older_release_scored_otherwise_are_left_out(monkeypatch):
    monkeypatch.setattr("arena.evaluation.evidence.scored_otherwise", lambda env, match: True)
    fair = match("a", "b", 3, 0, 4)
    seats = SeatResult(3, forfeits={"crash": 1}), SeatResult(4)
    forfeited = fair._replace(series="another seed", result=fair.result._replace(seats=seats))
    assert games_counted([fair, forfeited]) == [7]


def test_exact_returns_without_the_chances_of_winning_give_no_score():
    returns_only = ExactResult((ExactSeat(None, 0.5), ExactSeat(None, -0.5)))
    assert rate([one._replace(exact=returns_only) for one in BASE]) == rate(BASE)


def test_an_exact_solo_rating_has_no_width(store):
    sampled = store.match(["a"], [0, 1])
    rating = rated(SOLO, [sampled._replace(exact=ExactResult((ExactSeat(None, 0.7),)))])["a"]
    assert (rating.low, rating.value, rating.high) == (0.7, 0.7, 0.7)


def test_partners_are_rated_by_the_returns_of_their_own_seats(store):
    env = Graph([(0, {0: to(None, 1, 1), 1: to(None, 3, 3)})], won_or_lost=False)
    found = rated(env, [store.match("ab", [[2, 2], [4, -10]]), store.match("aa", [[5, 5]])])
    assert (found["a"].value, found["b"].value) == (4, -4)


def test_policies_that_meet_in_one_seating_are_one_group():
    rows = rate([match("a", "random", 3, 0, 1), match("b", "random", 1, 0, 3)])
    assert column(rows, "group") == {"a": 1, "random": 1, "b": 1}


def width_of_a(matches):
    rating = rated(TTT, matches)["a"]
    return rating.high - rating.low


def test_shared_luck_never_narrows_an_interval(store):
    """The first seat wins the same games whoever has it, so that the noise would cancel."""

    def width(luck):
        lineups = permutations(["a", "random"])
        return width_of_a([store.match(names, [1, -1] * 50, luck) for names in lineups])

    assert width("shared") == pytest.approx(width(None))


def test_a_few_games_do_not_show_that_shared_luck_leaves_matches_independent(store):
    def width(luck, repeats):
        first = store.match(["a", "random"], [1, 1, -1, -1] * repeats, luck)
        second = store.match(["random", "a"], [1, -1, 1, -1] * repeats, luck)
        return width_of_a([first, second])

    assert width("shared", 1) > 1.05 * width(None, 1)
    assert width("shared", 200) == pytest.approx(width(None, 200), rel=0.01)


def test_matches_of_different_lengths_vary_together_in_the_games_that_both_have(store):
    def width(luck):
        long = store.match(["a", "random"], [1, -1] * 200, luck)
        short = store.match(["random", "a"], [-1, 1] * 50, luck)
        return width_of_a([long, short])

    together = (1 / 400 + 1 / 100 + 2 * 100 / (400 * 100)) / (1 / 400 + 1 / 100)
    assert width("shared") / width(None) == pytest.approx(together**0.5, rel=0.01)


def test_a_cycle_of_tiny_leads_is_not_named():
    pairs = ("xy", "yz", "zx")
    cycle = [one for pair in pairs for one in both(*pair, 505_000, 0, 495_000)]
    assert ratings(cycle, "elo", 100).about["cycle"] == []


def test_an_exact_margin_is_half_the_gap_between_the_seats_returns(store):
    exact = ExactResult((ExactSeat(None, 5), ExactSeat(None, 1)))
    rating = rated(MARGINS, [store.match(["a", "random"], [0])._replace(exact=exact)])["a"]
    assert (rating.low, rating.value, rating.high) == (2, 2, 2)


@pytest.mark.parametrize(("luck", "narrowing"), [(None, 2), ("shared", 1)])
def test_partners_narrow_a_cooperative_rating_unless_they_share_luck(store, luck, narrowing):
    env = Graph([(0, {0: to(None, 1, 1)})], won_or_lost=False, cooperative=True)
    returns = [[1, 1], [3, 3]] * 500
    matches = [store.match(["a", partner], returns, luck) for partner in "bcde"]
    row = rate(matches, env=env)["a"]
    assert row["high"] - 2 == pytest.approx(1.96 / 1000**0.5 / narrowing, rel=0.05)
