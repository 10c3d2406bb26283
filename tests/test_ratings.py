import math
from datetime import UTC, datetime

import pytest

from arena import ArenaError
from arena.evaluation import ratings as evaluation
from arena.play.results import MatchResult, SeatResult
from arena.policy.baselines import baseline
from arena.reports import ratings as tables
from arena.store.matches import Entrant, Match
from arena.store.tournaments import Tournament

from support import TTT, arbitrary, chances, first_free, free, write_csv

TOURNAMENT = Tournament(1, None, TTT.spec, 1, 0, 100, datetime.now(UTC), None, None, None, None)


def match(first, second, wins, draws, losses, series=None):
    """A sampled match with no exact figures, and luck of its own."""
    lineup = tuple(Entrant(0, name, 1, baseline(name).hash) for name in (first, second))
    seats = SeatResult(wins), SeatResult(losses)
    result = MatchResult(seats, games=wins + draws + losses, draws=draws, distinct_games=5)
    return Match(0, TOURNAMENT, series or f"{first} {second}", lineup, None, result, None)


def both(one, other, wins, draws, losses):
    return [match(one, other, wins, draws, losses), match(other, one, losses, draws, wins)]


def ratings(matches, method, alpha):
    entrants = list(dict.fromkeys(entrant for one in matches for entrant in one.lineup))
    return tables.ratings(evaluation.rate(None, TTT, matches), entrants, method, alpha)


def rate(matches, method="elo"):
    return {row["policy"]: row for row in ratings(matches, method, 100).records()}


BASE = both("a", "random", 70, 10, 20)


def test_a_pair_is_rated_by_the_elo_formula():
    rated = rate(BASE)
    assert [rated["random"][name] for name in ("elo", "low", "high")] == [0, 0, 0]
    assert rated["a"]["elo"] == pytest.approx(400 * math.log10(3))
    assert rated["a"]["low"] < rated["a"]["elo"] - 40


def test_shared_games_add_no_certainty_but_new_ones_do():
    assert rate([*BASE, *BASE, match("a", "random", 7, 1, 2)]) == rate(BASE)
    assert (
        rate([*BASE, match("a", "random", 70, 10, 20, series="another seed")])["a"]["low"]
        > rate(BASE)["a"]["low"]
    )


def test_sweeps_give_bounds_and_leave_the_others_finite():
    rated = rate(
        BASE
        + both("best", "a", 100, 0, 0)
        + both("worst", "random", 0, 0, 100)
        + both("dull", "a", 0, 50, 0)
    )
    assert {name: row["status"] for name, row in rated.items() if row["status"] != "rated"} == {
        "best": "at least",
        "worst": "at most",
    }
    assert rated["best"]["high"] is rated["worst"]["low"] is None
    assert rated["a"]["elo"] == pytest.approx(rate(BASE)["a"]["elo"], abs=0.01)
    assert rated["dull"]["low"] < rated["a"]["elo"] < rated["dull"]["high"]
    assert list(rated)[::4] == ["best", "worst"]


def test_an_entrant_with_no_games_moves_nobody():
    rated = rate([*BASE, match("idle", "a", 0, 0, 0), match("alone", "alone", 9, 0, 1)])
    assert rated.pop("idle")["status"] == rated.pop("alone")["status"] == "unrated"
    assert rated == rate(BASE)


def test_groups_that_never_met_are_reported_as_two():
    rated = rate(both("x", "y", 60, 0, 40) + BASE)
    assert {name: (row["group"], row["anchor"]) for name, row in rated.items()} == {
        **dict.fromkeys(["a", "random"], (1, "random")),
        **dict.fromkeys("xy", (2, "mean")),
    }
    assert rated["x"]["elo"] == pytest.approx(200 * math.log10(1.5))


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
    rated = rate(both("x", "y", 60, 0, 40) + both("z", "x", 0, 0, 100) + both("z", "y", 0, 0, 100))
    assert [row["status"] for row in rated.values()] == ["rated", "rated", "at most"]
    assert rated["x"]["elo"] == pytest.approx(200 * math.log10(1.5), abs=0.01)
