"""A database of every released schema opens, whole. databases/make.py adds the sample of a new one."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from arena import ArenaError
from arena.api.faces import Rows
from arena.store.models import REVISIONS

from support import sql, winner_of

SAMPLES = sorted((Path(__file__).parent / "databases").glob("*.db.gz"))


def test_the_current_schema_has_a_sample():
    assert SAMPLES[-1].name == f"{REVISIONS[-1]}.db.gz"


def holds(table, expected, ignoring=()):
    """Later versions may add fields."""
    for row, old in zip(table.records(), expected, strict=True):
        wanted = {name: value for name, value in old.items() if name not in ignoring}
        assert {name: row[name] for name in wanted} == pytest.approx(wanted)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_stored_database_opens_whole_resumes_and_replays(sample, db):
    db.write_bytes(gzip.decompress(sample.read_bytes()))
    shutil.copy(db, original := db.with_name("original.db"))
    expected = json.loads(
        gzip.decompress(sample.with_name(sample.name.replace(".db", ".json")).read_bytes())
    )
    with Rows(db) as api:
        holds(api.policies("*@*"), expected["policies"])
        holds(api.history(), expected["history"][:-1])
        for (table,) in sql(
            original,
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'alembic%'",
        ):
            columns = ", ".join(
                name for (name,) in sql(original, "SELECT name FROM pragma_table_info(?)", table)
            )
            rows = f"SELECT {columns} FROM {table}"
            assert set(sql(db, rows)) == set(sql(original, rows)) != set()
        assert api.resume("unfinished").about["played"] == 1200
        holds(api.history(), expected["history"], ignoring=["played_at"])
        assert [
            {name: row[name] for name in expected["games"][0]} for row in api.games().records()
        ] == expected["games"]
        for match, positions in zip(expected["history"], expected["replays"], strict=True):
            assert [
                move["position"] for move in api.replay(match=match["match_id"]).records()
            ] == positions
        assert all(
            winner_of(game["actions"]) == game["winner"]
            for game in api.iter_games(tournament="unfinished")
        )
        assert api.verify().rows == []
        assert len(list(api.training("table").rows)) == 20
        with pytest.raises(ArenaError, match=r"trust\(.agent@1"):
            api.run(["agent"], games=1)
        api.trust("agent")
        assert [row["policy"] for row in api.grade(against="random", games=5).records()] == [
            "agent",
            "broken",
        ]
