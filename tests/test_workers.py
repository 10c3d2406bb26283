import json
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from arena import Arena

from support import spawn, sql, stored, wait_for, wait_for_games

GAMES = 7000
SLOW = ("run", "slow", "--against", "random", "--games", GAMES)
AGENT = """import os, random, time
class Agent:
    def act(self, observation, legal):
        if not Agent.begun and os.path.exists({slowly!r}):
            time.sleep(0.3)
        Agent.begun = True
        return random.choice(legal)
    begun = False
"""


def enter(db):
    """An agent that pauses in each batch for as long as the file `slowly` is there."""
    db.with_name("agent.py").write_text(AGENT.format(slowly=str(Path.cwd() / "slowly")))
    with Arena(db) as api:
        api.register("slow", db.with_name("agent.py"), trust_code=True)
    return db


@pytest.fixture
def alone(tmp_path):
    db = enter(tmp_path / "alone.db")
    with Arena(db) as api:
        api.run(["slow"], against=["random"], games=GAMES)
    Path("slowly").touch()
    return stored(db)


def workers_of(process):
    children = psutil.Process(process.pid).children()
    with suppress(psutil.NoSuchProcess):
        return [child for child in children if "LokyProcess" in " ".join(child.cmdline())]
    return []


def test_killing_a_worker_and_then_the_coordinator_changes_no_game(db, alone):
    with spawn(enter(db), *SLOW, "--workers", 2) as process:
        wait_for_games(db, 0)
        workers_of(process)[0].kill()
        wait_for(lambda: len(workers_of(process)) < 2)
        wait_for(lambda: len(workers_of(process)) == 2)
        games = wait_for_games(db, 0)
        assert wait_for_games(db, games) < 2 * GAMES
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    Path("slowly").unlink()
    wait_for(lambda: not any(one.is_running() and one.status() != "zombie" for one in family))
    with Arena(db) as api:
        api.resume(workers=2)
    assert stored(db) == alone


def test_a_dask_cluster_survives_a_lost_worker_and_a_lost_coordinator(db, alone, tmp_path):
    with ExitStack() as stack:

        def dask(role, *arguments):
            program = [sys.executable, "-m", f"distributed.cli.dask_{role}"]
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [*program, "--scheduler-file", "cluster.json", *local, *arguments]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        dask("scheduler")
        workers = [dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        wait_for(Path("cluster.json").exists)
        address = json.loads(wait_for(Path("cluster.json").read_text))["address"]
        with spawn(enter(db), *SLOW, "--scheduler", address) as process:
            games = wait_for_games(db, 0)
            connections = psutil.Process(process.pid).net_connections()
            assert "LISTEN" not in [connection.status for connection in connections]
            workers[0].kill()
            assert wait_for_games(db, games) < 2 * GAMES
            process.kill()
        Path("slowly").unlink()
        with spawn(db, "resume", "--scheduler", address) as process:
            assert process.communicate()[1].startswith("Tournament 1: played and stored")
    assert stored(db) == alone
    assert sql(db, "SELECT sum(games) FROM blocks") == [(2 * GAMES,)]


def test_a_scheduler_that_does_not_answer_is_one_clear_error(cli, monkeypatch):
    monkeypatch.setattr("arena.workers.cluster._CONNECT_SECONDS", 0.1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        told = cli.error("run", "random", "--scheduler", f"127.0.0.1:{closed.getsockname()[1]}")
    assert "No Dask scheduler answers" in told


def test_workers_serve_a_script_with_its_own_environment_and_no_main_guard():
    Path("script.py").write_text(
        "import arena\n"
        "from arena.environments import register_environment\n"
        "from arena.envs.tic_tac_toe import TicTacToe\n"
        "@register_environment\n"
        "class Mine(TicTacToe):\n"
        "    name = 'mine'\n"
        "print(arena.Arena().run(['random'], env='mine', games=10, workers=2)['games'][0])\n"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("10\n", "")
