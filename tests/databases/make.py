"""Make this schema's sample database, and a record of what it must give. Run it once for each new schema.

A sample that has been released is never made again: later versions of arena must open it as it is.
"""

import gzip
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from arena.api.faces import Rows
from arena.store.models import REVISIONS

HERE = Path(__file__).parent
AGENT = "def act(observation, legal):\n    return 4 if len(legal) < 4 else legal[0]\n"


def fill(db, folder):
    db.train(
        "q-table",
        "table",
        episodes=20,
        checkpoint_every=10,
        tags=["a", "b"],
        description="Zoë's",
        symmetry=False,
    )
    db.train("q-table", "walker", env="grid-world")
    db.train("network", "network", env="connect-four", episodes=5, layers="4")
    (folder / "class").mkdir()
    (folder / "class" / "agent.py").write_text(AGENT)
    (folder / "class" / "broken.csv").touch()
    db.enroll(folder / "class", trust_code=True)
    db.run(["table@1", "agent"], against=["random"], games=30, name="forfeits")
    db.retire("table@1")
    db.run(["network"], against=["naive"], games=20, openings=2, seed=2**63 - 1)
    db.run(["walker", "random"], games=10)
    db.run(["random"], env="cup-pong:radius=1.5", games=10)
    db.run(["table"], against=["naive"], games=1200, name="unfinished")


def main():
    sample = HERE / f"{REVISIONS[-1]}.db.gz"
    assert not sample.exists(), f"{sample.name} exists, and must stay as it is."
    with tempfile.TemporaryDirectory() as name, Rows(path := Path(name, "arena.db")) as db:
        fill(db, Path(name))
        expected = {table: list(getattr(db, table)().records()) for table in ("history", "games")}
        expected["policies"] = list(db.policies("*@*").records())
        expected["replays"] = [
            [move[-1] for move in db.replay(match=m["match_id"]).rows] for m in expected["history"]
        ]
        with closing(
            sqlite3.connect(path, isolation_level=None)
        ) as connection:  # as if stopped before its last match
            connection.execute(
                "DELETE FROM blocks WHERE series = (SELECT series FROM matches ORDER BY id DESC)"
            )
            columns = connection.execute(
                "SELECT name, dflt_value FROM pragma_table_info('matches') WHERE cid > 4"
            )
            blank = ", ".join(f"{name} = {default or 'NULL'}" for name, default in columns)
            connection.execute(
                f"UPDATE matches SET {blank} WHERE id = (SELECT max(id) FROM matches)"
            )
            connection.execute("VACUUM")
        sample.write_bytes(gzip.compress(path.read_bytes()))
    (HERE / f"{REVISIONS[-1]}.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode()))


if __name__ == "__main__":
    main()
