"""What sandboxed code can reach, tried on files, listeners and processes of the test's own."""

import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from arena import ArenaError
from arena.core import sandbox

from agents import FIRST_FREE, agent
from support import lacking

ATTEMPTS = {
    "read": "open(secret).read()",
    "list": "os.listdir(os.path.dirname(secret))",
    "write": "open(secret, 'a')",
    "truncate": "os.truncate(secret, 0)",
    "delete": "os.remove(secret)",
    "create": "open(secret + '2', 'w')",
    "link": "os.link(secret, 'mine')",
    "read by a link": "os.symlink(secret, 'mine'); open('mine').read()",
    "read by a program": "subprocess.run(['cat', secret], check=True)",
    "tcp": "socket.create_connection(('127.0.0.1', tcp_port))",
    "udp": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', udp_port))",
    "local socket": "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', mailbox)",
    "signal": "os.kill(pid, 0)",
    "inspect": "open(f'/proc/{pid}/environ').read()",
    "limit": "resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))",
}


@pytest.fixture(autouse=True)
def _needs_a_sandbox():
    if sandbox.shortfall():
        lacking("Landlock and libseccomp")


@pytest.fixture
def targets(tmp_path):
    """The start of a script, which names things that lie outside the sandbox."""
    (tmp_path / "secret").write_text("grades")
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as mailbox,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process,
    ):
        udp.bind(("127.0.0.1", 0))
        mailbox.bind("mailbox")
        yield textwrap.dedent(f"""
            import os, resource, socket, subprocess
            secret = {str(tmp_path / "secret")!r}
            mailbox = "../mailbox"
            tcp_port = {tcp.getsockname()[1]}
            udp_port = {udp.getsockname()[1]}
            pid = {process.pid}
        """)


def runs(script, folder, confined):
    folder.mkdir()
    arguments = ["-c", script]
    command = sandbox.command(arguments, folder) if confined else [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True).returncode == 0


@pytest.mark.parametrize("attempt", ATTEMPTS)
def test_what_works_outside_is_refused_inside(targets, tmp_path, attempt):
    refused = f"{targets}\ntry: {ATTEMPTS[attempt]}\nexcept Exception: pass\nelse: exit(1)"
    assert runs(refused, tmp_path / "inside", confined=True)
    assert runs(targets + ATTEMPTS[attempt], tmp_path / "outside", confined=False)


def test_another_files_mode_and_time_stay(targets, tmp_path):
    before = (tmp_path / "secret").stat()
    assert runs(targets + "os.chmod(secret, 0); os.utime(secret, (0, 0))", tmp_path / "in", True)
    after = (tmp_path / "secret").stat()
    assert (after.st_mode, after.st_mtime) == (before.st_mode, before.st_mtime)


def test_an_agent_has_its_own_folder_and_the_libraries_and_not_the_database(api, db):
    api.run(["random"], games=1)
    source = textwrap.dedent(f"""
        import os, shutil, tempfile, numpy
        assert os.getcwd() == tempfile.gettempdir() == os.path.expanduser("~")
        shutil.copy2(__file__, "copy.txt")
        try:
            open({str(db)!r}, "rb")
        except PermissionError:
            pass
        else:
            raise ValueError("it read the database")
    """)
    assert agent(api, "careful", source + FIRST_FREE).version == 1


def test_a_loader_reads_its_own_folder_and_writes_nowhere_else(api, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "move.txt").write_text("0")
    (tmp_path / "policy.txt").write_text("0")
    (tmp_path / "secret").write_text("grades")

    def register(statement):
        (tmp_path / "own" / "loader.py").write_text(
            f"def load(path):\n    {statement}\n    return lambda board, legal: legal[0]"
        )
        return api.register("mine", "policy.txt", loader="own/loader.py", trust_code=True)

    assert register("open(path), open('move.txt')").version == 1
    for statement in ("open('../secret')", "open('move.txt', 'w')"):
        with pytest.raises(ArenaError, match="PermissionError"):
            register(statement)


def test_trusting_code_says_if_there_is_no_sandbox(cli, monkeypatch):
    Path("agent.py").write_text(FIRST_FREE)
    assert "sandbox" not in cli("register", "mine", "agent.py", "--trust-code").stderr
    monkeypatch.setattr(sandbox.launcher, "landlock_version", lambda: 0)
    assert "no sandbox" in cli("register", "mine", "agent.py", "--trust-code").stderr


def test_a_module_on_the_path_can_be_imported_unless_it_lies_with_the_class(
    api, tmp_path, monkeypatch
):
    Path("shared").mkdir()
    Path("shared/helpers.py").touch()
    Path("classmate.py").touch()
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{tmp_path / 'shared'}")
    assert agent(api, "honest", "import helpers\n" + FIRST_FREE).version == 1
    with pytest.raises(ArenaError, match="PermissionError"):
        agent(api, "nosy", "import classmate\n" + FIRST_FREE)
