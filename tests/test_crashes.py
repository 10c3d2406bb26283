"""kill -9 at random moments. `make stress` does it 200 times."""

import math
import os
import random
import shutil
import subprocess
import sys
import time

import pytest

from arena import Arena
from arena.store.models import REVISIONS

from support import at_first_revision, sql, stored

KILLS = int(os.environ.get("ARENA_TEST_KILLS", "6"))
KILLS_PER_JOB = math.ceil(KILLS / 3)
GAMES = 500_000

# The imports are done first, so that kills land in the work. Each line that it prints is a promise
# that it committed.
SCRIPT = """
import sys, alembic.command, arena.importers.intake
from arena import Arena
from arena.tournament import runner
runner._COMMIT_SECONDS = 0.01
db = Arena()
job = sys.argv[1]
number = int(sys.argv[2])
print(flush=True)
if job == "register":
    for more in range(100):
        table = {(0,) * 9: [number, more, *range(7)]}
        version = db.register(
            f"p{number}-{more}", table, marks="empty=0,own=1,other=2", ties="first"
        )
        print(version.name, flush=True)
elif job == "run":
    db.run(["random", "naive"], games=%d, name="cup", workers=1)
else:
    db.policies()
"""


def kills(job, longest):
    """Yields what the job had promised by the time of each kill."""
    rng = random.Random(job)
    for number in range(KILLS_PER_JOB):
        command = [sys.executable, "-c", SCRIPT % GAMES, job, str(number)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            process.stdout.readline()
            time.sleep(rng.uniform(0, longest))
            process.kill()
            promised = process.stdout.read().split("\n")[:-1]
        assert process.returncode in (0, -9)
        yield promised


def test_kills_while_registering(api, db):
    promised = []
    for names in kills("register", 0.4):
        promised += names
        with Arena(db) as fresh:
            listed = fresh.policies()
        assert set(promised) <= set(listed["name"])
        assert set(listed["version"]) <= {1}
    assert sql(db, "SELECT count(*) FROM artifacts") == sql(db, "SELECT count(*) FROM policies")
    assert api.verify().empty


@pytest.mark.stores
def test_kills_while_running(db, tmp_path):
    with Arena(tmp_path / "unbroken.db") as unbroken:
        unbroken.run(["random", "naive"], games=GAMES)
    games = 0
    with Arena(db) as api:
        for number, _ in enumerate(kills("run", 0.2), 1):
            with Arena(db) as fresh:
                counted = int(fresh.history()["games"].sum())
            assert games <= counted == sql(db, "SELECT coalesce(sum(games), 0) FROM blocks")[0][0]
            games = counted
            if number % 3 == 0 or number == KILLS_PER_JOB:
                api.run(["random", "naive"], games=GAMES, name="cup")
                assert stored(db) == stored(tmp_path / "unbroken.db")
                api.delete("cup")
                games = 0


def test_kills_while_migrating(db, tmp_path):
    new = tmp_path / "new.db"
    old = tmp_path / "old.db"
    with Arena(new) as api:
        at_first_revision(api, new, old)
    shutil.copy(old, db)
    for _ in kills("migrate", 0.08):
        assert sql(db, "SELECT * FROM alembic_version")[0][0] in (REVISIONS[0], REVISIONS[-1])
        with Arena(db) as api:
            assert api.verify().empty
        assert stored(db) == stored(new)
        shutil.copy(old, db)
