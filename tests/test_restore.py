"""Restoring, waiting for locks, and keeping hold of a database through forks and moves."""

import gzip
import json
import os
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from arena import Arena
from arena.play.games import Games
from arena.play.sampler import Span
from arena.store import blocks, locks
from arena.store.database import Database

from support import Server, allow_ctrl_c, spawn, sql, wait_for, wait_for_games

CRASH = """
import os, sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.execute(f"PRAGMA journal_mode = {sys.argv[2]}")
connection.execute("PRAGMA cache_size = 1")
connection.execute("BEGIN")
connection.execute("UPDATE tournaments SET name = 'crashed' || id")
connection.execute("UPDATE blocks SET moves = zeroblob(200000)")
if sys.argv[2] == "wal":
    connection.execute("ROLLBACK")
    connection.execute("UPDATE tournaments SET name = 'logged' || id")
os._exit(0)
"""


def crash(path, mode):
    subprocess.run([sys.executable, "-c", CRASH, path, mode], check=True)
    suffix = "wal" if mode == "wal" else "journal"
    assert Path(f"{path}-{suffix}").stat().st_size > 0


def seeds(path):
    return [seed for (seed,) in sql(path, "SELECT seed FROM tournaments ORDER BY id")]


def mode_of(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.fixture
def good(tmp_path):
    """A backup with one tournament, of seed 7."""
    path = tmp_path / "good.db"
    with Arena(path) as other:
        other.run(["random"], games=50, seed=7)
    return path


@pytest.mark.stores
def test_restoring_reaches_open_connections_and_keeps_what_it_replaces(api, cli, db, good):
    api.run(["random"], games=20, seed=1)
    api.run(["random"], games=20, seed=2)
    before = good.read_bytes()
    assert "kept in" in cli("restore", good).stderr
    assert good.read_bytes() == before
    assert api.matrix()["games"].tolist() == [50]
    api.run(["random"], games=20, seed=3)
    assert sql(db, "SELECT id, seed FROM tournaments ORDER BY id") == [(1, 7), (3, 3)]
    assert api.verify().empty
    [kept] = Path().glob("arena-replaced-*.db")
    assert seeds(api.restore(kept)) == [7, 3]
    assert seeds(db) == [1, 2]
    assert api.verify().empty


def test_restoring_under_a_server_that_is_playing(api, db, good, tmp_path):
    api.run(["random"], games=20, seed=1)
    with Server(db, config=tmp_path / "config") as server:
        request = {"policies": ["random"], "games": 90_000_000, "seed": 2}
        server.full.post("/api/tournaments", json=request).raise_for_status()
        wait_for_games(db, 20)
        kept = api.restore(good)
        server.full.post("/api/tournaments", json={**request, "games": 30}).raise_for_status()
        wait_for(lambda: sql(db, "SELECT games FROM matches ORDER BY id") == [(50,), (30,)])
    assert seeds(kept) == [1, 2]
    assert api.verify().empty


@pytest.mark.parametrize("mode", ["delete", "wal"])
@pytest.mark.parametrize("file_is_gone", [False, True])
@pytest.mark.parametrize("command", ["restore", "backup"])
def test_a_leftover_journal_is_not_applied_to_the_new_file(
    cli, db, good, mode, file_is_gone, command
):
    cli("run", "random", "--games", 3000, "--seed", 1)
    crash(db, mode)
    if file_is_gone:
        db.unlink()
    if command == "restore":
        cli("restore", good)
    else:
        cli("--db", good, "backup", db, "--overwrite")
    assert "All is well with 50 games" in cli("verify").stdout
    if command == "restore" and not file_is_gone:
        [kept] = Path().glob("arena-replaced-*.db")
        assert "All is well with 3,000 games" in cli("--db", kept, "verify").stdout
        assert sql(kept, "SELECT name FROM tournaments") == [
            ("logged1" if mode == "wal" else None,)
        ]


@pytest.mark.parametrize("damage", ["header", "schema", "cut", "table"])
def test_a_damaged_file_is_restored_and_kept(api, cli, db, good, damage):
    api.run(["random"], games=20)
    data = db.read_bytes()
    page = 32768
    spoiled = {
        "header": b"x" * 100 + data[100:],
        "schema": data[:100] + b"x" * (page - 100) + data[page:],
        "cut": data[: 2 * page],
        "table": data[:page] + b"x" * (len(data) - page),
    }[damage]
    db.write_bytes(spoiled)
    assert "arena restore FILE" in cli.error("matrix")
    cli("restore", good)
    assert api.matrix()["games"].tolist() == [50]
    assert api.verify().empty
    [kept] = Path().glob("arena-replaced-*.db")
    assert kept.read_bytes()[100:] == spoiled[100:]


def test_a_server_database_that_lost_a_table_is_restored(cli, new_postgres, good):
    url = new_postgres()
    cli("--db", url, "run", "random", "--games", 20)
    sql(url, "DROP TABLE blocks")
    cli("--db", url, "restore", good)
    assert "All is well with 50 games" in cli("--db", url, "verify").stdout


def test_a_released_backup_is_restored_without_being_upgraded(api, tmp_path):
    [packed] = (Path(__file__).parent / "databases").glob("0006*.db.gz")
    data = gzip.decompress(packed.read_bytes())
    old = tmp_path / "old.db"
    old.write_bytes(data)
    assert api.restore(old) is None
    assert old.read_bytes() == data
    assert len(api.tournaments()) == len(seeds(old))


def test_what_is_no_backup_changes_nothing(cli, db, good):
    cli("run", "random", "--games", 20)
    before = db.read_bytes()
    Path("empty.db").touch()
    Path("text.db").write_text("not a database" * 50)
    Path("cut.db").write_bytes(good.read_bytes()[:70_000])
    sql(Path("foreign.db"), "CREATE TABLE recipes (name TEXT)")
    shutil.copy(good, "lost.db")
    sql(Path("lost.db"), "DROP TABLE curves")
    for name in ("empty.db", "text.db", "cut.db", "foreign.db", "lost.db"):
        assert "nothing was restored" in cli.error("restore", name)
    assert "no file" in cli.error("restore", "missing.db")
    assert "database itself" in cli.error("restore", db)
    assert "is the database" in cli.error("copy", db)
    assert "another program's" in cli.error("--db", "foreign.db", "restore", good)
    assert db.read_bytes() == before
    assert not list(Path().glob("*replaced*"))


def test_copies_keep_the_permissions(api, db, good):
    api.run(["random"], games=20)
    db.chmod(0o600)
    api.backup("new.db")
    api.copy("copied.db")
    kept = api.restore(good)
    api.backup(good, overwrite=True)
    assert {mode_of(path) for path in ("new.db", "copied.db", kept, good, db)} == {0o600}


def test_a_run_waits_for_a_reader_and_lets_others_read(api, cli, db, monkeypatch):
    monkeypatch.setattr(locks, "_QUIET_SECONDS", 0.2)
    api.run(["random"], games=20)
    notes = []
    with Arena(db, note=notes.append) as writer, ThreadPoolExecutor() as pool:
        with closing(sqlite3.connect(db)) as reader:
            rows = reader.execute("SELECT * FROM games")
            rows.fetchone()
            run = pool.submit(writer.run, ["random"], games=30)
            wait_for(lambda: any("finish reading" in note for note in notes), 10)
            assert pool.submit(writer.matrix).result(10)["games"].tolist() == [20]
            assert not run.done()
            rows.close()
        assert run.result(10)["games"].tolist() == [30]


def test_ctrl_c_ends_a_wait(api, db):
    api.run(["random"], games=20)
    with closing(sqlite3.connect(db)) as reader:
        rows = reader.execute("SELECT * FROM games")
        rows.fetchone()
        with spawn(db, "delete", 1, "--yes", preexec_fn=allow_ctrl_c) as process:
            try:
                assert "finish reading" in str(process.stderr.readline())
                assert api.matrix()["games"].tolist() == [20]
                process.send_signal(signal.SIGINT)
                assert process.wait(10) != 0
            finally:
                process.kill()
    assert seeds(db) == [0]


@pytest.mark.stores
def test_a_writer_says_that_it_waits_for_another(api, db, monkeypatch, caplog):
    monkeypatch.setattr(locks, "_QUIET_SECONDS", 0.1)
    api.run(["random"], games=20)
    with closing(Database(db)) as other, ThreadPoolExecutor() as pool:
        with other.write():
            deletion = pool.submit(api.delete, 1)
            wait_for(lambda: "finish writing" in caplog.text, 10)
            with other.read():
                assert not deletion.done()
        deletion.result(10)
    assert seeds(db) == []


@pytest.mark.stores
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_has_connections_of_its_own(db):
    def session(connection):
        if isinstance(db, Path):
            return os.getpid()
        return connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()

    def read_slowly():
        with database.read():
            reading.set()
            time.sleep(0.2)

    reading = threading.Event()
    with closing(Database(db)) as database:
        with database.read() as one, database.read() as two:
            parents = {session(one), session(two)}
        thread = threading.Thread(target=read_slowly)
        thread.start()
        reading.wait()
        child = os.fork()
        if child == 0:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(5)
                with database.write() as connection:
                    shared = session(connection) in parents
                os._exit(int(shared))
            finally:
                os._exit(2)
        thread.join()
        assert os.waitpid(child, 0)[1] == 0
        with database.read() as connection:
            assert session(connection) in parents


def test_a_relative_path_outlasts_a_change_of_folder(tmp_path, monkeypatch):
    with Arena("lab.db") as lab:
        lab.train("q-table", "mine", episodes=5)
        (tmp_path / "elsewhere").mkdir()
        monkeypatch.chdir(tmp_path / "elsewhere")
        assert lab.run(["mine"], games=5)["games"].tolist() == [5]
    assert not list(Path().iterdir())


@pytest.mark.parametrize("actions", [9, 200, 5000])
def test_the_view_unpacks_long_games_in_proportion(api, db, actions):
    api.run(["random"], games=3)
    [(series,)] = sql(db, "SELECT series FROM matches")
    generator = np.random.default_rng(0)
    played = [generator.integers(actions, size=size).tolist() for size in (3001, 0, 1024)]
    moves = np.full((3001, 3), actions, np.min_scalar_type(actions))
    for number, game in enumerate(played):
        moves[: len(game), number] = game
    games = Games(moves, actions, np.zeros((3, 2)), np.ones(3, np.int8), None)
    [[block]] = blocks.pack(games, [Span(series, (0, 0), 0, 3)])
    sql(db, f"REPLACE INTO blocks ({', '.join(block._fields)}) VALUES (?{', ?' * 8})", *block)
    copied = []

    def counting_substr(value, start, size=None):
        rest = value[start - 1 :] if start > 0 else value[start:]
        copied.append(len(rest[:size]))
        return rest[:size]

    with closing(sqlite3.connect(db)) as connection:
        query = "SELECT actions FROM games ORDER BY number"
        assert [json.loads(text) for (text,) in connection.execute(query)] == played
        for arguments in (2, 3):
            connection.create_function("substr", arguments, counting_substr, deterministic=True)
        connection.execute(query).fetchall()
    assert 0 < sum(copied) < 200 * 3001
