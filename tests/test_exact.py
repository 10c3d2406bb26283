from fractions import Fraction

import numpy as np
import pytest

from arena.envs.tabular import tabular
from arena.exact import forward, weaknesses
from arena.exact.backward import optimal_return, perfect_moves, perfect_values
from arena.exact.forward import decisions, evaluate, results

from small_games import (
    FORFEIT,
    Graph,
    all_games,
    best_play,
    random_graph,
    random_player,
    table_of,
    to,
)
from support import (
    TABLES,
    arbitrary,
    as_table,
    chances,
    exact_of,
    first_free,
    free,
    win_block_else_random,
    win_else_random,
)

FRACTIONS = {
    ("random", "random"): "737/1260 8/63 121/420",
    ("random", "naive"): "617/1890 86/945 367/630",
    ("naive", "random"): "27/32 5/72 25/288",
    ("naive", "naive"): "1/2 2/9 5/18",
    ("perfect", "random"): "75257/77760 2503/77760 0",
    ("random", "perfect"): "0 757/3402 2645/3402",
    ("perfect", "perfect"): "0 1 0",
}


def test_baselines_score_the_known_fractions(api):
    matrix = api.run(["random", "naive", "perfect"], games=1).set_index(["first", "second"])
    for lineup, fractions in FRACTIONS.items():
        assert exact_of(matrix.loc[lineup]) == pytest.approx(
            [Fraction(x) for x in fractions.split()], abs=1e-13
        )


@pytest.mark.parametrize("repeats", [1, 6])
def test_a_batch_of_lineups_agrees_with_a_tree_walk(repeats):
    players = [free, first_free, win_else_random, win_block_else_random, arbitrary(1)]
    lineups = np.array([(a, b) for a in range(5) for b in range(5)]).repeat(repeats, axis=0)
    figures = evaluate(TABLES, [as_table(player) for player in players], lineups)
    expected = np.array([chances(a, b) for a in players for b in players]).repeat(repeats, axis=0)
    assert figures.outcomes == pytest.approx(expected, abs=1e-13)
    assert figures.returns[:, 0] == pytest.approx(expected[:, 0] - expected[:, 2], abs=1e-13)


def test_values_of_positions():
    for_x = perfect_values(TABLES).max(axis=1) * (1 - 2 * TABLES.movers)
    assert for_x[0] == 0
    assert [(for_x == value).sum() for value in (1, 0, -1)] == [2310, 1052, 1158]


# Small games with chance, against walks over all their games

SEEDS = range(6)
TWO_SEATS = ["zero-sum", "general", "cooperative"]


def mean(games, amount):
    return sum(chance * amount(*game) for chance, *game in games)


@pytest.mark.parametrize("forfeits", [False, True])
@pytest.mark.parametrize("cycles", [False, True])
@pytest.mark.parametrize("midway", [False, True])
@pytest.mark.parametrize("kind", ["solo", "general"])
def test_expectations_agree_with_a_list_of_all_games(kind, midway, cycles, forfeits):
    for seed in SEEDS[:3]:
        env = random_graph(seed, kind, midway, cycles)
        tables = tabular(env)
        players = [random_player(env, n, forfeits and n > 0) for n in range(3)]
        lineups = np.array([[0, 0], [0, 2], [2, 1], [1, 0]])[:, : env.seats]
        found = evaluate(tables, [table_of(tables, player) for player in players], lineups)
        for row, lineup in enumerate(lineups):
            games = list(all_games(env, [players[number] for number in lineup]))
            returns = mean(games, lambda returns, *_: returns)
            if env.pays_midway and mean(games, lambda _, ending, path: ending == "forfeit"):
                returns *= np.nan
            assert found.returns[row] == pytest.approx(returns, nan_ok=True, abs=1e-11)
            assert found.steps[row] == pytest.approx(mean(games, lambda *game: len(game[2])))
            finished = mean(games, lambda _, ending, path: ending == "finished")
            assert found.success[row] == pytest.approx(finished)
            if midway or kind == "solo":
                assert np.isnan(found.outcomes[row]).all()
            else:
                shares = mean(games, lambda r, *_: np.sign(r[0] - r[1]) == np.array([1, 0, -1]))
                assert found.outcomes[row] == pytest.approx(shares)


def test_lineups_swept_in_several_batches_keep_their_order(monkeypatch):
    env = random_graph(0, "general", midway=True)
    tables = tabular(env)
    policies = [table_of(tables, random_player(env, seed)) for seed in range(4)]
    lineups = np.array([(a, b) for a in (2, 0, 3, 1) for b in (1, 3, 2, 0)])
    together = evaluate(tables, policies, lineups)
    monkeypatch.setattr(forward, "_CELLS_AT_ONCE", 3 * tables.positions)
    assert evaluate(tables, policies, lineups).returns == pytest.approx(together.returns)


@pytest.mark.parametrize("seat", [0, 1])
def test_results_and_decisions_are_those_of_the_seat(seat):
    env = random_graph(2, "zero-sum", midway=False, cycles=True)
    tables = tabular(env)
    players = [random_player(env, seed, forfeits=True) for seed in (1, 2)]
    own = table_of(tables, players[seat])
    other = table_of(tables, players[1 - seat])
    games = list(all_games(env, players))
    shares = mean(games, lambda r, *_: np.sign(r[seat] - r[1 - seat]) == np.array([1, 0, -1]))
    assert results(tables, own, other, seat) == pytest.approx(shares)
    visits = mean(games, lambda *game: np.bincount(game[2], minlength=7))[tables.states]
    expected = visits * (env.seat(tables.states) == seat)
    assert decisions(tables, own, other, seat) == pytest.approx(expected)


def test_a_rare_path_still_counts():
    jackpot = [(1 - 1e-9, None, (0,)), (1e-9, 1, (0,))]
    tables = tabular(Graph([(0, {0: jackpot}), (0, {0: to(None, 1e9)})], seats=1))
    assert evaluate(tables, [np.eye(4)[[0, 0]]], np.zeros((1, 1), int)).returns == pytest.approx(1)


def test_success_may_be_lasting_to_the_limit_but_not_a_sum_of_rewards():
    def success(succeeded):
        moves = [(0, {0: [(0.5, 0, (1,)), (0.5, None, (0,))]})]
        tables = tabular(Graph(moves, seats=1, step_limit=3, succeeded=succeeded))
        return evaluate(tables, [np.eye(4)[:1]], np.zeros((1, 1), int)).success[0]

    assert success(lambda finished, returns: ~finished) == 1 / 8
    assert np.isnan(success(lambda finished, returns: returns >= 2))


def aim(env, seat):
    """What `seat` plays for, and how each seat chooses when both play their best."""
    if env.seats == 1 or env.cooperative:
        return (lambda paid: paid[seat]), [max, max]
    return (lambda paid: (paid[seat] - paid[1 - seat]) / 2), [min, max] if seat else [max, min]


@pytest.mark.parametrize("midway", [False, True])
@pytest.mark.parametrize("kind", ["solo", *TWO_SEATS])
def test_perfect_plays_for_its_lead_or_for_the_team(kind, midway):
    for seed in SEEDS:
        env = random_graph(seed, kind, midway)
        tables = tabular(env)
        assert env.cooperative == (kind == "cooperative")
        for row, position in enumerate(tables.states):
            seat, options = env.moves[position]
            _, value = best_play(env, *aim(env, seat))
            expected = [value(position, a) if a in options else -np.inf for a in range(3)]
            assert perfect_values(tables)[row] == pytest.approx(expected)
            chosen = np.flatnonzero(perfect_moves(tables)[row])
            assert {expected[action] for action in chosen} == {max(expected)}


@pytest.mark.parametrize(("seats", "quickest"), [(1, True), (2, True), (2, False)])
def test_perfect_takes_the_quickest_way_unless_it_has_an_opponent(seats, quickest):
    prize = (1, 1 if quickest else -1)[:seats]
    nothing = (0, 0)[:seats]
    first = {0: to(1, *nothing), 1: to(None, *prize), 2: to(None, *nothing)}
    tables = tabular(Graph([(0, first), (0, {0: to(None, *prize)})], seats=seats))
    assert perfect_moves(tables)[0].tolist() == [not quickest, True, False]


def test_perfect_looks_past_the_step_limit_and_minds_small_differences():
    retry = [(0.9, 0, (0,)), (0.1, None, (1,))]
    tables = tabular(Graph([(0, {0: retry, 1: to(None, 1 - 1e-6)})], seats=1, step_limit=2))
    assert perfect_values(tables)[0, 0] == pytest.approx(1, abs=1e-10)
    assert perfect_moves(tables)[0].tolist() == [True, False, False]


def test_the_optimal_return_keeps_to_the_step_limit():
    for seed in SEEDS:
        env = random_graph(seed, "solo", midway=True, cycles=True)
        assert optimal_return(tabular(env)) == pytest.approx(best_play(env, *aim(env, 0))[0])


def against(player, seat, choose=max):
    return [choose, player] if seat else [player, choose]


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize("midway", [False, True])
@pytest.mark.parametrize("kind", TWO_SEATS)
def test_best_responses_agree_with_a_walk(kind, midway, seat):
    for seed in SEEDS:
        env = random_graph(seed, kind, midway, cycles=seed % 2)
        tables = tabular(env)
        player = random_player(env, seed, forfeits=not midway)
        table = table_of(tables, player)
        facing = against(player, seat)
        response, _ = best_play(env, lambda paid: paid[1 - seat], facing)
        assert weaknesses.best_response(tables, table, seat) == pytest.approx(response)

        gain, perfect = aim(env, seat if env.cooperative else 1 - seat)
        gap = best_play(env, gain, facing)[0] - best_play(env, gain, perfect)[0]
        expected = -gap if env.cooperative else gap
        assert weaknesses.exploitability(tables, table, seat) == pytest.approx(expected, abs=1e-11)

        worst = weaknesses.worst_case_loss(tables, table, seat)
        if midway:
            assert np.isnan(worst)
            assert weaknesses.shortest_loss(tables, table, seat) is None
        else:
            beaten, _ = best_play(env, lambda paid: int(paid[seat] < paid[1 - seat]), facing)
            assert worst == pytest.approx(beaten)


@pytest.mark.parametrize("seat", [0, 1])
def test_a_forfeit_that_would_wipe_rewards_leaves_no_exact_best_response(seat):
    first = {0: to(1, 1, 1), 1: to(2, 0, 0)}
    last = {0: to(None, 2, 2)}
    tables = tabular(Graph([(seat, first), (1 - seat, last), (seat, {0: to(1)})]))
    walks_into_it = table_of(tables, [{1: 1}, {0: 1}, {FORFEIT: 1}])
    assert np.isnan(weaknesses.best_response(tables, walks_into_it, seat))
    assert np.isnan(weaknesses.exploitability(tables, walks_into_it, seat))
    avoids_it = table_of(tables, [{0: 1}, {FORFEIT: 1}, {FORFEIT: 1}])
    assert weaknesses.best_response(tables, avoids_it, seat) == 3
    can_be_led_to_it = table_of(tables, [{0: 1}, {0: 1}, {FORFEIT: 1}])
    led = tabular(Graph([(1 - seat, first), (1 - seat, last), (seat, {0: to(1)})]))
    assert np.isnan(weaknesses.best_response(led, can_be_led_to_it, seat))


def losing_lines(env, player, seat):
    """Each game that the player can lose: its positions, its choices, and its chance."""

    def walk(position, chance, positions, choices):
        if len(positions) == env.step_limit:
            return
        mover, options = env.moves[position]
        shares = player[position] if mover == seat else dict.fromkeys(options, 1)
        for choice, share in shares.items():
            line = [*positions, position], [*choices, choice]
            outcomes = options.get(choice) or to(None, *env.forfeit_rewards[mover])
            for luck, target, paid in outcomes:
                if target is not None:
                    yield from walk(target, chance * share * luck, *line)
                elif paid[seat] < paid[1 - seat]:
                    yield *line, chance * share * luck

    return [line for position in (0, 1) for line in walk(position, 0.5, [], [])]


@pytest.mark.parametrize("seat", [0, 1])
def test_the_shortest_loss_is_the_likeliest_of_the_shortest(seat):
    for seed in range(40):
        env = random_graph(seed, "zero-sum", midway=False, cycles=seed % 2)
        env.step_limit = 1 + seed % 5
        tables = tabular(env)
        player = random_player(env, seed, forfeits=seed % 3 == 0)
        lines = losing_lines(env, player, seat)
        found = weaknesses.shortest_loss(tables, table_of(tables, player), seat)
        if not lines:
            assert found is None
            continue
        rows, choices, chance = found
        shortest = min(lines, key=lambda line: (len(line[0]), -line[2]))
        assert (len(rows), chance) == (len(shortest[0]), pytest.approx(shortest[2]))
        assert (tables.states[rows].tolist(), choices, pytest.approx(chance)) in lines
