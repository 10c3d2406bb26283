"""Playing queued tournaments one at a time.

Each has a process of its own, so that requests never wait for one. The queue is in the database, so
it outlives a restart.
"""

import os
import subprocess
import sys
import threading

from arena.api.service import Service
from arena.api.tournaments import resume
from arena.api.workspace import Workspace
from arena.core.errors import ArenaError
from arena.core.table import Record
from arena.web.wording import worded
from arena.workers.executor import Executor


class Jobs:
    """A thread that works through the queue of the database at `location`."""

    def __init__(self, service: Service, location: str) -> None:
        self._service = service
        self._location = location
        self._lock = threading.Lock()
        self._wake = threading.Event()
        self._stopped = False
        self._running: dict[int, subprocess.Popen[str]] = {}  # by tournament
        self._thread = threading.Thread(target=self._work, daemon=True)

    def start(self) -> None:
        """Start playing what is queued."""
        self._thread.start()

    def wake(self) -> None:
        """Look at the queue again, because something has joined it."""
        self._wake.set()

    def stop(self) -> None:
        """Stop playing. A tournament that is running stays queued."""
        with self._lock:
            self._stopped = True
            for process in self._running.values():
                process.kill()
        self.wake()
        self._thread.join(5)

    def cancel(self, tournament: int) -> None:
        """Take a tournament off the queue, and stop it if it is running."""
        with self._lock:
            process = self._running.pop(tournament, None)
            if process:
                process.kill()
                process.wait()
            if tournament in self._service.queued():
                self._service.mark(tournament, "cancelled")

    def described(self, row: Record) -> Record:
        """A row of the list of tournaments, with what only the service knows."""
        running = row["status"] == "queued" and row["tournament_id"] in self._running
        return {**row, "status": "running"} if running else row

    def _work(self) -> None:
        while not self._stopped:
            self._wake.clear()
            try:
                if not self._play_next():
                    self._wake.wait()
            except (ArenaError, OSError):
                # The database is locked or the machine is full, perhaps not for long.
                self._wake.wait(5)

    def _play_next(self) -> bool:
        """Play the first tournament of the queue. Gives whether there was one."""
        with self._lock:
            if self._stopped:
                return False
            queue = self._service.queued()
            if not queue:
                return False
            tournament = queue[0]
            process = self._spawn(tournament)
            self._running[tournament] = process
        with process:
            stderr = process.stderr.read() if process.stderr else ""
            code = process.wait()
        with self._lock:
            cancelled = self._running.pop(tournament, None) is None
            if not cancelled and not self._stopped:
                self._record(tournament, code, stderr)
        return True

    def _spawn(self, tournament: int) -> "subprocess.Popen[str]":
        # The location may hold a password, which anyone could read on a command line.
        environment = {**os.environ, "ARENA_DB": self._location}
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(tournament)],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        )

    def _record(self, tournament: int, exit_code: int, stderr: str) -> None:
        """Take a tournament whose process has ended off the queue, noting why if it failed."""
        if exit_code == 0:
            self._service.mark(tournament, None, None)
            return
        lines = stderr.strip().splitlines()
        error = lines[-1] if lines else "Its process was killed. Resume it."
        self._service.mark(tournament, "failed", error)


def _end_with_the_service() -> None:
    """Exit when stdin closes, which it does however the service ends."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_service, daemon=True).start()
    try:
        resume(Workspace(create=False), sys.argv[1], Executor())
    except ArenaError as failure:
        sys.exit(worded(failure.message))
