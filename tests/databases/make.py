"""Make this schema's sample database, and a record of what it must give. Run it for each schema.

A sample that has been released is never made again: later versions of arena must open it as it is.
"""

import gzip
import json
import tempfile
from contextlib import closing
from pathlib import Path

from arena import Arena
from arena.store import matches
from arena.store.database import Database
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


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def expectations(db):
    history = records(db.history())
    return {
        "history": history,
        "games": records(db.games()),
        "policies": records(db.policies("*@*")),
        "replays": [db.replay(match=one["match_id"])["position"].tolist() for one in history],
    }


def forget_the_last_match(path):
    """Leave the database as if it had been stopped before that."""
    with closing(Database(path)) as db:
        with db.write() as connection:
            last = connection.exec_driver_sql(
                "SELECT series FROM matches ORDER BY id DESC"
            ).scalar()
            matches.forget(connection, [last])
        with db.connect() as connection:
            connection.exec_driver_sql("VACUUM")


def main():
    sample = HERE / f"{REVISIONS[-1]}.db.gz"
    assert not sample.exists(), f"{sample.name} exists, and must stay as it is."
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "arena.db")
        with Arena(path) as db:
            fill(db, Path(folder))
            expected = expectations(db)
        forget_the_last_match(path)
        sample.write_bytes(gzip.compress(path.read_bytes()))
    (HERE / f"{REVISIONS[-1]}.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode()))


if __name__ == "__main__":
    main()
