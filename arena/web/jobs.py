"""Playing queued tournaments one at a time, each in a process of its own, so that requests never wait for one.

The queue is in the database, so it outlives a restart.
"""

import os
import subprocess
import sys
import threading

from arena.api.faces import Rows
from arena.api.service import Service
from arena.core.errors import ArenaError
from arena.core.table import Record


class Jobs:
    def __init__(self, service: Service, location: str) -> None:
        self._service, self._location = service, location
        self._lock, self._wake, self._stopped = threading.Lock(), threading.Event(), False
        self._running: dict[int, subprocess.Popen[str]] = {}
        self._thread = threading.Thread(target=self._work, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        """What is running stays queued."""
        with self._lock:
            self._stopped = True
            for process in self._running.values():
                process.kill()
        self.wake()
        self._thread.join(5)

    def cancel(self, tournament: int) -> None:
        with self._lock:
            if process := self._running.pop(tournament, None):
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
            except (
                ArenaError,
                OSError,
            ):  # the database is locked or the machine is full, perhaps not for long
                self._wake.wait(5)

    def _play_next(self) -> bool:
        with self._lock:
            if self._stopped or not (queue := self._service.queued()):
                return False
            process = self._running[queue[0]] = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(queue[0])],
                env={
                    **os.environ,
                    "ARENA_DB": self._location,
                },  # a password on the command line could be read
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
                start_new_session=True,
            )
        with process:
            told = process.stderr.read().strip().splitlines() if process.stderr else []
            code = process.wait()
        with self._lock:
            if self._running.pop(queue[0], None) and not self._stopped:
                error = "".join(told[-1:]) or "Its process was killed. Resume it."
                self._service.mark(queue[0], "failed" if code else None, error if code else None)
        return True


def _end_with_the_service() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_service, daemon=True).start()
    try:
        Rows(create=False).resume(sys.argv[1])
    except ArenaError as failure:
        sys.exit(str(failure))
