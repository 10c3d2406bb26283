"""A database of every released schema opens, whole. databases/make.py adds a new one's sample."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from arena import Arena, ArenaError
from arena.store.models import REVISIONS

from support import records, sql, winner_of

SAMPLES = sorted((Path(__file__).parent / "databases").glob("*.db.gz"))
INTERVALS = (
    "sampling_error",
    "return_error",
    "return_low",
    "return_high",
    "steps_low",
    "steps_high",
)


def test_the_current_schema_has_a_sample():
    assert SAMPLES[-1].name == f"{REVISIONS[-1]}.db.gz"


def holds(frame, expected, ignoring=()):
    """Later versions may add fields, and work out intervals in another way."""
    for row, old in zip(records(frame), expected, strict=True):
        wanted = {name: value for name, value in old.items() if name not in (*ignoring, *INTERVALS)}
        assert {name: row[name] for name in wanted} == pytest.approx(wanted)


def columns_of(db, table):
    return [name for (name,) in sql(db, "SELECT name FROM pragma_table_info(?)", table)]


def unpacked(sample, db):
    db.write_bytes(gzip.decompress(sample.read_bytes()))
    record = sample.with_name(sample.name.replace(".db", ".json"))
    return json.loads(gzip.decompress(record.read_bytes()))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_stored_database_opens_whole_resumes_and_replays(sample, db):
    expected = unpacked(sample, db)
    original = shutil.copy(db, db.with_name("original.db"))
    view = sql(original, "SELECT * FROM games")
    with Arena(db) as api:
        holds(api.policies("*@*"), expected["policies"])
        holds(api.history(), expected["history"][:-1])
        assert sql(db, "SELECT * FROM games") == view
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'alembic%'"
        tables += " AND name != 'leases'"  # empty while nothing is being played
        for (table,) in sql(original, tables):
            kept = [name for name in columns_of(original, table) if name in columns_of(db, table)]
            rows = f"SELECT {', '.join(kept)} FROM {table}"
            assert set(sql(db, rows)) == set(sql(original, rows)) != set()
        assert api.resume("unfinished").attrs["played"] == 1200
        holds(api.history(), expected["history"], ignoring=["played_at"])
        games = [{name: row[name] for name in expected["games"][0]} for row in api.iter_games()]
        assert games == expected["games"]
        for match, positions in zip(expected["history"], expected["replays"], strict=True):
            assert api.replay(match=match["match_id"])["position"].tolist() == positions
        for game in api.iter_games(tournament="unfinished"):
            assert winner_of(game["actions"]) == game["winner"]
        assert api.verify().empty
        assert set(api.faults("forfeits")["policy"]) == {"agent"}
        assert len(api.training("table")) == 20
        with pytest.raises(ArenaError, match=r"trust\(.agent@1"):
            api.run(["agent"], games=1)
        api.trust("agent")
        assert api.grade(against="random", games=5)["policy"].tolist() == ["agent", "broken"]


def test_a_released_tournament_can_be_run_again_by_its_name(db):
    unpacked(SAMPLES[0], db)
    with Arena(db) as api:
        assert (
            api.run(["table"], against=["naive"], games=1200, name="unfinished").attrs["played"]
            == 1200
        )


def test_the_numbers_of_deleted_matches_are_not_used_again_after_an_upgrade(db):
    unpacked(SAMPLES[0], db)
    sql(db, "UPDATE sqlite_sequence SET seq = 500 WHERE name = 'matches'")
    with Arena(db) as api:
        assert api.run("random", games=1)["match_id"].tolist() == [501]


def test_a_damaged_block_does_not_keep_an_old_database_shut(db):
    unpacked(SAMPLES[0], db)
    sql(
        db,
        "UPDATE blocks SET results = '[' WHERE series = (SELECT series FROM matches WHERE id = 1)",
    )
    with Arena(db) as api:
        [damage] = api.verify()["fault"]
        assert "does not match its checksum" in damage
