"""A tournament's status across processes, idle connections, and signals."""

import asyncio
import os
import resource
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest

from arena import ArenaError
from arena.api.service import Service
from arena.store import leases
from arena.tournament import status
from arena.web import server as http

from support import Server, spawn, sql, wait_for, wait_for_games

ENDLESS = 100_000_000


def statuses(api):
    return api.tournaments()["status"].tolist()


def queue(service):
    return service.start(["random"], [], None, 10, 0, None, None)


@contextmanager
def started(db, *arguments, **options):
    with spawn(db, *arguments, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.stores
def test_a_run_in_python_shows_as_running_and_can_be_cancelled(api, db):
    with closing(Service(str(db))) as service, ThreadPoolExecutor(1) as pool:
        run = pool.submit(api.run, ["random"], games=ENDLESS, workers=1)
        wait_for(lambda: statuses(api) == ["running"], 20)
        assert service.status(1)["status"] == "running"
        service.cancel(1)
        assert statuses(api) == ["cancelled"]
        with pytest.raises(ArenaError, match=r"was cancelled in the service.*resume\(1\)"):
            run.result(5)


@pytest.mark.stores
def test_one_of_many_servers_takes_a_queued_tournament(db):
    with ExitStack() as stack:
        services = [stack.enter_context(closing(Service(str(db)))) for _ in range(6)]
        queue(services[0])
        together = threading.Barrier(len(services))

        def take(service):
            together.wait()
            return service.next_in_queue()

        with ThreadPoolExecutor(len(services)) as pool:
            taken = [lease.tournament for lease in pool.map(take, services) if lease]
        assert taken == [1]


@pytest.mark.stores
def test_a_lease_lasts_while_it_is_kept_and_a_silent_server_loses_it(api, db, monkeypatch):
    with closing(Service(str(db))) as service:
        queue(service)
        monkeypatch.setattr(leases, "_is_alive", lambda token: False)  # as on another machine
        monkeypatch.setattr(leases, "SECONDS", 0.1)
        silent = service.next_in_queue()
        wait_for(lambda: statuses(api) == ["queued"], 5)
        monkeypatch.setattr(leases, "SECONDS", 60)
        monkeypatch.setattr(status, "_RENEW_SECONDS", 0)
        lease = service.next_in_queue()
        silent.leave_queue("It was lost.")
        assert service.queued() == [1]
        latest = "SELECT max(expires) FROM leases"
        at_first = sql(db, latest)
        with lease.kept():
            wait_for(lambda: sql(db, latest) > at_first, 5)
            assert statuses(api) == ["running"]
        assert statuses(api) == ["queued"]


def test_cancelling_elsewhere_stops_a_server(db, tmp_path):
    with Server(db, config=tmp_path) as server, closing(Service(str(db))) as other:
        other.start(["random"], [], None, ENDLESS, 0, None, None)
        wait_for_games(db, 0)
        assert other.status(1)["status"] == "running"
        assert other.next_in_queue() is None
        other.cancel(1)
        stopped = other.status(1)
        assert stopped["status"] == "cancelled"
        time.sleep(0.5)  # two commits
        assert server.get("tournaments/1") == stopped
        server.process.send_signal(signal.SIGHUP)
        assert server.process.wait(20) == 129


@contextmanager
def file_limit(files):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_idle_connections_do_not_shut_a_client_out(db, tmp_path):
    with file_limit(1024):
        server = Server(db, config=tmp_path)
    with server, file_limit(2048), ExitStack() as idle:
        server.get("envs")
        port = int(server.address.rpartition(":")[2])
        for number in range(1100):
            connection = idle.enter_context(socket.create_connection(("127.0.0.1", port)))
            if number % 2:
                connection.sendall(b"GET / HTTP/1.1\r\n")
        assert server.reader.get("/api/tournaments", timeout=5).json() == []


def test_a_request_has_to_come_in_time_but_its_answer_may_be_slow(monkeypatch):
    async def slow(scope, receive, send):
        await asyncio.sleep(0.4)
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    def dribble(connection):
        with suppress(ConnectionError):
            connection.sendall(b"x")
            return False
        return True

    stops = []
    monkeypatch.setattr(http, "REQUEST_SECONDS", 0.3)
    monkeypatch.setattr(http.signals, "on_termination", stops.append)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        address = listener.getsockname()
        pool.submit(http.run, slow, listener)
        try:
            with (
                socket.create_connection(address, 5) as silent,
                socket.create_connection(address, 5) as asking,
            ):
                asking.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
                assert asking.recv(1000).startswith(b"HTTP/1.1 204")
                assert silent.recv(1) == b""
                wait_for(lambda: dribble(asking), 4)
        finally:
            wait_for(lambda: stops)[0]()


def semaphores(process):
    return list(Path("/dev/shm").glob(f"sem.loky-{process.pid}-*"))


@pytest.mark.parametrize(
    ("number", "workers", "on_hang_up"),
    [(signal.SIGHUP, 2, signal.SIG_DFL), (signal.SIGTERM, 1, signal.SIG_IGN)],
    ids=["a closed terminal", "kill under nohup"],
)
def test_a_signal_stops_a_run_tidily(api, db, tmp_path, number, workers, on_hang_up):
    Path("agent.py").write_text("def act(observation, legal):\n    return legal[0]\n")
    api.register("agent", "agent.py", trust_code=True)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    with started(
        db,
        *("run", "agent", "--against", "random", "--games", ENDLESS, "--workers", workers),
        env={**os.environ, "TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, on_hang_up),
    ) as process:
        games = wait_for_games(db, 0)
        assert list(scratch.rglob("arena-agent-*"))
        wait_for(lambda: statuses(api) == ["running"])
        os.killpg(process.pid, signal.SIGHUP)
        os.killpg(process.pid, number)
        _, told = process.communicate(timeout=30)
    assert process.returncode == 128 + number
    assert told.endswith(f"Stopped.\nContinue with: arena --db {db} resume 1\n")
    assert list(scratch.iterdir()) == []
    assert semaphores(process) == []
    assert statuses(api) == ["unfinished"]
    assert wait_for_games(db, 0) >= games


def test_a_player_that_cannot_renew_its_lease_is_still_running(api, db):
    api.run(["random"], games=1)
    sql(db, "UPDATE tournaments SET games = 2")
    lapsed = time.time() - 60
    sql(db, f"INSERT INTO leases VALUES ('{leases.new_token()}', 1, {lapsed}, NULL)")
    assert api.tournaments()["status"].tolist() == ["running"]
    sql(db, "UPDATE leases SET token = 'another ' || token")
    assert api.tournaments()["status"].tolist() == ["unfinished"]
