"""Commands that meet in one database, what `verify` notices, and what extending a match reads.

The second command runs from the first one's progress callback, so each race has one outcome.
"""

import time
from contextlib import closing

import pytest

from arena import Arena
from arena.api import tournaments as tournament_api
from arena.core.errors import NotFoundError
from arena.core.progress import silent
from arena.envs.registry import make
from arena.play.sampler import MatchSampler
from arena.store import blocks, matches, tournaments
from arena.store.database import Database
from arena.tournament import runner, verify
from arena.workers.executor import Executor

from support import games_of, sql


@pytest.fixture
def store(db):
    with closing(Database(db)) as database:
        yield database


def once(action):
    """A progress callback that does something the first time that it is called."""
    waiting = [action]

    def progress(*_):
        if waiting:
            waiting.pop()()

    return progress


def abandon(api, store, games, policies=("random",), **options):
    """Run a tournament of 10 games a match, and lengthen it as if it had then been stopped."""
    api.run(list(policies), games=10, **options)
    with store.write() as connection:
        return tournaments.lengthen(connection, tournaments.find(connection, None), games)


def finish(store, tournament, progress=silent):
    return runner.finish(store, tournament, Executor(), progress, lambda _: None)


def play_again(api, number):
    tournament = api._space.tournament(number)
    played = api._space.matches(tournament)
    tournament_api.play_again(api._space, played, tournament.games, Executor())


def other_luck(monkeypatch):
    """From now on series give other games, as they do once an agent no longer times out."""
    play = MatchSampler.play

    def shifted(self, spans):
        return play(self, [one._replace(start=one.start + 7, stop=one.stop + 7) for one in spans])

    monkeypatch.setattr(MatchSampler, "play", shifted)


def lengths(db):
    return [games for (games,) in sql(db, "SELECT games FROM matches ORDER BY id")]


@pytest.mark.stores
@pytest.mark.parametrize("how", ["replayed", "deleted and run again"])
def test_a_run_notices_other_games_of_the_same_length(api, store, monkeypatch, how):
    tournament = abandon(api, store, 900)
    api.run(["random"], games=500)

    def change_the_games():
        other_luck(monkeypatch)
        if how == "replayed":
            play_again(api, 2)
        else:
            api.delete(2)
            api.run(["random"], games=500)

    monkeypatch.setattr(runner, "_COMMIT_SECONDS", 1000)
    finish(store, tournament, once(change_the_games))
    games = api.games(tournament=1)
    assert len(games) == 900
    assert api.verify().empty


@pytest.mark.stores
def test_other_tournaments_get_back_what_they_had(api, store, db):
    abandon(api, store, 50_000, policies=["random", "naive"])
    api.run(["random"], games=30)
    api.run(["random"], games=70)
    play_again(api, 2)
    assert lengths(db) == [10, 10, 10, 10, 30, 70]
    assert api.verify().empty


def test_a_cancelled_tournament_stays_so_when_it_gets_its_games_back(api, store, db):
    abandon(api, store, 900_000_000)
    sql(db, "UPDATE tournaments SET state = 'cancelled'")
    api.run(["random"], games=30)
    long_enough_for_a_lease = once(lambda: time.sleep(0.3))
    with Arena(db, progress=long_enough_for_a_lease) as other:
        play_again(other, 2)
    assert lengths(db) == [10, 30]
    assert sql(db, "SELECT state FROM tournaments WHERE id = 1") == [("cancelled",)]


def test_a_match_that_ended_early_goes_on_only_as_far_as_the_caller_wants(api, store, db):
    abandon(api, store, 50_000)
    abandon(api, store, 20)
    api.run(["random"], games=30)
    sql(db, "UPDATE matches SET ended_early = 1 WHERE games = 10")
    play_again(api, 3)
    assert lengths(db) == [30, 20, 30]


def test_playing_again_passes_over_a_tournament_that_is_deleted_meanwhile(api, db):
    for games in (10, 20, 30):
        api.run(["random"], games=games)
    with Arena(db, progress=once(lambda: api.delete(2))) as other:
        play_again(other, 3)
    assert lengths(db) == [10, 30]


@pytest.mark.stores
@pytest.mark.parametrize("how", ["delete", "replay"])
def test_verify_beside_a_command_that_drops_games(api, store, monkeypatch, how):
    monkeypatch.setattr(make("tic-tac-toe"), "batch_games", 1000)
    api.run(["random"], games=3000)
    api.run(["random"], games=1000)

    def drop():
        if how == "delete":
            api.delete(1)
        else:
            other_luck(monkeypatch)
            play_again(api, 1)

    assert verify.verify(store, once(drop)).damage == []


def test_verify_beside_a_delete_still_finds_true_damage(api, store, db, monkeypatch):
    monkeypatch.setattr(make("tic-tac-toe"), "batch_games", 1000)
    api.run(["random"], games=3000)
    api.run(["random"], games=2000)
    sql(db, "UPDATE matches SET draws = 0")
    [damage] = verify.verify(store, once(lambda: api.delete(1))).damage
    assert damage.where.startswith("match 2 ")


@pytest.mark.stores
@pytest.mark.parametrize("games", [2500, 3500])
def test_a_run_plays_the_games_that_are_deleted_before_it_reads_them(
    api, store, monkeypatch, games
):
    tournament = abandon(api, store, games)
    api.run(["random"], games=3000)
    expected = games_of(api, tournament=2)
    run = runner._Pass.run
    delete = once(lambda: api.delete(2))

    def run_after_a_delete(*arguments):
        delete()
        run(*arguments)

    monkeypatch.setattr(runner._Pass, "run", run_after_a_delete)
    finish(store, tournament)
    played = games_of(api)
    assert len(played) == games
    assert all(played[key] == expected[key] for key in played.keys() & expected.keys())
    assert api.verify().empty


def test_a_run_says_that_its_tournament_was_deleted(api, store):
    tournament = abandon(api, store, 500)
    with pytest.raises(NotFoundError, match="Tournament 1 was deleted"):
        finish(store, tournament, once(lambda: api.delete(1)))
    assert api.verify().empty


@pytest.mark.stores
def test_a_reader_tells_deleted_games_from_lost_ones(api, store, db):
    api.run(["random"], games=3000)
    [(series,)] = sql(db, "SELECT series FROM matches")
    sql(db, "DELETE FROM blocks WHERE start = 2000")
    with pytest.raises(blocks.DamagedBlockError):
        list(blocks.read(store, series, 0, 3000, 9))
    pages = blocks.read(store, series, 0, 3000, 9)
    next(pages)
    api.delete(1)
    with pytest.raises(NotFoundError, match="deleted these games"):
        next(pages)


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ("UPDATE tournaments SET openings = '[[0, 1]]' WHERE id = 2", "openings"),
        ("UPDATE tournaments SET openings = NULL", "openings"),
        ("UPDATE tournaments SET openings = '[[0,' WHERE id = 2", "openings"),
        ("UPDATE tournaments SET openings = '[[0, 1]]' WHERE id = 1", "openings"),
        ("UPDATE tournaments SET opening_count = 3 WHERE id = 2", "opening_count"),
        ("UPDATE tournaments SET games = 21 WHERE id = 1", "games is stored as 21"),
        ("UPDATE tournaments SET games = 19 WHERE id = 1", "games is stored as 19"),
        ("UPDATE tournaments SET games = 19, scheduled_games = 19 WHERE id = 1", "a match has 20"),
        ("UPDATE tournaments SET rules_version = 9 WHERE id = 1", "other rules"),
        ("UPDATE seats SET exact_return = NULL WHERE seat = 1", "exact"),
        (
            "UPDATE seats SET exact_return = NULL, exact_wins = NULL;"
            "UPDATE matches SET exact_draws = NULL",
            "exact",
        ),
        ("DROP VIEW games", "view"),
    ],
)
def test_verify_notices_a_change(api, db, change, found):
    api.run(["random"], games=20)
    api.run(["random"], games=20, openings=2)
    assert api.verify().empty
    for statement in change.split(";"):
        sql(db, statement)
    [fault] = api.verify()["fault"]
    assert found in fault


@pytest.mark.stores
def test_unfinished_and_lengthened_tournaments_are_sound(api, store):
    tournament = abandon(api, store, 500, openings=2)
    assert api.verify().empty
    finish(store, tournament)
    assert api.verify().empty
    with store.write() as connection:
        matches.forget(connection, [matches.of_tournament(connection, tournament)[0].series])
    assert api.verify().empty


@pytest.mark.parametrize(
    ("env", "policies", "steps"),
    [
        ("tic-tac-toe", ["random", "perfect"], [1, 2, 999, 2500, 2501, 11_500, 11_501, 14_000]),
        ("connect-four", ["random"], [1500, 1501, 9999, 10_010, 10_011]),
        ("grid-world", ["random", "perfect"], [700, 2200, 2201]),
    ],
)
def test_extended_matches_count_their_distinct_games(api, env, policies, steps):
    for games in steps:
        api.run(policies, env=env, games=games)
    played = games_of(api)
    for match in api.history().itertuples():
        own = {
            tuple(actions)
            for (first, second, number), actions in played.items()
            if first == match.first and second in (None, getattr(match, "second", None))
            if number < match.games
        }
        assert match.distinct_games == min(10_000, len(own))
    assert api.verify().empty


@pytest.mark.parametrize(
    ("env", "policy", "blocks_read"), [("connect-four", "random", 0), ("grid-world", "perfect", 1)]
)
def test_extending_does_not_go_through_the_old_games(api, monkeypatch, env, policy, blocks_read):
    api.run([policy], env=env, games=12_000)
    checked = []
    check = blocks._check

    def counting(stored, *bounds):
        checked.extend(stored)
        check(stored, *bounds)

    monkeypatch.setattr(blocks, "_check", counting)
    monkeypatch.setattr(blocks, "unpack", lambda *_: pytest.fail("old games were unpacked"))
    assert api.run([policy], env=env, games=12_001)["games"].tolist() == [12_001]
    assert len(checked) == blocks_read
